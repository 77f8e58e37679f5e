"""Checks on the arguments of layers, functions and optimizers."""

import math
from numbers import Integral, Real
from typing import Any, TypeAlias

from reference.autodiff.errors import InvalidArgumentError

Pair: TypeAlias = int | tuple[int, int]


def whole(value: Any, name: str, least: int = 0) -> int:
    """Refuse anything but an integer of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise InvalidArgumentError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)


def pair(value: Any, name: str, least: int = 1) -> tuple[int, int]:
    """Give a height and a width, from one integer or two."""
    sizes = value if isinstance(value, tuple | list) else (value, value)
    if len(sizes) != 2:
        raise InvalidArgumentError(f"{name} must be one integer or two, not {value!r}")
    return whole(sizes[0], name, least), whole(sizes[1], name, least)


def number(value: Any, name: str, most: float = math.inf) -> float:
    """Refuse anything but a finite number from 0 to `most`."""
    if not isinstance(value, Real) or not math.isfinite(value) or not 0 <= float(value) <= most:
        bounds = "of at least 0" if most == math.inf else f"from 0 to {most:g}"
        raise InvalidArgumentError(f"{name} must be a finite number {bounds}, not {value!r}")
    return float(value)


def choice(value: Any, name: str, *supported: object) -> None:
    """Refuse a value that this library doesn't support, rather than ignore it."""
    if value not in supported:
        options = " or ".join(map(repr, supported))
        raise InvalidArgumentError(f"{name}={value!r} is not supported; use {options}")
