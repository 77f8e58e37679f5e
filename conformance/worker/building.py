"""Builds a blueprint from the implementation's own classes."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from conformance.adapters.copying import Shared
from conformance.adapters.errors import Unsupported
from conformance.adapters.interface import Adapter, is_guess, overrides
from conformance.protocol.attributes import Item
from conformance.protocol.blueprint import (
    CONTAINERS,
    Blueprint,
    Edge,
    NewChildren,
    Parameter,
    ProbeCall,
    TensorSlot,
)
from conformance.protocol.tensor import Shape
from conformance.worker import observing
from conformance.worker.faults import FaultInjector
from conformance.worker.tensors import native


class Workbench:
    """The modules of the current case, by node number."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.plan = FaultInjector(self._apply_change)
        self.blueprint = Blueprint(())
        self.modules: dict[int, Any] = {}
        self.probes: dict[int, ScriptedModule] = {}
        self.held: Mapping[str, Any] = {}
        """A state, which outlasts its model."""
        self.kept: dict[int, Any] = {}
        """The originals while `modules` are copies, or the other way round."""
        self.assigned: dict[TensorSlot, tuple[Item, Any]] = {}
        self.optimizer: Any = None
        self._parameters: dict[TensorSlot, Any] = {}
        self._edges: list[dict[str, int]] = []

    def build(self, blueprint: Blueprint) -> None:
        self.blueprint, self.modules, self.probes, self._parameters = blueprint, {}, {}, {}
        self.adapter.start_case()
        nodes = blueprint.nodes
        self._edges = [dict(node.children) for node in nodes]
        if any(node.spares or node.mutable_children is not None for node in nodes) and (
            not overrides(self.adapter, "children_mut")
        ):
            raise Unsupported(f"{self.adapter.name} has no call for children_mut")
        unlinked = []
        for number in reversed(range(len(nodes))):
            if not self._make(number):
                unlinked.append(number)
            if unlinked and self.adapter.immutable:  # It must be whole before its parent takes it.
                self._link(unlinked.pop())
        for number in unlinked:
            self._link(number)
        if any(each.tied_to for node in nodes for each in node.parameters):
            self.modules[0] = self.adapter.share(self.modules[0])

    def change(self, number: int, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method that changes a node. If it gives a new model, that becomes the node."""
        result = method(self.modules[number], *arguments)
        if self.adapter.immutable:
            self.replace(number, result)
        elif is_guess(self.adapter, "immutable"):
            module = self.modules[number]
            if type(result) is type(module) and result is not module:
                raise Unsupported(
                    f"a call of {self.adapter.name} gives a new module: set `immutable`"
                )
        return result

    def replace(self, number: int, module: Any) -> None:
        """Put a new module in a node's place, in its ancestors too, and read its descendants."""
        if module is None:
            raise TypeError("the adapter is immutable, so this method must give the new module")
        modules, child = self.modules | {number: module}, number
        for parent in reversed(range(len(self._edges))):
            for name in (name for name, at in self._edges[parent].items() if at == child):
                modules[parent] = self.adapter.replace_child(modules[parent], name, modules[child])
                child = parent
                break
        pending = [child]
        for parent in pending:
            for name, at in self._edges[parent].items():
                modules[at] = self.adapter.current_child(modules[parent], name, modules[at])
                pending.append(at)
        self.modules = modules

    def insert(self, number: int, name: str, child: int) -> None:
        result = self.adapter.add_child(self.modules[number], name, self.modules[child])
        if self.adapter.immutable:
            self._edges[number][name] = child
            self.replace(number, result)

    def forget_children(self, number: int) -> None:
        self._edges[number] = {}

    def _link(self, number: int) -> None:
        node = self.blueprint.nodes[number]
        for name, child in self.resolve(node.children):
            result = self.adapter.add_child(self.modules[number], name, child)
            if self.adapter.immutable:
                self.modules[number] = result
        if number in self.probes:
            self.probes[number].link(node.children, node.mutable_children)

    def resolve(self, edges: tuple[Edge, ...]) -> list[tuple[str, Any]]:
        return [(name, self.modules[number]) for name, number in edges]

    def apply(self, number: int, module: Any, tape: Any, value: Any) -> Any:
        """Run a node. A list or a dict has no forward, so its holder runs its members."""
        if self.blueprint.nodes[number].kind in ("list", "dict"):
            return self.apply_children(number, module, tape, value)
        return self.adapter.forward(module, tape, value)

    def apply_children(self, number: int, module: Any, tape: Any, value: Any) -> Any:
        is_copy = module is not self.modules[number] and not self.adapter.immutable
        for name, child in self.blueprint.nodes[number].children:
            if is_copy and is_guess(self.adapter, "current_child"):
                raise Unsupported(f"{self.adapter.name} runs a copy: override `current_child`")
            current = self.adapter.current_child(module, name, self.modules[child])
            value = self.apply(child, current, tape, value)
        return value

    def layer_parameter(self, number: int, parameter: Parameter) -> Any:
        slot = parameter.tied_to or (number, parameter.name)
        if slot not in self._parameters:
            adapter, tensor = self.adapter, self.tensor(parameter)
            is_plain = adapter.node_kinds is not None and not overrides(adapter, "parameter")
            self._parameters[slot] = tensor if is_plain else adapter.parameter(tensor)
        return self._parameters[slot]

    def tensor(self, parameter: Parameter) -> Any:
        value = parameter.value
        if parameter.broadcast_to is not None:
            return self._view(value.array(), parameter.broadcast_to)
        return native(self.adapter, value.laid_out("columns") if parameter.column_major else value)

    def _view(self, array: Any, shape: Shape) -> Any:
        adapter = self.adapter
        with warnings.catch_warnings(action="ignore"):
            # Try a small one first: copying the real one would take all the memory there is.
            trial = adapter.to_numpy(adapter.from_numpy(np.broadcast_to(array, (2,))))
            if trial.strides != (0,):
                raise Unsupported(f"{adapter.name} has no tensor that is a broadcast view")
            return adapter.from_numpy(np.broadcast_to(array, shape))

    def _make(self, number: int) -> bool:
        """Make one node's module, and say whether it already has its children."""
        node, adapter = self.blueprint.nodes[number], self.adapter
        linked = True
        if node.kind in CONTAINERS:
            linked = all(child > number for _, child in node.children)
            module = adapter.container(node.kind, iter(self.resolve(node.children * linked)))
        elif node.kind == "hooked":
            module = adapter.hooked(self.modules[node.children[0][1]], partial(self._hook, number))
        elif node.kind == "linear":
            module = adapter.linear(*node.features)
        elif node.kind == "batchnorm":
            module = adapter.batchnorm(*node.features)
        else:
            linked = adapter.children_at_construction
            self.probes[number] = ScriptedModule(self, number)
            if linked:
                self.probes[number].link(node.children, node.mutable_children)
            module = adapter.module(self.probes[number])
        self.modules[number] = module
        return linked

    def _hook(self, number: int, input_shape: Shape, output_shape: Shape, output: Any) -> None:
        call = ProbeCall(
            number,
            "hook",
            input_shape=tuple(map(observing.integer, input_shape)),
            output_shape=tuple(map(observing.integer, output_shape)),
            output_value=observing.tensor(self.adapter, output),
        )
        with self.plan.during(call):
            return

    def _apply_change(self, change: NewChildren) -> None:
        self.probes[change.node].link(change.children, None)


class ScriptedModule(Shared):
    """The ModuleProbe of one node."""

    def __init__(self, bench: Workbench, number: int) -> None:
        node = bench.blueprint.nodes[number]
        make = partial(bench.layer_parameter, number) if node.kind == "layer" else bench.tensor
        self._bench = bench
        self._number = number
        self.kind: str = node.kind
        self.trait: str | None = node.trait
        self.frozen = node.frozen
        self.is_watched = node.kind != "layer" or node.is_watched
        self.parameters = {parameter.name: make(parameter) for parameter in node.parameters}
        self.buffers = {buffer.name: bench.tensor(buffer) for buffer in node.buffers}
        self.children: list[tuple[str, Any]] = []
        self.mutable_children: list[tuple[str, Any]] = []

    def link(self, children: tuple[Edge, ...], mutable: tuple[Edge, ...] | None) -> None:
        self.children = self._bench.resolve(children)
        self.mutable_children = self._bench.resolve(children if mutable is None else mutable)

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """sum(x + x), plus sum(p * p) for each parameter, and then each child in turn."""
        bench, adapter = self._bench, self._bench.adapter
        with bench.plan.during(ProbeCall(self._number, "forward")):
            if self.trait == "relaying":
                return bench.apply_children(self._number, module, tape, input)
            value = adapter.sum(adapter.add(input, input))
            for name in self.parameters:
                parameter = adapter.parameter_var(module, tape, name)
                value = adapter.add(value, adapter.sum(adapter.multiply(parameter, parameter)))
            return bench.apply_children(self._number, module, tape, value)

    def setting_parameter(self, name: str) -> AbstractContextManager[None]:
        return self._bench.plan.during(ProbeCall(self._number, "set_parameter", name=name))

    def setting_flag(self, flag: bool) -> AbstractContextManager[None]:
        return self._bench.plan.during(
            ProbeCall(self._number, "set_requires_grad", flag=bool(flag))
        )
