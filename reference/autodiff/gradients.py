"""The result of a backward pass."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np

from reference.autodiff.errors import GradientTrackingDisabledError, TapeMismatchError
from reference.autodiff.guards.dropped import refuse_dropped_gradients
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import FLOAT32, Array, same_bits, sealed
from reference.autodiff.var import Var, check_var

if TYPE_CHECKING:
    from reference.autodiff.tape import Tape


# One call of `tape.var`: its position on the tape, what it was given, and the value then.
Leaf: TypeAlias = tuple[int, object, Array]


class Sources:
    """What a tape was given since its last reset. Gradients keep this, and not the graph."""

    def __init__(self) -> None:
        self.leaves: list[Leaf] = []
        # Arrays that were operands: a parameter among them was never registered.
        self.constants: list[Array] = []
        self.expired = False

    def expire(self) -> None:
        """Let go of everything, at a reset."""
        self.expired = True
        self.leaves, self.constants = [], []


class HasParameters(Protocol):
    """What `by_name` needs of a module."""

    def named_parameters(self) -> list[tuple[str, Array]]: ...


class Gradients:
    """The gradients of a loss, as read-only arrays. They last until their tape is reset."""

    def __init__(self, tape: Tape, found: dict[int, Array]) -> None:
        self._sources = tape._sources
        self._generation = tape._generation
        self._found = found

    def get(self, var: Var) -> Array | None:
        """Give the gradient of a tracked value, or None if the loss doesn't depend on it."""
        self._check_current()
        check_var(var, self._generation)
        if var._index is None:
            raise GradientTrackingDisabledError(
                "this value is untracked and has no gradient: "
                "it comes from var_no_grad, detach or a frozen layer"
            )
        return read_only(self._found[var._index]) if var._index in self._found else None

    def by_name(self, module: HasParameters) -> dict[str, Array]:
        """Give the gradient of each listed parameter that has one, summed over all its uses."""
        named = self._match(module, module.named_parameters())
        return {name: read_only(gradient) for name, gradient in named.items()}

    def _match(self, module: object, listing: list[tuple[str, Array]]) -> dict[str, Array]:
        self._check_current()
        arrays = []
        totals: dict[int, Array] = {}
        for position, source, array, _ in self._reached():
            if isinstance(source, np.ndarray):
                arrays.append(source)
            add_into(totals, id(array), self._found[position])
        refuse_dropped_gradients(listing, arrays, self._sources.constants)
        if arrays and (check := getattr(module, "_nn_check_unlisted", None)):
            listed = {id(array) for _, array in listing}
            check([array for array in arrays if id(array) not in listed])
        return {name: totals[id(array)] for name, array in listing if id(array) in totals}

    def _stale(self, arrays: Container[int]) -> set[int]:
        """Of some arrays, by id, give those whose gradient was taken at another value."""
        return {
            id(now)
            for _, _, now, then in self._reached()
            if now is not then
            and id(now) in arrays
            and not same_bits(np.asarray(now, FLOAT32), then)
        }

    def _frozen(self) -> set[int]:
        """Give the ids of the arrays of Parameters that were frozen after their use."""
        return {
            id(now)
            for _, source, now, _ in self._reached()
            if isinstance(source, Parameter) and not source.requires_grad
        }

    def _scale(self, arrays: Container[int], factor: float) -> None:
        """Multiply the gradients of some arrays, given by id."""
        self._found = self._found | {
            position: self._found[position] * factor
            for position, _, now, _ in self._reached()
            if id(now) in arrays
        }

    def _reached(self) -> Iterator[tuple[int, object, object, Array]]:
        """Give each leaf with a gradient: its position, its source, its array now and then."""
        for position, source, then in self._sources.leaves:
            if position in self._found:
                now = source._value if isinstance(source, Parameter) else source
                yield position, source, now, then

    def _add(self, found: dict[int, Array]) -> None:
        totals = dict(self._found)
        for position, gradient in found.items():
            add_into(totals, position, gradient)
        self._found = totals

    def _check_current(self) -> None:
        if self._sources.expired:
            raise TapeMismatchError(
                "these gradients are from before the tape's reset; use them before resetting"
            )


def add_into(totals: dict[int, Array], key: int, gradient: Array) -> None:
    """Add to a total without writing to it: other nodes may have the same array."""
    totals[key] = totals[key] + gradient if key in totals else gradient


def read_only(gradient: Array) -> Array:
    """Make a gradient fit to hand out. NumPy may have made a scalar of a 0-d one."""
    return sealed(np.asarray(gradient))
