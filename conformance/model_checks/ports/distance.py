"""How far apart two arrays are, whatever their layouts."""

import math
from itertools import permutations

import numpy as np

from conformance.model_checks.ports.record import sample_of
from conformance.protocol.tensor import Array

# Frameworks mask a logit with different large numbers.
_MASKED = -1e4
_MOST_AXES = 5
_KEPT = 4096


def error(first: Array, second: Array) -> float:
    """The largest difference, relative to the element plus the array's usual size."""
    if first.shape != second.shape:
        return np.inf
    first, second = (np.maximum(x, _MASKED, dtype=np.float32).ravel() for x in (first, second))
    sizes = np.abs(first)
    unmasked = sizes[sizes < -_MASKED].astype(np.float64)
    usual = math.sqrt(unmasked @ unmasked / max(unmasked.size, 1)) or 1e-30
    gaps = np.abs(first - second) / (sizes + np.float32(usual))
    worst = float(gaps.max(initial=0, where=first != second))
    return math.inf if math.isnan(worst) else worst


class Distances:
    """Sorts each array once, and keeps some thousands of its values."""

    def __init__(self) -> None:
        self._sorted: dict[int, tuple[Array, Array]] = {}

    def _of(self, array: Array) -> Array:
        if id(array) not in self._sorted:
            self._sorted[id(array)] = array, sample_of(array, _KEPT)
        return self._sorted[id(array)][1]

    def between(self, first: Array, second: Array) -> float:
        """Of their values, in any order."""
        return error(self._of(first), self._of(second)) if first.size == second.size else np.inf

    def roughly(self, first: Array, second: Array) -> float:
        """The same from a few values, for a search."""
        step = min(first.size, _KEPT) // 32 + 1
        return error(self._of(first)[::step], self._of(second)[::step])


def in_any_layout(first: Array, second: Array) -> float:
    """Element by element, under the order of axes that fits best. Axes may be split or joined."""
    if first.size != second.size or not first.size:
        return np.inf if first.size != second.size else 0.0
    first, second = first.squeeze(), second.squeeze()
    if first.shape == second.shape:
        # Only channels may have moved: to transpose a square result is a mistake.
        moved = [
            np.moveaxis(second, *x) for x in ((1, -1), (-1, 1), (0, -1), (-1, 0)) if second.ndim > 2
        ]
        pairs = [(first, each) for each in (second, *moved) if each.shape == first.shape]
    else:
        pairs = [(first, each) for each in _transposes(second)]
        pairs += [(each, second) for each in _transposes(first)[1:]]
    places = np.random.default_rng(0).integers(first.size, size=64)
    best = min(pairs, key=lambda pair: error(*(each.flat[places] for each in pair)))
    return error(*(each.reshape(-1) for each in best))


def _transposes(array: Array) -> list[Array]:
    if array.ndim > _MOST_AXES:
        return [array]
    return [array.transpose(order) for order in permutations(range(array.ndim))]
