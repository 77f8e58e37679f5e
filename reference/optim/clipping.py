"""Gradient clipping."""

import math

import numpy as np

from reference import arguments
from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.gradients import Gradients
from reference.autodiff.tensors import Array
from reference.modules.loading import quoted
from reference.modules.module import Module
from reference.optim.eligible import eligible


def clip_grad_norm_(model: Module, grads: Gradients | dict[str, Array], max_norm: float) -> float:
    """Scale the model's gradients in `grads` so that their joint 2-norm is at most `max_norm`.

    Gives the norm that they had. One that isn't finite is refused.
    """
    max_norm = arguments.number(max_norm, "max_norm")
    own, named, _ = eligible(model, grads)
    squares = {name: float(np.square(g, dtype=np.float64).sum()) for name, g in named.items()}
    if broken := [name for name in squares if not math.isfinite(squares[name])]:
        raise InvalidArgumentError(f"cannot clip: the gradient of {quoted(broken)} is not finite")
    # By array, since a hand-written module may list a shared one twice.
    distinct = {id(own[name]): square for name, square in squares.items()}
    norm = math.sqrt(sum(distinct.values()))
    # PyTorch's margin, so that the two agree.
    factor = min(max_norm / (norm + 1e-6), 1)
    if isinstance(grads, Gradients):
        grads._scale(distinct, factor)
    else:
        grads.update({name: gradient * factor for name, gradient in named.items()})
    return norm
