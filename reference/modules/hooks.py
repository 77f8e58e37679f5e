"""A wrapper that watches a module's forward and is otherwise invisible."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from reference.autodiff.tape import Tape
from reference.autodiff.tensors import Array, Shape
from reference.modules import guards
from reference.modules.module import Module


@dataclass(frozen=True)
class HookContext:
    """What a hook sees of one forward."""

    input_shape: Shape
    output_shape: Shape
    output_value: Array


class ForwardHooked(Module):
    """Calls `hook(context)` after each forward of `inner`. All else goes to `inner`, unprefixed."""

    __setattr__ = guards.set_unless_method

    def __init__(self, inner: Module, hook: Callable[[HookContext], object]) -> None:
        guards.require(inner, Module, "ForwardHooked's inner module")
        self._inner = inner
        self._hook = hook

    def forward(self, tape: Tape, input: Any, *inputs: Any, **options: Any) -> Any:
        output = self._inner.forward(tape, input, *inputs, **options)
        guards.require_shaped(input, output)
        self._hook(HookContext(input.shape, output.shape, output.value))
        return output

    def named_parameters(self) -> list[tuple[str, Array]]:
        return self._target("named_parameters").named_parameters()

    def set_parameter(self, name: str, value: ArrayLike) -> None:
        self._target("set_parameter").set_parameter(name, value)

    def state_dict(self) -> dict[str, Array]:
        return self._target("state_dict").state_dict()

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        self._target("load_state_dict").load_state_dict(state)

    def set_training(self, training: bool) -> None:
        self._target("set_training").set_training(training)

    @guards.must_be_called
    def training(self) -> bool:
        return self._target("training").training()

    def set_requires_grad(self, requires_grad: bool) -> None:
        self._target("set_requires_grad").set_requires_grad(requires_grad)

    def freeze(self) -> None:
        self._target("freeze").freeze()

    @guards.must_be_called
    def requires_grad(self) -> bool:
        return self._target("requires_grad").requires_grad()

    def children(self) -> list[tuple[str, Module]]:
        return self._target("children").children()

    def children_mut(self) -> list[tuple[str, Module]]:
        return self._target("children_mut").children_mut()

    def named_modules(self) -> list[tuple[str, Module]]:
        return self._target("named_modules").named_modules()

    def parameter_count(self) -> int:
        return self._target("parameter_count").parameter_count()

    def type_name(self) -> str:
        return self._target("type_name").type_name()

    def _refuse_strays(self, prefix: str) -> None:
        self._target("_refuse_strays")._refuse_strays(prefix)

    def _buffer_ledger(self) -> dict[str, Array] | None:
        return self._target("_buffer_ledger")._buffer_ledger()

    def _target(self, method: str) -> Module:
        return unwrap(self._inner, method)


def unwrap(module: Module, method: str) -> Module:
    """Give the module that a call of `method` ends up at, behind any number of wrappers."""
    passes_on = getattr(ForwardHooked, method)
    while getattr(type(module), method) is passes_on:
        module = module._inner  # type: ignore[attr-defined]
    return module


def unwrap_all(listing: list[tuple[str, Module]], method: str) -> list[tuple[str, Module]]:
    """Apply `unwrap` to a listing. Most hold no wrapper, and need no copy."""
    passes_on = getattr(ForwardHooked, method)
    for _, child in listing:
        if getattr(type(child), method) is passes_on:
            return [(name, unwrap(child, method)) for name, child in listing]
    return listing
