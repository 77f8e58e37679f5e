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


def scale_of(array: Array) -> float:
    sizes = np.abs(array if array.dtype == np.float32 else array.astype(np.float64, copy=False))
    return float(sizes.max(initial=0, where=sizes < _MASKED))


def differences(first: Array, second: Array, floor: float = 0) -> Array:
    """Where two arrays of one shape differ by more than a little rounding, and than `floor`."""
    if first.dtype.kind not in "biuf":
        return np.asarray(first != second)
    least = max(floor, _TOLERANCE * scale_of(first))
    return np.asarray(~np.isclose(first, second, _TOLERANCE, least, equal_nan=True))


def differ(first: Sequence[Array], second: Sequence[Array]) -> bool:
    if [each.shape for each in first] != [each.shape for each in second]:
        return True
    return any(differences(a, b).any() for a, b in zip(first, second, strict=True))


def uneven(output: Array, random: np.random.Generator) -> Array:
    """An upstream gradient. Ones would hide a backward that ignores it, and a softmax's slope."""
    weights = random.uniform(0.5, 1.5, output.shape) * random.choice([-1, 1], output.shape)
    return np.where(np.isfinite(output), weights, 0).astype(output.dtype)


def altered(array: Array, seed: int = 0, signs: bool = False) -> Array:
    """Other weights, as training might leave them. It may write to the array.

    Each moves by its own amount, since a softmax or a norm would undo a common shift. A variance
    stays positive and a probability below 1, unless `signs` are drawn anew too.
    """
    random = np.random.default_rng(seed)
    if array.min(initial=0) > -_TINY and array.max(initial=0) < _TINY:
        array = np.zeros_like(array)
    sizes = random.uniform(0.6, 0.9, min(array.size, _NOISE_LENGTH))
    flips = random.choice([-1, 1], sizes.size)
    # A matrix of one sign would swamp its input, as no trained one does.
    for_zeros = (sizes - 0.55) / 4 * (flips if signs or array.ndim > 1 else 1)
    return _scaled(array, sizes * flips if signs else sizes, for_zeros)


def shrunk(array: Array) -> Array:
    """Other data that are as valid: each element is nearer to zero, and keeps its sign."""
    sizes = np.random.default_rng(0).uniform(0.6, 0.9, min(array.size, _NOISE_LENGTH))
    return _scaled(np.array(array), sizes, sizes * 0)


def rounded_otherwise(array: Array, size: float, seed: int) -> Array:
    """Each element is off by that fraction, up or down. It may write to the array."""
    signs = np.random.default_rng(seed).choice([-1, 1], min(array.size, _NOISE_LENGTH))
    return _scaled(array, 1 + size * signs, signs * 0)


def _scaled(array: Array, factors: Array, for_zeros: Array) -> Array:
    """In pieces, so that a large matrix needs no second one beside it."""
    flat = array.reshape(-1)
    factors, for_zeros = factors.astype(flat.dtype), for_zeros.astype(flat.dtype)
    for start in range(0, flat.size, _NOISE_LENGTH):
        part = flat[start : start + _NOISE_LENGTH]
        part[...] = np.where(part == 0, for_zeros[: part.size], part * factors[: part.size])
    return flat.reshape(array.shape)


def is_filled(array: Array) -> bool:
    """With zeros or with ones, as a bias or a scale starts."""
    return array.size > 1 and array.flat[0] in (0, 1) and bool((array == array.flat[0]).all())


def looks_like_weight(array: Array) -> bool:
    """Filled, or drawn at random. A table or a mask has values that repeat, or follow a curve."""
    flat = array.reshape(-1)[:_NOISE_LENGTH].astype(np.float64)
    if is_filled(array) or flat.size < 4 or not np.isfinite(flat).all():
        return is_filled(array)
    are_round = (np.round(flat, 4).astype(array.dtype) == flat).mean() > 0.5
    if are_round or np.unique(flat).size < 0.9 * flat.size or len({*np.sign(np.diff(flat))}) == 1:
        return False
    return bool(abs(np.corrcoef(flat[1:], flat[:-1])[0, 1]) < 0.1 + 3 / np.sqrt(flat.size))
