"""The update rules."""

import math
from typing import Any, ClassVar

import numpy as np

from reference import arguments
from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.tensors import Array
from reference.modules.guards.habits import flag
from reference.modules.module import Module
from reference.optim.history import Moments
from reference.optim.optimizer import Optimizer


def _betas(value: Any, name: str) -> tuple[float, ...]:
    betas = tuple(arguments.number(beta, name, 1) for beta in np.ravel(value))
    if len(betas) != 2 or 1 in betas:
        raise InvalidArgumentError(f"{name} must be two numbers below 1, not {value!r}")
    return betas


def _decayed(g: Array, value: Array, weight_decay: float) -> Array:
    return g + weight_decay * value if weight_decay else g


class SGD(Optimizer):
    """Stochastic gradient descent, with momentum if that isn't 0."""

    _checks: ClassVar[dict[str, Any]] = {
        "lr": arguments.number,
        "momentum": arguments.number,
        "dampening": arguments.number,
        "weight_decay": arguments.number,
        "nesterov": flag,
    }
    _rule = "SGD"
    _moment_names = ("momentum_buffer",)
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

    def _moments(self, value: Array, g: Array, moments: Moments) -> Moments:
        if not self.momentum:
            return moments
        g = _decayed(g, value, self.weight_decay)
        return (self.momentum * moments[0] + (1 - self.dampening) * g if moments else g,)

    def _change(self, value: Array, g: Array, step: int, moments: Moments) -> tuple[Array, Array]:
        if self.momentum and not self.nesterov:
            return value, moments[0] * -self.lr
        g = _decayed(g, value, self.weight_decay)
        return value, (g + self.momentum * moments[0] if self.momentum else g) * -self.lr


class Adam(Optimizer):
    """Adam. Its weight decay is added to the gradient."""

    _checks: ClassVar[dict[str, Any]] = {
        "lr": arguments.number,
        "betas": _betas,
        "eps": arguments.number,
        "weight_decay": arguments.number,
    }
    _rule = "Adam"
    _moment_names = ("exp_avg", "exp_avg_sq")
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

    def _moments(self, value: Array, g: Array, moments: Moments) -> Moments:
        return self._averages(_decayed(g, value, self.weight_decay), moments)

    def _averages(self, g: Array, moments: Moments) -> Moments:
        first, second = self.betas
        mean, square = (1 - first) * g, (1 - second) * g
        square *= g
        if moments:
            mean += first * moments[0]
            square += second * moments[1]
        return mean, square

    def _change(self, value: Array, g: Array, step: int, moments: Moments) -> tuple[Array, Array]:
        (first, second), (mean, square) = self.betas, moments
        correction = math.sqrt(1 - second**step)
        spread = np.sqrt(square)
        spread += self.eps * correction
        change = -self.lr * correction / (1 - first**step) * mean
        change /= spread
        return value, change


class AdamW(Adam):
    """Adam with weight decay that shrinks the parameter directly."""

    _rule = "AdamW"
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

    def _moments(self, value: Array, g: Array, moments: Moments) -> Moments:
        return self._averages(g, moments)

    def _change(self, value: Array, g: Array, step: int, moments: Moments) -> tuple[Array, Array]:
        return super()._change(value * (1 - self.lr * self.weight_decay), g, step, moments)
