"""The calls that a test makes on a built blueprint."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from conformance.protocol.attributes import Attribute, Item
from conformance.protocol.blueprint import Blueprint, Call, Fault, Slot
from conformance.protocol.messages import LoadReport, NodeState, Pass
from conformance.protocol.tensor import Tensor
from conformance.subject.connection import Connection
from conformance.subject.endings import AdapterError, Unjudged

T = TypeVar("T")
State = dict[str, Tensor]
Listed = list[tuple[str, int | None]]
Plan = Sequence[Fault]
_Named = list[tuple[str, Tensor]]


class Model:
    """Each method is one request, on the root unless `node` says otherwise.

    A refusal is raised as Refused. The model lasts until the subject builds another.
    """

    def __init__(self, connection: Connection, blueprint: Blueprint) -> None:
        self._connection = connection
        self._blueprint = blueprint
        self.log: tuple[Call, ...] = ()
        """The calls that the probes got during the last request, not counting inspections."""

    def _ask(self, operation: str, result: type[T], **arguments: Any) -> T:
        try:
            return cast(T, self._connection.ask(operation, result, **arguments))
        finally:
            self.log = self._connection.log

    def _do(self, operation: str, **arguments: Any) -> None:
        self._ask(operation, object, **arguments)

    def _inspect(self) -> list[NodeState]:
        states: list[NodeState] = self._connection.ask("inspect", list[NodeState])
        if len(states) != len(self._blueprint.nodes):
            raise AdapterError("inspect must give one entry for each node of the blueprint")
        return states

    def values(self) -> dict[Slot, Tensor]:
        """What the probes hold, read directly."""
        return {
            (number, name): value
            for number, state in enumerate(self._inspect())
            for name, value in state.values.items()
        }

    def flags(self) -> dict[int, bool]:
        """The probes' own flags, read directly."""
        states = enumerate(self._inspect())
        flags = {number: state.flag for number, state in states if state.flag is not None}
        if not flags:
            raise Unjudged("no module in the case has a flag that can be read")
        return flags

    def keys(self) -> dict[Slot, str]:
        """Each parameter's key in the state, told by its value, which is unique in a blueprint.

        Asking, and not assuming, keeps a departure in naming from failing every other clause.
        """
        return self._match(self.state_dict().items(), "the state", "state.keys")

    def listed_names(self) -> dict[Slot, str]:
        """Each parameter's name in named_parameters, told in the same way."""
        return self._match(self.named_parameters(), "named_parameters", "param.order")

    def _match(self, pairs: Iterable[tuple[str, Tensor]], what: str, owner: str) -> dict[Slot, str]:
        name_of = {value: name for name, value in pairs}
        expected = self._blueprint.values()
        if any(value not in name_of for value in expected.values()):
            raise Unjudged(f"{what} lacks a parameter, which {owner} reports")
        return {slot: name_of[value] for slot, value in expected.items()}

    def calls(self, method: str) -> list[Call]:
        return [call for call in self.log if call.method == method]

    def fired(self, position: int) -> bool:
        return any(call.fault == position for call in self.log)

    def named_parameters(self, node: int = 0) -> list[tuple[str, Tensor]]:
        return self._ask("named_parameters", _Named, node=node)

    def names(self, node: int = 0) -> list[str]:
        return [name for name, _ in self.named_parameters(node)]

    def set_parameter(self, name: str, value: Tensor, node: int = 0) -> None:
        self._do("set_parameter", node=node, name=name, value=value)

    def state_dict(self, node: int = 0) -> State:
        """The subject holds on to what it gives, for `held_state` and `overwrite_held`."""
        return dict(self._ask("state_dict", _Named, node=node))

    def load_state_dict(
        self, state: Mapping[str, Tensor] | None, faults: Plan = (), hold: bool = False
    ) -> None:
        """None loads the held state. `hold` makes the subject hold on to this one instead."""
        pairs = None if state is None else list(state.items())
        self._do("load_state_dict", node=0, state=pairs, hold=hold, faults=faults)

    def held_state(self) -> State:
        return dict(self._ask("held_state", _Named))

    def overwrite_held(self) -> None:
        self._do("overwrite_held")

    def set_training(self, flag: bool, node: int = 0) -> None:
        self._do("set_training", node=node, flag=flag)

    def training(self, node: int = 0) -> bool:
        return self._ask("training", bool, node=node)

    def set_requires_grad(self, flag: bool, faults: Plan = (), node: int = 0) -> None:
        self._do("set_requires_grad", node=node, flag=flag, faults=faults)

    def freeze(self, faults: Plan = (), node: int = 0) -> None:
        self._do("freeze", node=node, faults=faults)

    def requires_grad(self, node: int = 0) -> bool:
        return self._ask("requires_grad", bool, node=node)

    def children(self, node: int = 0) -> Listed:
        return self._ask("children", Listed, node=node)

    def children_mut(self, node: int = 0) -> Listed:
        return self._ask("children_mut", Listed, node=node)

    def named_modules(self, node: int = 0) -> Listed:
        return self._ask("named_modules", Listed, node=node)

    def descendants(self, node: int = 0) -> Listed:
        """named_modules without the node itself, which only walk.no-root is about."""
        return [(path, found) for path, found in self.named_modules(node) if path and found != node]

    def parameter_count(self, node: int = 0) -> int:
        digits = self._ask("parameter_count", str, node=node)
        if not digits.removeprefix("-").isdecimal():
            raise AdapterError(f"parameter_count must give an integer as text, not {digits!r}")
        return int(digits)

    def type_name(self, node: int = 0) -> str:
        return self._ask("type_name", str, node=node)

    def describe(self, node: int = 0) -> None:
        self._do("describe", node=node)

    def insert(self, name: str, child: int, node: int = 0) -> None:
        self._do("insert", node=node, name=name, child=child)

    def forward(self, input: Tensor, faults: Plan = (), node: int = 0) -> Tensor:
        return self._ask("forward", Tensor, node=node, input=input, faults=faults)

    def gradients(
        self, input: Tensor, flag_between: bool | None = None, again: bool = False
    ) -> Pass:
        """After the forward, set the flag `flag_between`, and run forward `again` on that tape."""
        return self._ask(
            "gradients", Pass, node=0, input=input, flag_between=flag_between, again=again
        )

    def save(self, path: Path) -> None:
        self._do("save", node=0, path=str(path))

    def load(
        self, path: Path, rename: Mapping[str, str] | None = None, ignore: Sequence[str] = ()
    ) -> LoadReport | None:
        result: Any = LoadReport | None
        options = {"rename": rename or {}, "ignore": ignore}
        return cast(LoadReport | None, self._ask("load", result, node=0, path=str(path), **options))

    def assign(self, name: str, item: Item, node: int = 0) -> None:
        self._do("assign", node=node, name=name, item=item)

    def register(self, name: str, item: Item, node: int = 0) -> None:
        self._do("register", node=node, name=name, item=item)

    def delete(self, name: str, node: int = 0) -> None:
        self._do("delete", node=node, name=name)

    def add_to_attribute(self, name: str, item: Item, node: int = 0) -> None:
        self._do("add_to_attribute", node=node, name=name, item=item)

    def attribute(self, name: str, node: int = 0) -> Attribute:
        return self._ask("attribute", Attribute, node=node, name=name)
