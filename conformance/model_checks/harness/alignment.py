"""Which elements of an output belong to which positions of a sequence."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from conformance.protocol.tensor import Array

_CACHE = re.compile("cache|past_key_values")
_NOTHING: Array = np.empty(0, np.float32)


def aligned(
    whole: Array,
    other: Array,
    short: tuple[int, ...],
    places: Array,
    length: int,
    is_past: bool = False,
) -> tuple[Array, Array]:
    """The elements of two outputs that belong to these places of a sequence. Empty if in doubt.

    `short` is the shape for the places alone, and `other` has either that or the whole shape.
    If `is_past`, all is left out that may rightly have seen a later position.
    """
    if not 0 < whole.ndim == other.ndim == len(short) or whole.dtype.kind != "f":
        return _NOTHING, _NOTHING
    count, is_prefix = len(places), places[-1] == len(places) - 1
    extra = [n - length for n, m in zip(whole.shape, short, strict=True) if n - m == length - count]

    def indices(offset: int) -> Iterator[Array]:
        for axis, (n, m) in enumerate(zip(whole.shape, short, strict=True)):
            if n == length and m in (count, length):
                yield places if m == count or is_prefix else places[:0]
            elif n == m or not is_prefix:
                yield np.arange(n if n == m else 0)
            elif n - m == length - count and n > length and is_past:
                yield places
            elif n - m == length - count and n > length:  # It adds tokens, before or after.
                start = min(count + offset, m)
                yield np.delete(np.arange(n), slice(start, start + n - m))
            elif offset and axis and n % length == 0 and m * length == n * count:
                yield (np.arange(0, n, length)[:, None] + places).reshape(-1)  # Streams in a row.
            else:  # It resamples. A long first axis may be the samples' positions in one row.
                is_resampled = m < n and (n < length or (axis and n % length == 0))
                yield np.arange(max(m - is_past, 0) if is_resampled else 0)

    def pair(offset: int) -> tuple[Array, Array]:
        taken = list(indices(offset))
        sizes = zip(taken, whole.shape, other.shape, strict=True)
        theirs = [x if n == m else np.arange(min(len(x), m)) for x, n, m in sizes]
        return whole[np.ix_(*taken)], other[np.ix_(*theirs)]

    pairs = (pair(offset) for offset in range(max([1, *extra * (not is_past)]) + 1))
    fitting = (each for each in pairs if each[0].shape == each[1].shape)
    return min(fitting, key=_distance, default=(_NOTHING, _NOTHING))


def _distance(pair: tuple[Array, Array]) -> float:
    return float(np.nan_to_num(np.abs(pair[0] - pair[1])).max(initial=0))


def without_caches(paths: Sequence[str], outputs: Sequence[Array]) -> list[Array]:
    """A cache is no result: it holds the last few positions, whatever they are."""
    pairs = zip(paths, outputs, strict=True)
    return [_NOTHING if _CACHE.search(path) else x for path, x in pairs]
