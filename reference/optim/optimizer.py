"""What all optimizers share: a step that is all or nothing, and state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError, ShapeError
from reference.autodiff.tensors import FLOAT32, Array, real_array
from reference.modules.loading import check_keys, checked_copy, commit
from reference.modules.module import Module
from reference.modules.state import Survey, survey
from reference.optim.eligible import AnyGradients, eligible

# One parameter's running averages, in the order of `_moment_names`.
Moments: TypeAlias = tuple[Array, ...]

_FORMAT = 1


class Optimizer(ABC):
    """Updates the parameters that `model` lists at each step. Settings, such as `lr`, are
    attributes, and may be changed between steps."""

    # Settings only, so that a misspelt one is an error.
    __slots__ = ("_history", "_model")

    # For each setting, the function that checks a value and gives it in its plain form.
    _checks: ClassVar[dict[str, Any]]

    def __init__(self, model: Module, **settings: object) -> None:
        if not isinstance(model, Module):
            raise InvalidArgumentError(
                f"an optimizer takes the model itself, not a {type(model).__name__}"
            )
        # Taking stock of the state makes the full search for layers that no listing has.
        survey(model)
        if not model.named_parameters():
            raise InvalidArgumentError(f"{type(model).__name__} lists no parameter to optimize")
        self._model = model
        self._history: dict[str, tuple[int, Moments]] = {}
        for name, value in settings.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        check = self._checks.get(name)
        super().__setattr__(name, value if check is None else check(value, name))

    @abstractmethod
    def _moment_names(self) -> tuple[str, ...]:
        """Name the arrays that this optimizer may keep for a parameter."""

    @abstractmethod
    def _update(self, value: Array, g: Array, step: int, moments: Moments) -> tuple[Array, Moments]:
        """Give a new value and new moments, writing to no argument. There are none at first."""

    def step(self, grads: AnyGradients) -> None:
        """Move every live parameter that has a gradient, or, if that fails, none of them.

        `grads` is the result of `tape.backward`, or a dict of arrays by parameter name.
        """
        own, named, _ = eligible(self._model, grads)
        values, history = {}, {}
        for name, gradient in named.items():
            steps, moments = self._past(name, gradient)
            value, moments = self._update(own[name], gradient, steps + 1, moments)
            values[name] = np.asarray(value, FLOAT32, "C")
            history[name] = steps + 1, moments
        commit(self._model, Survey(own, {}), values)
        self._history.update(history)

    def state_dict(self) -> dict[str, Array]:
        """Copy the settings, and each parameter's step count and moments."""
        state = {"format": np.array(_FORMAT)}
        state |= {name: np.array(getattr(self, name)) for name in self._checks}
        for name, value in self._model.named_parameters():
            steps, moments = self._past(name, value)
            state[f"step.{name}"] = np.array(steps)
            for position, kind in enumerate(self._moment_names()):
                moment = moments[position] if moments else np.zeros(value.shape, FLOAT32)
                state[f"{kind}.{name}"] = np.array(moment)
        return state

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Resume from a `state_dict`, settings included. A failed load changes nothing."""
        if "format" in state and not np.array_equal(state["format"], _FORMAT):
            raise InvalidArgumentError(
                f"this state has format {state['format']!s}; the optimizer reads format {_FORMAT}"
            )
        own = self.state_dict()
        check_keys(own, state)
        settings = {
            name: check(real_array(state[name], name).tolist(), name)
            for name, check in self._checks.items()
        }
        history = {}
        for name, _ in self._model.named_parameters():
            keys = [f"{kind}.{name}" for kind in ("step", *self._moment_names())]
            steps, *moments = (checked_copy(key, state[key], own[key]) for key in keys)
            if steps > 0:
                history[name] = int(steps), tuple(moments)
        self._history = history
        for name, value in settings.items():
            setattr(self, name, value)

    def _past(self, name: str, like: Array) -> tuple[int, Moments]:
        steps, moments = self._history.get(name, (0, ()))
        if moments and moments[0].shape != like.shape:
            raise ShapeError(
                f"'{name}' has changed shape since its last step; make a new optimizer"
            )
        return steps, moments
