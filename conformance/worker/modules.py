"""The protocol's operations on modules. Each public method is one."""

from collections.abc import Mapping
from typing import Any

from conformance.adapters.errors import Unsupported
from conformance.adapters.interface import overrides
from conformance.protocol.blueprint import Blueprint
from conformance.protocol.messages import LoadReport, NodeState, Pass
from conformance.protocol.tensor import Tensor
from conformance.worker import observing
from conformance.worker.building import Workbench
from conformance.worker.scribbling import scribble

Listed = list[tuple[str, int | None]]


class ModuleOperations:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._adapter = bench.adapter
        self._held: Mapping[str, Any] = {}

    def build(self, blueprint: Blueprint) -> None:
        self._bench.build(blueprint)

    def inspect(self) -> list[NodeState]:
        return [self._state_of(number) for number in range(len(self._bench.modules))]

    def named_parameters(self, node: int) -> list[tuple[str, Tensor]]:
        listing = observing.pairs(self._adapter.named_parameters(self._bench.modules[node]))
        return [(name, self._tensor(value)) for name, value in listing]

    def set_parameter(self, node: int, name: str, value: Tensor) -> None:
        self._adapter.set_parameter(self._bench.modules[node], name, self._native(value))

    def state_dict(self, node: int) -> list[tuple[str, Tensor]]:
        self._held = self._adapter.state_dict(self._bench.modules[node])
        return self.held_state()

    def load_state_dict(
        self, node: int, state: list[tuple[str, Tensor]] | None, hold: bool = False
    ) -> None:
        native = self._held if state is None else {k: self._native(v) for k, v in state}
        if hold:
            self._held = dict(native)
        self._adapter.load_state_dict(self._bench.modules[node], native)

    def held_state(self) -> list[tuple[str, Tensor]]:
        return [(key, self._tensor(value)) for key, value in observing.items(self._held)]

    def overwrite_held(self) -> None:
        for value in self._held.values():
            scribble(self._adapter, value)

    def set_training(self, node: int, flag: bool) -> None:
        self._adapter.set_training(self._bench.modules[node], flag)

    def training(self, node: int) -> bool:
        return observing.boolean(self._adapter.training(self._bench.modules[node]))

    def set_requires_grad(self, node: int, flag: bool) -> None:
        self._adapter.set_requires_grad(self._bench.modules[node], flag)

    def freeze(self, node: int) -> None:
        self._adapter.freeze(self._bench.modules[node])

    def requires_grad(self, node: int) -> bool:
        return observing.boolean(self._adapter.requires_grad(self._bench.modules[node]))

    def children(self, node: int) -> Listed:
        return self._numbered(self._adapter.children(self._bench.modules[node]))

    def children_mut(self, node: int) -> Listed:
        return self._numbered(self._adapter.children_mut(self._bench.modules[node]))

    def named_modules(self, node: int) -> Listed:
        return self._numbered(self._adapter.named_modules(self._bench.modules[node]))

    def parameter_count(self, node: int) -> str:
        # As text, since JSON readers differ on integers above 2**53.
        return str(observing.integer(self._adapter.parameter_count(self._bench.modules[node])))

    def type_name(self, node: int) -> str:
        return observing.text(self._adapter.type_name(self._bench.modules[node]))

    def describe(self, node: int) -> None:
        self._adapter.describe(self._bench.modules[node])

    def insert(self, node: int, name: str, child: int) -> None:
        self._adapter.add_child(self._bench.modules[node], name, self._bench.modules[child])

    def forward(self, node: int, input: Tensor) -> Tensor:
        adapter = self._adapter
        tape = adapter.new_tape()
        leaf = adapter.leaf(tape, self._native(input), False)
        return self._tensor(adapter.value(adapter.forward(self._bench.modules[node], tape, leaf)))

    def gradients(
        self, node: int, input: Tensor, flag_between: bool | None = None, again: bool = False
    ) -> Pass:
        adapter, module = self._adapter, self._bench.modules[node]
        tape = adapter.new_tape()
        leaf = adapter.leaf(tape, self._native(input), True)

        def run(module: Any, value: Any) -> Any:
            return self._bench.apply(node, module, tape, value)

        output = run(module, leaf)
        if overrides(adapter, "differentiate"):
            if flag_between is not None:
                raise Unsupported(f"{adapter.name} does forward and backward in one call")
            of_input, by_name = adapter.differentiate(
                module, lambda module, value: adapter.sum(run(module, value)), leaf
            )
        else:
            if flag_between is not None:
                adapter.set_requires_grad(module, flag_between)
            if again:
                output = run(module, leaf)
            gradients = adapter.backward(tape, adapter.sum(output))
            of_input = adapter.gradient(gradients, leaf)
            by_name = adapter.gradients_by_name(gradients, module)
        return Pass(
            self._tensor(adapter.value(output)),
            observing.optional_tensor(adapter, of_input),
            {name: observing.optional_tensor(adapter, g) for name, g in observing.items(by_name)},
        )

    def save(self, node: int, path: str) -> None:
        self._adapter.save(self._bench.modules[node], path)

    def load(
        self, node: int, path: str, rename: dict[str, str], ignore: list[str]
    ) -> LoadReport | None:
        result = self._adapter.load(self._bench.modules[node], path, rename, ignore)
        return observing.load_report(result)

    def _state_of(self, number: int) -> NodeState:
        probe, module = self._bench.probes.get(number), self._bench.modules[number]
        if probe is None:
            return NodeState()
        names = [*probe.parameters, *probe.buffers]
        flag = self._adapter.own_flag(module, list(probe.parameters))
        return NodeState(
            {name: self._tensor(self._adapter.own_value(module, name)) for name in names},
            None if flag is None else observing.boolean(flag),
        )

    def _numbered(self, listing: Any) -> Listed:
        numbers = {id(module): number for number, module in self._bench.modules.items()}
        return [(name, numbers.get(id(module))) for name, module in observing.pairs(listing)]

    def _native(self, tensor: Tensor) -> Any:
        return self._adapter.from_numpy(tensor.array())

    def _tensor(self, value: Any) -> Tensor:
        return observing.tensor(self._adapter, value)
