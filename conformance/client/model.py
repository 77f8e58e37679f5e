"""The calls that a test makes on a built blueprint."""

from collections.abc import Callable, Iterable, Mapping
from typing import Concatenate, ParamSpec

from conformance.adapters.errors import AdapterError, Unsupported
from conformance.client.capabilities import lacking
from conformance.client.connection import Connection
from conformance.client.errors import SetAside
from conformance.client.fit_cases import require_ranks
from conformance.protocol import operations as ops
from conformance.protocol.abilities import Watched
from conformance.protocol.blueprint import BUILTIN, Blueprint, Faults, ProbeCall, TensorSlot
from conformance.protocol.messages import ForwardBackward, NodeState
from conformance.protocol.operations import Listed, Operation, Value
from conformance.protocol.tensor import Tensor

Arguments = ParamSpec("Arguments")
State = dict[str, Tensor]
_MOST_GRADIENTS_IF_SLOW = 100


def _asks(
    operation: Callable[Arguments, Operation[Value]],
) -> Callable[Concatenate["Model", Arguments], Value]:
    def method(model: "Model", /, *given: Arguments.args, **named: Arguments.kwargs) -> Value:
        return model.ask(operation(*given, **named))

    return method


class Model:
    """`ask` makes any request. The other methods are short for the common ones.

    A refusal is raised as Refused. The model lasts until the subject builds another.
    """

    def __init__(self, connection: Connection, blueprint: Blueprint) -> None:
        self._connection = connection
        self.blueprint = blueprint
        self.log: tuple[ProbeCall, ...] = ()
        """The calls that the probes got during the last request, not counting inspections."""
        self.known_keys: dict[TensorSlot, str] | None = None
        """Where `values` finds each tensor in the state, if there is no `inspect`."""

    def ask(self, request: Operation[Value]) -> Value:
        is_slow = isinstance(request, ops.Gradients) and self._connection.capabilities.has("slow")
        if is_slow and len(self.blueprint.values()) > _MOST_GRADIENTS_IF_SLOW:
            raise Unsupported("so many gradients are left to optim.step", moot=True)
        try:
            return self._connection.ask(request)
        finally:
            self.log = self._connection.log

    named_parameters = _asks(ops.NamedParameters)
    set_parameter = _asks(ops.SetParameter)
    set_training = _asks(ops.SetTraining)
    training = _asks(ops.Training)
    set_requires_grad = _asks(ops.SetRequiresGrad)
    freeze = _asks(ops.Freeze)
    requires_grad = _asks(ops.RequiresGrad)
    children = _asks(ops.Children)
    children_mut = _asks(ops.ChildrenMut)
    named_modules = _asks(ops.NamedModules)
    type_name = _asks(ops.TypeName)
    describe = _asks(ops.Describe)
    insert = _asks(ops.Insert)
    forward = _asks(ops.Forward)
    gradients = _asks(ops.Gradients)
    optimizer = _asks(ops.Optimizer)
    train = _asks(ops.Train)
    copy = _asks(ops.Copy)
    swap = _asks(ops.Swap)
    overwrite_held = _asks(ops.OverwriteHeld)
    assign = _asks(ops.Assign)
    register = _asks(ops.Register)
    delete = _asks(ops.Delete)
    attribute = _asks(ops.Attribute)

    def state_dict(self, node: int = 0) -> State:
        """The subject holds on to what it gives, for `held_state` and `overwrite_held`."""
        return _by_key(self.ask(ops.StateDict(node)))

    def held_state(self) -> State:
        return _by_key(self.ask(ops.HeldState()))

    def load_state_dict(
        self, state: Mapping[str, Tensor] | None, faults: Faults = (), hold: bool = False
    ) -> None:
        """None loads the held state. `hold` makes the subject hold on to this one instead."""
        if state and any(value.dtype != "float32" for value in state.values()):
            self._connection.require("dtypes")
        require_ranks(
            self._connection.capabilities, (value.shape for value in (state or {}).values())
        )
        self.ask(ops.LoadStateDict(None if state is None else [*state.items()], faults, hold))

    def weighted_gradients(self, input: Tensor, weights: Tensor) -> ForwardBackward:
        self._connection.require("weights")
        return self.gradients(input, weights=weights)

    def names(self, node: int = 0) -> list[str]:
        return [name for name, _ in self.named_parameters(node)]

    def descendants(self, node: int = 0) -> Listed:
        """named_modules without the node itself, which only walk.no-root is about."""
        return [(path, found) for path, found in self.named_modules(node) if path and found != node]

    def parameter_count(self, node: int = 0) -> int:
        digits = self.ask(ops.ParameterCount(node))
        if not digits.removeprefix("-").isdecimal():
            raise AdapterError(f"parameter_count must give an integer as text, not {digits!r}")
        return int(digits)

    def calls(self, method: Watched) -> list[ProbeCall]:
        self._connection.require(f"log:{method}")
        return [call for call in self.log if call.method == method]

    def fired(self, position: int) -> bool:
        return any(call.fault == position for call in self.log)

    def _inspect(self) -> list[NodeState]:
        states = self._connection.ask(ops.Inspect())
        if len(states) != len(self.blueprint.nodes):
            raise AdapterError("inspect must give one entry for each node of the blueprint")
        return states

    def values(self) -> dict[TensorSlot, Tensor]:
        """The probes' parameters and buffers, read directly, or else from the state."""
        if not self._connection.capabilities.has("inspect"):
            return self._values_in_state()
        found = {
            (number, name): value
            for number, state in enumerate(self._inspect())
            for name, value in state.values.items()
        }
        if unread := self.blueprint.tensors().keys() - found.keys():
            raise AdapterError("inspect leaves out {1} of #{0}".format(*min(unread)))
        return found

    def _values_in_state(self) -> dict[TensorSlot, Tensor]:
        state = dict(self._connection.ask(ops.StateDict()))
        try:
            keys = self.known_keys or self.keys(state)
            return {slot: state[key] for slot, key in keys.items()}
        except (SetAside, KeyError):
            reason = "with no call for inspect, a tensor cannot be found"
            raise lacking("inspect", reason) from None

    def flags(self) -> dict[int, bool]:
        """The probes' own flags, read directly, and the built-in layers' if they can be asked."""
        states = enumerate(self._inspect())
        flags = {number: state.flag for number, state in states if state.flag is not None}
        if self._connection.capabilities.has("requires_grad"):
            for number in self.blueprint.numbers(*BUILTIN):
                flags[number] = self._connection.ask(ops.RequiresGrad(number))
        if not flags:
            raise Unsupported("no module in the case has a flag that can be read")
        return flags

    def keys(self, state: State | None = None) -> dict[TensorSlot, str]:
        """Each tensor's key in the state, told by its value, which is unique in a blueprint.

        Asking, and not assuming, keeps a departure in naming from failing every other clause.
        """
        state = self.state_dict() if state is None else state
        tree, pairs = self.blueprint, state.items()
        keys = _match(tree.values(), pairs, "the state lacks a parameter", "state.keys")
        keys |= _match(tree.buffers(), pairs, "the state lacks a buffer", "register.buffer")
        if len(set(keys.values())) < len(keys):  # Tied, so only its path tells a holder's own key.
            keys |= {s: key for s, key in tree.keys().items() if state.get(key) == state[keys[s]]}
        self.known_keys = keys
        return keys

    def listed_names(self) -> dict[TensorSlot, str]:
        """Each parameter's name in named_parameters, told in the same way."""
        pairs = self.named_parameters()
        return _match(self.blueprint.values(), pairs, "a parameter is not listed", "param.order")


def _match(
    expected: dict[TensorSlot, Tensor],
    pairs: Iterable[tuple[str, Tensor]],
    problem: str,
    owner: str,
) -> dict[TensorSlot, str]:
    name_of = {value: name for name, value in pairs}
    if any(value not in name_of for value in expected.values()):
        raise SetAside(problem, owner)
    return {slot: name_of[value] for slot, value in expected.items()}


def _by_key(entries: Iterable[tuple[str, Tensor]]) -> State:
    """A state may come in any order, such as a hash map's, and verdicts must still repeat."""
    return dict(sorted(dict(entries).items()))
