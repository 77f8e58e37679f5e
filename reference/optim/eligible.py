"""Which gradients a step may apply: those of live parameters, taken at their present values."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.gradients import Gradients
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import FLOAT32, Array, same_bits
from reference.modules.hooks import unwrap
from reference.modules.layer import Layer
from reference.modules.loading import checked_copy, quoted
from reference.modules.module import Module

AnyGradients: TypeAlias = Gradients | Mapping[str, ArrayLike]


def eligible(model: Module, own: dict[str, Array], grads: AnyGradients) -> dict[str, Array]:
    """Give the gradients to apply, by name. `own` has the model's listed parameters."""
    frozen = _frozen(model)
    if isinstance(grads, Gradients):
        named = grads._match(list(own.items()))
        frozen |= _check_leaves(grads, own)
    elif isinstance(grads, Mapping):
        if unknown := [name for name in grads if name not in own]:
            raise InvalidArgumentError(f"the model has no parameter {quoted(unknown)}")
        named = {name: checked_copy(name, grads[name], own[name]) for name in grads}
    else:
        raise InvalidArgumentError(
            f"expected the result of tape.backward(loss), not {type(grads).__name__}"
        )
    if not named and any(id(array) not in frozen for array in own.values()):
        raise InvalidArgumentError(
            f"no parameter of this {type(model).__name__} has a gradient: the loss came from "
            "another model, or from values that have since been replaced. Run forward again"
        )
    return {name: gradient for name, gradient in named.items() if id(own[name]) not in frozen}


def _frozen(model: Module) -> set[int]:
    """Give the ids of the arrays that any frozen module holds itself."""
    frozen: set[int] = set()
    seen = {id(model)}
    pending = [model]
    for module in pending:
        children = module.children()
        for _, child in children:
            if id(child) not in seen:
                seen.add(id(child))
                pending.append(child)
        module = unwrap(module, "requires_grad")
        if type(module).requires_grad is Layer.requires_grad:
            for parameter in vars(module)["_parameters"].values():
                if not parameter.requires_grad:
                    frozen.add(id(parameter._value))
        elif not module.requires_grad():
            below = {name for name, _ in children}
            listing = module.named_parameters()
            frozen.update(id(a) for name, a in listing if name.partition(".")[0] not in below)
    return frozen


def _check_leaves(grads: Gradients, own: dict[str, Array]) -> set[int]:
    """Refuse gradients that were taken at an earlier value; give those since frozen, by id."""
    frozen = set()
    names = {id(array): name for name, array in own.items()}
    for position, source, value in grads._tape._leaves:
        now = source
        if isinstance(source, Parameter):
            now = source._value
            if not source.requires_grad:
                frozen.add(id(now))
        if now is value or position not in grads._found or id(now) not in names:
            continue
        if not same_bits(np.asarray(now, FLOAT32), value):
            raise InvalidArgumentError(
                f"the gradient of '{names[id(now)]}' is for a value that has since been replaced; "
                "run forward and backward again, on a new tape, before each step"
            )
    return frozen
