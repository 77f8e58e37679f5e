"""A tensor as data, exact to the bit."""

import math
from typing import Any, Literal, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]
Layout = Literal["rows", "columns", "strided", "reversed", "slice", "read-only"]
"""A slice is cut from the same memory as others. A read-only one is a view of a writable one."""


class Wire(msgspec.Struct, frozen=True, omit_defaults=True):
    """Row-major elements, in `data` or in `packed`.

    In `data`, one that JSON has no number for is its bits, as in "0x7fc00000". `packed` is base64
    of little-endian float32.
    """

    shape: Shape
    data: list[float | str] | None = None
    packed: bytes | None = None
    dtype: str = "float32"
    layout: Layout = "rows"


class Tensor:
    """Immutable. Two are equal if their shapes, dtypes and bits are, whatever their layouts."""

    __slots__ = ("_bits", "dtype", "layout", "shape")

    def __init__(self, values: Array, dtype: str = "float32", layout: Layout = "rows") -> None:
        self.shape: Shape = values.shape
        self.dtype = dtype
        self.layout = layout
        self._bits = values.astype(_carrier(dtype), copy=False).tobytes()

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """A float32 tensor of these values."""
        return cls(np.asarray(values))

    @classmethod
    def observed(cls, array: Array) -> Self:
        """An implementation's array, which remembers the dtype that it came in."""
        return cls(array, "float32" if array.dtype == np.float32 else array.dtype.name)

    @classmethod
    def from_wire(cls, wire: Wire) -> Self:
        if wire.packed is not None:
            flat = np.frombuffer(wire.packed, "<f4")
        elif wire.data is not None:
            with np.errstate(over="ignore"):
                flat = np.array([*map(_number, wire.data)], _carrier(wire.dtype))
        else:
            raise ValueError("a tensor needs `data` or `packed`")
        if min(wire.shape, default=0) < 0 or math.prod(wire.shape) != flat.size:
            raise ValueError(f"{flat.size} elements don't fill the shape {wire.shape}")
        return cls(flat.reshape(wire.shape), wire.dtype, wire.layout)

    def to_wire(self, packed: bool) -> Wire:
        if packed and self.dtype == "float32":
            return Wire(self.shape, packed=self._bits, layout=self.layout)
        flat = self._view().ravel()
        data: list[Any] = flat.tolist()
        for index in np.flatnonzero(~np.isfinite(flat) | ((flat == 0) & np.signbit(flat))):
            data[index] = f"0x{np.float32(flat[index]).view(np.uint32):08x}"
        return Wire(self.shape, data, dtype=self.dtype, layout=self.layout)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def array(self) -> Array:
        """A new, writable array: of float32, or of float64 where the dtype is another."""
        return self._view().copy()

    def laid_out(self, layout: Layout) -> "Tensor":
        return Tensor(self._view(), self.dtype, layout)

    def reshaped(self, shape: Shape) -> "Tensor":
        return Tensor(self._view().reshape(shape), self.dtype, self.layout)

    def _view(self) -> Array:
        return np.frombuffer(self._bits, _carrier(self.dtype)).reshape(self.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tensor) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        with np.errstate(invalid="ignore"):
            shown = np.array2string(self._view(), separator=", ", threshold=24, edgeitems=2)
        text = " ".join(shown.split()) if self.size else "empty"
        text += "" if 0 < self.size <= 24 else f" of shape {self.shape}"
        return text if self.dtype == "float32" else f"{text} as {self.dtype}"

    def _identity(self) -> tuple[Shape, str, bytes]:
        return self.shape, self.dtype, self._bits


def _carrier(dtype: str) -> str:
    return "<f4" if dtype == "float32" else "<f8"


def _number(element: float | str) -> float | np.float32:
    if not isinstance(element, str):
        return element
    if not 0 <= int(element, 16) < 2**32:
        raise ValueError(f"{element!r} is not the 32 bits of a float")
    return np.uint32(int(element, 16)).view(np.float32)
