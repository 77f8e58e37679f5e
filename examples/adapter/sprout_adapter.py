"""A complete adapter for Sprout. docs/adapters.md goes through it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sprout

from conformance.adapters import Adapter, ModuleProbe, Unsupported, with_trait


class Probe(sprout.Block):
    """A block as a user of Sprout would write it, with the suite's probe for its behaviour."""

    def __init__(self, probe: ModuleProbe) -> None:
        super().__init__()
        self.probe = probe
        for name, array in probe.parameters.items():
            self.weights[name] = sprout.Value(array, learns=not probe.frozen)

    def run(self, x: sprout.Value) -> Any:
        return self.probe.forward(self, None, x)

    def store(self, name: str, array: Any) -> None:
        with self.probe.setting_parameter(name):
            super().store(name, array)

    def lock(self, locked: bool) -> None:
        with self.probe.setting_flag(not locked):
            super().lock(locked)


class SproutAdapter(Adapter):
    name = "sprout"
    version = sprout.__version__
    notes: Mapping[str, str] = {"walk.no-root": "Block.walk is documented to begin with the block."}

    # Sprout's tensors are NumPy arrays, so from_numpy and to_numpy stay as they are.

    def module(self, probe: ModuleProbe) -> Any:
        if probe.kind == "layer":
            raise Unsupported("sprout registers nothing by assignment")
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Iterable[tuple[str, Any]]) -> Any:
        if kind != "sequential":
            raise Unsupported("sprout's only container is Chain")
        return sprout.Chain(*(child for _, child in children))

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """block.parts[name] = child"""
        parent.parts[name] = child

    def own_value(self, module: Any, name: str) -> Any:
        return module.weights[name].data

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        return any(module.weights[name].learns for name in names) if names else None

    def parameter_var(self, module: Any, tape: Any, name: str) -> Any:
        return module.weights[name]

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """block.run(x)"""
        return module.run(input)

    def named_parameters(self, module: Any) -> Any:
        """block.all_weights()"""
        return [(name, weight.data) for name, weight in module.all_weights().items()]

    def state_dict(self, module: Any) -> Any:
        """block.dump()"""
        return module.dump()

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """block.restore(arrays)"""
        module.restore(state)

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """block.lock(not flag)"""
        module.lock(not flag)

    def children(self, module: Any) -> Any:
        """block.parts"""
        return module.parts.items()

    def named_modules(self, module: Any) -> Any:
        """block.walk()"""
        return module.walk()

    def leaf(self, tape: Any, tensor: Any, tracked: bool) -> Any:
        """Value(array, learns=tracked)"""
        return sprout.Value(tensor, learns=tracked)

    def sum(self, var: Any) -> Any:
        """value.total()"""
        return var.total()

    def value(self, var: Any) -> Any:
        """value.data"""
        return var.data

    def tracked(self, var: Any) -> Any:
        """value.learns"""
        return var.learns

    def backward(self, tape: Any, loss: Any) -> Any:
        """slopes(loss)"""
        return sprout.slopes(loss)

    def gradient(self, gradients: Any, var: Any) -> Any:
        """slopes.get(value)"""
        return gradients.get(var)

    def gradients_by_name(self, gradients: Any, module: Any) -> Mapping[str, Any]:
        """slopes.get(weight) for each of block.all_weights()"""
        return {name: gradients.get(weight) for name, weight in module.all_weights().items()}
