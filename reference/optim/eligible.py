"""Which gradients a step may apply: those of live parameters, taken at their present values."""

from collections.abc import Iterable, Mapping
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
from reference.modules.state import Survey
from reference.modules.walking import walk

AnyGradients: TypeAlias = Gradients | Mapping[str, ArrayLike]


def eligible(model: Module, grads: AnyGradients) -> tuple[Survey, dict[str, Array]]:
    """Give the model's parameters, and the gradients to apply to them, by name."""
    survey = model._quick_survey(thorough=False)
    if survey is None:
        survey, frozen = Survey(dict(model.named_parameters()), {}), _frozen(model)
    else:
        frozen = _frozen_among(survey.slots.values())
    own = survey.own
    if isinstance(grads, Gradients):
        named = grads._match(list(own.items()))
        _refuse_stale(grads, own)
        if not survey.slots:
            # A hand-written module may hold a Layer that it doesn't list as a child.
            frozen |= _frozen_among(source for _, source, _ in grads._tape._leaves)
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
    return survey, named


def _frozen_among(items: Iterable[object]) -> set[int]:
    return {
        id(each._value) for each in items if isinstance(each, Parameter) and not each.requires_grad
    }


def _frozen(model: Module) -> set[int]:
    """Give the ids of the arrays that any frozen module holds itself."""
    frozen: set[int] = set()
    for _, each in walk(model):
        module = unwrap(each, "requires_grad")
        if type(module).requires_grad is Layer.requires_grad:
            frozen |= _frozen_among(vars(module)["_parameters"].values())
        elif not module.requires_grad():
            below = dict(module.children())
            listing = module.named_parameters()
            frozen.update(id(a) for name, a in listing if name.partition(".")[0] not in below)
    return frozen


def _refuse_stale(grads: Gradients, own: dict[str, Array]) -> None:
    names: dict[int, str] = {}
    for position, source, value in grads._tape._leaves:
        now = source._value if isinstance(source, Parameter) else source
        if now is value or position not in grads._found:
            continue
        names = names or {id(array): name for name, array in own.items()}
        if id(now) in names and not same_bits(np.asarray(now, FLOAT32), value):
            raise InvalidArgumentError(
                f"the gradient of '{names[id(now)]}' is for a value that has since been replaced; "
                "run forward and backward again, on a new tape, before each step"
            )
