"""The result of a backward pass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np

from reference.autodiff.dropped import refuse_dropped_gradients
from reference.autodiff.errors import GradientTrackingDisabledError, TapeMismatchError
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array, sealed

if TYPE_CHECKING:
    from reference.autodiff.tape import Tape
    from reference.autodiff.var import Var


# One call of `tape.var`: its position on the tape, what it was given, and the value then.
Leaf: TypeAlias = tuple[int, object, Array]


class HasParameters(Protocol):
    """What `by_name` needs of a module."""

    def named_parameters(self) -> list[tuple[str, Array]]: ...


class Gradients:
    """The gradients of a loss, as read-only arrays. They last until their tape is reset."""

    def __init__(self, tape: Tape, found: dict[int, Array]) -> None:
        self._tape = tape
        self._generation = tape._generation
        self._found = found

    def get(self, var: Var) -> Array | None:
        """Give the gradient of a tracked value, or None if the loss doesn't depend on it."""
        self._check_current()
        self._tape._check(var)
        if var._index is None:
            raise GradientTrackingDisabledError(
                "this value is untracked and has no gradient: "
                "it comes from var_no_grad, detach or a frozen layer"
            )
        return read_only(self._found[var._index]) if var._index in self._found else None

    def by_name(self, module: HasParameters) -> dict[str, Array]:
        """Give the gradient of each listed parameter that has one, summed over all its uses."""
        named = self._match(module.named_parameters())
        return {name: read_only(gradient) for name, gradient in named.items()}

    def _match(self, listing: list[tuple[str, Array]]) -> dict[str, Array]:
        self._check_current()
        arrays = []
        totals: dict[int, Array] = {}
        for position, source, _ in self._tape._leaves:
            if position in self._found:
                key = id(source._value if isinstance(source, Parameter) else source)
                if isinstance(source, np.ndarray):
                    arrays.append(source)
                add_into(totals, key, self._found[position])
        refuse_dropped_gradients(listing, arrays, self._tape._constants)
        return {name: totals[id(array)] for name, array in listing if id(array) in totals}

    def _add(self, found: dict[int, Array]) -> None:
        totals = dict(self._found)
        for position, gradient in found.items():
            add_into(totals, position, gradient)
        self._found = totals

    def _check_current(self) -> None:
        if self._generation is not self._tape._generation:
            raise TapeMismatchError(
                "these gradients are from before the tape's reset; use them before resetting"
            )


def add_into(totals: dict[int, Array], key: int, gradient: Array) -> None:
    """Add to a total without writing to it: other nodes may have the same array."""
    totals[key] = totals[key] + gradient if key in totals else gradient


def read_only(gradient: Array) -> Array:
    """Make a gradient fit to hand out. NumPy may have made a scalar of a 0-d one."""
    return sealed(np.asarray(gradient))
