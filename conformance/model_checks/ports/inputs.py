"""The inputs on which two sides are compared: the example at other scales and sizes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from conformance.model_checks.harness.example import converted
from conformance.model_checks.ports.record import Side, Trial, arrays_in

_SCALES = {"the example divided by 64": 1 / 64, "the example times 8": 8.0}
_SHORTER = "the example with one position less"


def other_trials(side: Side, example: Any) -> Iterator[Trial]:
    """Those that the model takes. Only the first array is scaled, since others may be masks."""
    if (main := next(arrays_in(example), None)) is None:
        return
    for name, scale in _SCALES.items() if main.dtype.kind == "f" else ():
        scaled = converted(example, lambda x, scale=scale: x * scale if x is main else x)  # type: ignore[misc]
        if trial := side.trial(name, scaled):
            yield trial
    # Both sides of an image, or else any one axis but the first.
    sides = [set(sorted(main.shape[1:])[-2:])] * (main.ndim > 3)
    for sizes in (*sides, *({size} for size in main.shape[1:] or main.shape)):
        if min(sizes) > 2 and (trial := side.trial(_SHORTER, _shorter(example, sizes))):
            yield trial
            return


def _shorter(example: Any, sizes: set[int]) -> Any:
    def cut(item: Any) -> Any:
        if not isinstance(item, np.ndarray) or not item.ndim:
            return item
        is_cut = [n in sizes and (axis > 0 or item.ndim == 1) for axis, n in enumerate(item.shape)]
        return item[tuple(slice(-1 if each else None) for each in is_cut)].copy()

    return converted(example, cut)
