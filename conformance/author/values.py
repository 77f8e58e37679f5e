"""Comparing arrays, and making other values for them."""

import zlib
from collections.abc import Sequence

import numpy as np

from conformance.protocol.tensor import Array

_TOLERANCE = 1e-5
# Larger values stand for a mask, and would make any difference beside them look small.
_MASKED = 1e4
# A prime, so that the noise doesn't repeat from one row to the next.
_NOISE_LENGTH = 4099
# A layer scale starts below this, and hides its branch as well as a zero would.
_TINY = 1e-3


def same_values(first: Array, second: Array) -> bool:
    return first.shape == second.shape and (
        np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)
    )


def fingerprint(array: Array) -> tuple[tuple[int, ...], int]:
    """Stands in for a copy, where it only matters whether the values change."""
    return array.shape, zlib.crc32(np.ascontiguousarray(array).data)


def differences(first: Array, second: Array, tolerance: float = _TOLERANCE) -> Array:
    """Where two arrays of one shape differ by more than rounding."""
    sizes = np.abs(first)
    scale = float(sizes[sizes < _MASKED].max(initial=0))
    return np.asarray(~np.isclose(first, second, tolerance, tolerance * scale, equal_nan=True))


def differ(first: Sequence[Array], second: Sequence[Array]) -> bool:
    if [each.shape for each in first] != [each.shape for each in second]:
        return True
    return any(differences(a, b).any() for a, b in zip(first, second, strict=True))


def uneven(output: Array, random: np.random.Generator) -> Array:
    """An upstream gradient. Ones would hide a backward that ignores it, and a softmax's slope."""
    weights = random.uniform(0.5, 1.5, output.shape) * random.choice([-1, 1], output.shape)
    return np.where(np.isfinite(output), weights, 0).astype(output.dtype)


def altered(array: Array, seed: int = 0, signs: bool = False) -> Array:
    """Other floating-point values, as training might leave them.

    Each moves by its own amount, since a softmax or a norm would undo a common shift. A variance
    stays positive and a probability below 1, unless `signs` are drawn anew too.
    """
    random = np.random.default_rng(seed)
    result = np.array(array, order="C")
    flat = result.reshape(-1)
    if flat.min(initial=0) > -_TINY and flat.max(initial=0) < _TINY:
        flat[...] = 0
    sizes = random.uniform(0.6, 0.9, min(flat.size, _NOISE_LENGTH))
    flips = random.choice([-1, 1], sizes.size)
    factors = (sizes * flips if signs else sizes).astype(flat.dtype)
    # A matrix of one sign would swamp its input, as no trained one does.
    for_zeros = ((sizes - 0.55) / 4 * (flips if signs or array.ndim > 1 else 1)).astype(flat.dtype)
    for start in range(0, flat.size, _NOISE_LENGTH):
        part = flat[start : start + _NOISE_LENGTH]
        part[...] = np.where(part == 0, for_zeros[: part.size], part * factors[: part.size])
    return result
