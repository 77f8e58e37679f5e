"""What the confirmations have in common."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tools.sweep.case import Case
from tools.sweep.native import is_float

TOLERANCE = 1e-4  # Of an output's largest value: about a thousand roundings.


def apart(pairs: Iterable[tuple[Any, Any]]) -> bool:
    for first, second in pairs:
        if first.shape != second.shape:
            return True
        if is_float(first):
            allowed = TOLERANCE * np.abs(first[np.isfinite(first)]).max(initial=0) + 1e-9
            if not np.allclose(first, second, 0, allowed, equal_nan=True):
                return True
    return False


def differ(first: list[Any], second: list[Any]) -> bool:
    return len(first) != len(second) or apart(zip(first, second, strict=True))


def new(native: Any, case: Case) -> Any:
    """The same model each time, as after some training, when no weight is zero any more."""
    native.seed(0)
    model, draw = case.make(), np.random.default_rng(0).normal
    values = {name: each for name, each in native.parameters(model).items() if is_float(each)}
    moved = {name: (x + draw(0, 0.02, x.shape)).astype(x.dtype) for name, x in values.items()}
    return native.loaded(model, moved)


def raises(action: Any, *arguments: Any) -> bool:
    try:
        action(*arguments)
    except Exception:
        return True
    return False


def is_below(name: str, path: str) -> bool:
    return not path or f"{name}.".startswith(f"{path}.")
