"""What an optimizer remembers of each parameter. It follows the parameter, not its name."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array, blocks
from reference.modules.aliases import Paths
from reference.modules.kinds import Node

# One parameter's running averages, in the order of the optimizer's `_moment_names`.
Moments: TypeAlias = tuple[Array, ...]
# A Parameter and ""; or, behind a user's setter, the module that holds it and its name there.
Place: TypeAlias = tuple[object, str]


class DueMoments:
    """The moments that follow a step. A call writes them over the old ones, a block at a time,
    and the next call takes up where an interrupted one stopped."""

    def __init__(
        self, rule: Callable[..., Moments], value: Array, g: Array, old: Moments, count: int
    ) -> None:
        self._rule, self._inputs = rule, (value, g, *old)
        self._results = old or tuple(np.empty(value.shape, value.dtype) for _ in range(count))
        # The block that is being written, and its moments, which can be written twice unharmed.
        self._progress: tuple[int, Moments] = -1, ()

    def __call__(self) -> Moments:
        pairs = zip(blocks(*self._results), blocks(*self._inputs), strict=True)
        for index, (outs, (value, g, *old)) in enumerate(pairs):
            if index > self._progress[0]:
                self._progress = index, self._rule(value, g, tuple(old))
            if index == self._progress[0]:
                for out, new in zip(outs, self._progress[1], strict=True):
                    out[:] = new
        return self._results


class Past(NamedTuple):
    """A parameter's steps so far, and its moments."""

    steps: int = 0
    moments: Moments | DueMoments = ()


def places(
    model: Node, arrays: Mapping[str, Array], parameters: Mapping[int, Parameter]
) -> dict[str, Place]:
    """Say where each of a model's listed arrays lives."""
    paths = Paths(model)
    return {
        name: (parameters[id(array)], "") if id(array) in parameters else paths.holder(name)
        for name, array in arrays.items()
    }


class History:
    """The Past of each place. It keeps no parameter alive."""

    def __init__(self, pasts: Iterable[tuple[Place, Past]] = ()) -> None:
        self._entries = {(id(owner), name): (_weak(owner), past) for (owner, name), past in pasts}

    def get(self, place: Place) -> tuple[int, Moments]:
        """Give a place's step count and moments: 0 and none, if it has never moved."""
        key = id(place[0]), place[1]
        owner, (steps, moments) = self._entries.get(key, (None, Past()))
        if owner is None or owner() is not place[0]:
            return 0, ()
        return steps, moments() if callable(moments) else moments

    def updated(self, pasts: Iterable[tuple[Place, Past]]) -> "History":
        """Give a new history with some pasts replaced, and without the owners that are gone."""
        new = History(pasts)
        for key, entry in self._entries.items():
            if key not in new._entries and entry[0]() is not None:
                new._entries[key] = entry
        return new

    def settle(self) -> None:
        """Work out the moments that are due, freeing each one's inputs before the next."""
        for key in self._entries:
            owner, (steps, moments) = self._entries[key]
            if callable(moments):
                self._entries[key] = owner, Past(steps, moments())

    def __reduce__(self) -> tuple[Any, ...]:
        self.settle()
        pasts = [((owner(), name), past) for (_, name), (owner, past) in self._entries.items()]
        return History, ([(place, past) for place, past in pasts if place[0] is not None],)


def _weak(owner: object) -> Callable[[], object]:
    try:
        return weakref.ref(owner)
    except TypeError:  # A module with __slots__.
        return lambda: owner
