"""The update rules."""

import math
from typing import Any, ClassVar

import numpy as np

from reference import arguments
from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.tensors import Array
from reference.modules.guards.habits import flag
from reference.modules.module import Module
from reference.optim.optimizer import Moments, Optimizer


def _betas(value: Any, name: str) -> tuple[float, ...]:
    betas = tuple(arguments.number(beta, name, 1) for beta in np.ravel(value))
    if len(betas) != 2 or 1 in betas:
        raise InvalidArgumentError(f"{name} must be two numbers below 1, not {value!r}")
    return betas


class SGD(Optimizer):
    """Stochastic gradient descent, with momentum if that isn't 0."""

    _checks: ClassVar[dict[str, Any]] = {
        "lr": arguments.number,
        "momentum": arguments.number,
        "dampening": arguments.number,
        "weight_decay": arguments.number,
        "nesterov": flag,
    }
    __slots__ = tuple(_checks)

    lr: float
    momentum: float
    dampening: float
    weight_decay: float
    nesterov: bool

    def __init__(
        self,
        model: Module,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(
            model,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
        )
        if nesterov and (not momentum or dampening):
            raise InvalidArgumentError("nesterov needs a momentum above 0 and no dampening")

    def _moment_names(self) -> tuple[str, ...]:
        return ("momentum_buffer",)

    def _update(self, value: Array, g: Array, step: int, moments: Moments) -> tuple[Array, Moments]:
        if self.weight_decay:
            g = g + self.weight_decay * value
        if self.momentum:
            velocity = self.momentum * moments[0] + (1 - self.dampening) * g if moments else g
            g = g + self.momentum * velocity if self.nesterov else velocity
            moments = (velocity,)
        moved = g * -self.lr
        moved += value
        return moved, moments


class Adam(Optimizer):
    """Adam. Its weight decay is added to the gradient."""

    _checks: ClassVar[dict[str, Any]] = {
        "lr": arguments.number,
        "betas": _betas,
        "eps": arguments.number,
        "weight_decay": arguments.number,
    }
    __slots__ = tuple(_checks)

    lr: float
    betas: tuple[float, float]
    eps: float
    weight_decay: float

    def __init__(
        self,
        model: Module,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(model, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def _moment_names(self) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def _decay(self, value: Array, g: Array) -> tuple[Array, Array]:
        return value, g + self.weight_decay * value

    def _update(self, value: Array, g: Array, step: int, moments: Moments) -> tuple[Array, Moments]:
        if self.weight_decay:
            value, g = self._decay(value, g)
        first, second = self.betas
        mean, square = (1 - first) * g, (1 - second) * g * g
        if moments:
            mean += first * moments[0]
            square += second * moments[1]
        spread = np.sqrt(square) / math.sqrt(1 - second**step) + self.eps
        return value - self.lr / (1 - first**step) * mean / spread, (mean, square)


class AdamW(Adam):
    """Adam with weight decay that shrinks the parameter directly."""

    __slots__ = ()

    def __init__(
        self,
        model: Module,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(model, lr, betas, eps, weight_decay)

    def _decay(self, value: Array, g: Array) -> tuple[Array, Array]:
        return value * (1 - self.lr * self.weight_decay), g
