"""Which gradients a step may apply: those of live parameters, taken at their present values."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.gradients import Gradients
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array
from reference.modules.loading import checked_copy, quoted
from reference.modules.module import Module
from reference.modules.owners import owners

AnyGradients: TypeAlias = Gradients | Mapping[str, ArrayLike]


class Eligible(NamedTuple):
    """A model's arrays and the gradients to apply, by name; its Parameters, by id of the array."""

    own: dict[str, Array]
    gradients: dict[str, Array]
    parameters: dict[int, Parameter]


def eligible(model: Module, grads: AnyGradients) -> Eligible:
    """Pair a model's parameters with their gradients, or refuse gradients that don't fit."""
    own = dict(model.named_parameters())
    parameters, frozen = owners(model)
    if isinstance(grads, Gradients):
        named = grads._match(model, list(own.items()))
        names = {id(own[name]): name for name in named}
        if stale := grads._stale(names):
            raise InvalidArgumentError(
                f"the gradient of '{min(names[key] for key in stale)}' is for a value that has "
                "since been replaced; run forward and backward again, on a new tape, before each "
                "step"
            )
        # A hand-written module may hold a Layer that it doesn't list as a child.
        frozen |= grads._frozen()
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
    if frozen:
        named = {name: each for name, each in named.items() if id(own[name]) not in frozen}
    if broken := [name for name, gradient in named.items() if not np.isfinite(gradient).all()]:
        others = f", nor are {len(broken) - 1} more" if broken[1:] else ""
        raise InvalidArgumentError(
            f"the gradient of '{broken[0]}' is not finite{others}; nothing was changed. "
            "Look for NaN or infinity in the batch and the loss, or skip this batch"
        )
    return Eligible(own, named, parameters)
