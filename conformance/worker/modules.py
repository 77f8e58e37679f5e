"""The operations on modules."""

from typing import Any

from conformance.protocol import operations as ops
from conformance.protocol.messages import NodeState
from conformance.protocol.operations import Listed, Named
from conformance.protocol.tensor import Tensor
from conformance.worker import observing
from conformance.worker.building import Workbench
from conformance.worker.serving import serves
from conformance.worker.tensors import native, scribble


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


@serves("named_parameters")
def named_parameters(bench: Workbench, request: ops.NamedParameters) -> Named:
    listing = bench.adapter.named_parameters(bench.modules[request.node])
    return _observed(bench, observing.pairs(listing))


@serves("set_parameter")
def set_parameter(bench: Workbench, request: ops.SetParameter) -> None:
    value = native(bench.adapter, request.value)
    bench.change(request.node, bench.adapter.set_parameter, request.name, value)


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


@serves("set_training")
def set_training(bench: Workbench, request: ops.SetTraining) -> None:
    bench.change(request.node, bench.adapter.set_training, request.flag)


@serves("training")
def training(bench: Workbench, request: ops.Training) -> bool:
    return observing.boolean(bench.adapter.training(bench.modules[request.node]))


@serves("set_requires_grad")
def set_requires_grad(bench: Workbench, request: ops.SetRequiresGrad) -> None:
    bench.change(request.node, bench.adapter.set_requires_grad, request.flag)


@serves("freeze")
def freeze(bench: Workbench, request: ops.Freeze) -> None:
    bench.change(request.node, bench.adapter.freeze)


@serves("requires_grad")
def requires_grad(bench: Workbench, request: ops.RequiresGrad) -> bool:
    return observing.boolean(bench.adapter.requires_grad(bench.modules[request.node]))


@serves("children")
def children(bench: Workbench, request: ops.Children) -> Listed:
    return _numbered(bench, bench.adapter.children(bench.modules[request.node]))


@serves("children_mut")
def children_mut(bench: Workbench, request: ops.ChildrenMut) -> Listed:
    return _numbered(bench, bench.adapter.children_mut(bench.modules[request.node]))


@serves("named_modules")
def named_modules(bench: Workbench, request: ops.NamedModules) -> Listed:
    return _numbered(bench, bench.adapter.named_modules(bench.modules[request.node]))


@serves("parameter_count")
def parameter_count(bench: Workbench, request: ops.ParameterCount) -> str:
    return str(observing.integer(bench.adapter.parameter_count(bench.modules[request.node])))


@serves("type_name")
def type_name(bench: Workbench, request: ops.TypeName) -> str:
    return observing.text(bench.adapter.type_name(bench.modules[request.node]))


@serves("describe")
def describe(bench: Workbench, request: ops.Describe) -> None:
    bench.adapter.describe(bench.modules[request.node])


@serves("add_child")
def insert(bench: Workbench, request: ops.Insert) -> None:
    bench.insert(request.node, request.name, request.child)


@serves("forward")
def forward(bench: Workbench, request: ops.Forward) -> Tensor:
    adapter = bench.adapter
    tape = adapter.new_tape()
    leaf = adapter.leaf(tape, native(adapter, request.input), False)
    output = adapter.forward(bench.modules[request.node], tape, leaf)
    return observing.tensor(adapter, adapter.value(output))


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
