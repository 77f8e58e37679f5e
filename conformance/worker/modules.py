"""The operations on modules."""

from collections.abc import Callable
from functools import partial
from typing import Any

from conformance.adapters.interface import Adapter
from conformance.protocol import operations as ops
from conformance.protocol.messages import NodeState
from conformance.protocol.operations import Listed, Named
from conformance.protocol.tensor import Tensor
from conformance.worker import observing
from conformance.worker.building import Workbench
from conformance.worker.serving import SERVICES, Service, serves
from conformance.worker.tensors import native, scribble

_COMMON = ("id", "packed", "route", "node", "faults")


@serves()
def build(bench: Workbench, request: ops.Build) -> None:
    bench.build(request.blueprint)


@serves()
def inspect(bench: Workbench, request: ops.Inspect) -> list[NodeState]:
    return [_state_of(bench, number) for number in range(len(bench.modules))]


@serves()
def held_state(bench: Workbench, request: ops.HeldState) -> Named:
    return _observed(bench, observing.items(bench.held))


@serves()
def overwrite_held(bench: Workbench, request: ops.OverwriteHeld) -> None:
    for value in bench.held.values():
        scribble(bench.adapter, value)


@serves("state_dict")
def state_dict(bench: Workbench, request: ops.StateDict) -> Named:
    bench.held = bench.adapter.state_dict(bench.modules[request.node])
    return _observed(bench, observing.items(bench.held))


@serves("load_state_dict")
def load_state_dict(bench: Workbench, request: ops.LoadStateDict) -> None:
    state = bench.held
    if request.state is not None:
        # Equal values are one object, as in a state made with dict.fromkeys.
        natives = {value: native(bench.adapter, value) for _, value in request.state}
        state = {key: natives[value] for key, value in request.state}
    if request.hold:
        bench.held = dict(state)
    bench.change(request.node, bench.adapter.load_state_dict, state)


@serves("parameter_count")
def parameter_count(bench: Workbench, request: ops.ParameterCount) -> str:
    return str(observing.integer(bench.adapter.parameter_count(bench.modules[request.node])))


@serves("describe")
def describe(bench: Workbench, request: ops.Describe) -> None:
    bench.adapter.describe(bench.modules[request.node])


@serves("add_child")
def insert(bench: Workbench, request: ops.Insert) -> None:
    bench.insert(request.node, request.name, request.child)


@serves("edit")
def edit(bench: Workbench, request: ops.Edit) -> None:
    child = None if request.child is None else bench.modules[request.child]
    bench.forget_children(request.node)
    bench.change(request.node, bench.adapter.edit, request.action, request.key, child)


@serves("replace")
def replace(bench: Workbench, request: ops.Replace) -> None:
    modules = bench.modules
    old = None if request.old is None else modules[request.old]
    root = bench.adapter.replace(modules[0], request.path, old, modules[request.new])
    modules[0] = modules[0] if root is None else root


@serves("flagged_linear")
def flagged_linear(bench: Workbench, request: ops.FlaggedLinear) -> None:
    inputs, outputs = bench.blueprint.nodes[request.node].features
    bench.modules[request.node] = bench.adapter.flagged_linear(inputs, outputs, request.flag)


@serves("lazy_linear")
def lazy_linear(bench: Workbench, request: ops.LazyLinear) -> None:
    _, outputs = bench.blueprint.nodes[request.node].features
    bench.modules[request.node] = bench.adapter.lazy_linear(outputs)


@serves("forward")
def forward(bench: Workbench, request: ops.Forward) -> Tensor:
    adapter = bench.adapter
    tape = adapter.new_tape()
    leaf = adapter.leaf(tape, native(adapter, request.input), False)
    output = adapter.forward(bench.modules[request.node], tape, leaf)
    return observing.tensor(adapter, adapter.value(output))


def call_method(bench: Workbench, request: Any) -> Any:
    """Serves each operation that has no function of its own, by the adapter's method of its name.

    That gets the node's module, and then the request's fields in order. An operation with no value
    is taken to change the module.
    """
    adapter, method = bench.adapter, getattr(bench.adapter, request.op)
    fields = (getattr(request, name) for name in request.__struct_fields__ if name not in _COMMON)
    arguments = [native(adapter, each) if isinstance(each, Tensor) else each for each in fields]
    if request.value_type is object:
        bench.change(request.node, method, *arguments)
        return None
    readers: dict[Any, Callable[[Any], Any]] = {
        bool: observing.boolean,
        str: observing.text,
        Tensor: partial(observing.tensor, adapter),
        Named: lambda listing: _observed(bench, observing.pairs(listing)),
        Listed: lambda listing: _numbered(bench, listing),
    }
    return readers[request.value_type](method(bench.modules[request.node], *arguments))


def _state_of(bench: Workbench, number: int) -> NodeState:
    adapter, probe, module = bench.adapter, bench.probes.get(number), bench.modules[number]
    if probe is None:
        return NodeState()
    own = [(name, adapter.own_value(module, name)) for name in (*probe.parameters, *probe.buffers)]
    flag = adapter.own_flag(module, list(probe.parameters))
    return NodeState(dict(_observed(bench, own)), None if flag is None else observing.boolean(flag))


def _observed(bench: Workbench, pairs: list[tuple[str, Any]]) -> Named:
    return [(name, observing.tensor(bench.adapter, value)) for name, value in pairs]


def _numbered(bench: Workbench, listing: Any) -> Listed:
    numbers = {id(module): number for number, module in bench.modules.items()}
    return [(name, numbers.get(id(module))) for name, module in observing.pairs(listing)]


for _op in filter(vars(Adapter).__contains__, ops.OPERATIONS):
    SERVICES.setdefault(_op, Service(call_method, (_op,)))
