"""Layer: every pair of Module's methods, worked out from the ledgers.

A Layer goes through the Layers below it in one loop, so depth, sharing and cycles are harmless.
A descendant with its own version of a method gets the call, and answers for all below it.
"""

from collections.abc import Iterator
from typing import Self, TypeGuard

from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array, sealed
from reference.modules import freezing, guards, shortcut, strays
from reference.modules.hooks import unwrap, unwrap_all
from reference.modules.loading import checked_copy
from reference.modules.module import Module
from reference.modules.registration import Registry
from reference.modules.state import Survey, buffer_slots
from reference.modules.summary import describe
from reference.modules.walking import ChildrenOf, Listing, parents_first, walk


class Layer(Registry):
    """A Module that registers the Parameters and Modules assigned to it. Write `forward` only."""

    def named_parameters(self) -> list[tuple[str, Array]]:
        first: dict[int, tuple[str, Array]] = {}
        for name, array in self._every_parameter():
            first.setdefault(id(array), (name, array))
        return list(first.values())

    def set_parameter(self, name: str, value: ArrayLike) -> None:
        holder, rest = self._route(name)
        if isinstance(holder, Parameter):
            holder._value = sealed(checked_copy(name, value, holder._value))
        else:
            holder.set_parameter(rest, value)

    def named_buffers(self) -> list[tuple[str, Array]]:
        """List the buffers at any depth, each once."""
        return [(key, ledger[name]) for key, (ledger, name) in buffer_slots(self).items()]

    def set_training(self, training: bool) -> None:
        training = guards.flag(training, "training")
        for module in parents_first(self, self._below("set_training")):
            if self._handles(module, "set_training"):
                module.__dict__["_training"] = training
            else:
                module.set_training(training)

    @guards.must_be_called
    def training(self) -> bool:
        return self._training

    def train(self, mode: bool = True) -> Self:
        """Call `set_training(mode)`, and give the layer back."""
        self.set_training(mode)
        return self

    def eval(self) -> Self:
        """Call `set_training(False)`, and give the layer back."""
        return self.train(False)

    def set_requires_grad(self, requires_grad: bool) -> None:
        flag = guards.flag(requires_grad, "requires_grad")
        freezing.set_requires_grad(self, flag, self._set_flag_of)

    @guards.must_be_called
    def requires_grad(self) -> bool:
        return self._requires_grad

    def children(self) -> list[tuple[str, Module]]:
        return [*self._modules.items()] if self._modules else []

    def children_mut(self) -> list[tuple[str, Module]]:
        return [*self._modules.items()] if self._modules else []

    def __repr__(self) -> str:
        return describe(self)

    def _handles(self, module: Module, method: str) -> TypeGuard["Layer"]:
        """Tell whether this call does `module`'s part itself, rather than calling its method."""
        return module is self or getattr(type(module), method) is getattr(Layer, method)

    def _below(self, method: str) -> ChildrenOf:
        """Give the edges along which a call of `method` spreads."""

        def children_of(module: Module) -> Listing:
            return (
                unwrap_all([*module._modules.items()], method)
                if self._handles(module, method)
                else []
            )

        return children_of

    def _every_parameter(self) -> Iterator[tuple[str, Array]]:
        for prefix, module in walk(self, self._below("named_parameters")):
            if self._handles(module, "named_parameters"):
                strays.refuse_strays_in_listing(module, prefix)
                for name, parameter in module._parameters.items():
                    yield prefix + name, parameter._value
            else:
                for name, array in module.named_parameters():
                    yield prefix + name, array

    def _route(self, path: str) -> tuple[Parameter | Module, str]:
        """Follow a path to a Parameter, or to a module with its own setter and the name there."""
        parts = path.split(".")
        module: Module = self
        for depth, part in enumerate(parts):
            if not self._handles(module, "set_parameter"):
                return module, ".".join(parts[depth:])
            if depth == len(parts) - 1 and part in module._parameters:
                return module._parameters[part], part
            if part not in module._modules:
                break
            module = unwrap(module._modules[part], "set_parameter")
        raise InvalidArgumentError(f"{type(self).__name__} has no parameter '{path}'")

    def _quick_survey(self, thorough: bool, copies: bool = False) -> Survey | None:
        return shortcut.survey_plain_layers(self, _STANDARD, thorough, copies)

    def _set_flag_of(self, module: Module, flag: bool) -> bool:
        if module is self or type(module).set_requires_grad is Layer.set_requires_grad:
            module.__dict__["_requires_grad"] = flag
            return True
        module.set_requires_grad(flag)
        return False


# Taken now, so that the shortcut also stands aside if Layer itself is patched.
_STANDARD = shortcut.methods_of(Layer)
