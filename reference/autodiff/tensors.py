"""Tensors are plain NumPy arrays. This file converts to them and protects them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reference.autodiff.errors import InvalidArgumentError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

FLOAT32 = np.dtype(np.float32)


def real_array(value: object, what: str) -> Array:
    """Give `value` as an array of its own dtype, or refuse it if it isn't real numbers."""
    if isinstance(value, np.ma.MaskedArray):
        raise InvalidArgumentError(f"{what} is a masked array; pass its .filled(...)")
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"{what} is not an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InvalidArgumentError(
            f"{what} must hold real numbers, but is a {type(value).__name__} of dtype {array.dtype}"
        )
    return array


def to_tensor(value: object, what: str) -> Array:
    """Copy `value` into a float32 array that nothing else holds."""
    if type(value) is np.ndarray and value.dtype is FLOAT32:
        return value.copy()
    return real_array(value, what).astype(FLOAT32, order="C")


def to_buffer(value: object, what: str) -> Array:
    """Copy like `to_tensor`, but let integers and booleans keep their dtype."""
    if type(value) is np.ndarray and value.dtype is FLOAT32:
        return value.copy()
    array = real_array(value, what)
    return array.astype(FLOAT32 if array.dtype.kind == "f" else array.dtype, order="C")


def to_dtype_of(model: Array, value: object, what: str) -> Array:
    """Copy `value` to take the place of `model`: as float32, or exactly as its integers."""
    if model.dtype.kind == "f":
        return to_tensor(value, what)
    array = real_array(value, what)
    with np.errstate(invalid="ignore"):
        converted = array.astype(model.dtype, order="C")
    if not np.array_equal(converted, array):
        raise InvalidArgumentError(f"{what} holds values that {model.dtype} cannot represent")
    return converted


def sealed(array: Array) -> Array:
    """Make `array` read-only, and give it back."""
    array.setflags(False)  # type: ignore[call-arg]  # By keyword it takes twice as long.
    return array


def same_bits(first: Array, second: Array) -> bool:
    """Compare exactly: NaN equals itself, and -0 differs from 0."""
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    bits = f"u{first.itemsize}"
    return np.array_equal(first.view(bits), second.view(bits))
