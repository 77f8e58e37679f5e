"""A tensor as JSON, exact to the bit."""

import math
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]


class Tensor(msgspec.Struct, frozen=True, eq=False, omit_defaults=True):
    """Row-major elements. One that JSON has no number for is its bits, as in "0x7fc00000"."""

    shape: Shape
    data: tuple[float | str, ...]
    dtype: str = "float32"

    def __post_init__(self) -> None:
        if min(self.shape, default=0) < 0 or math.prod(self.shape) != len(self.data):
            raise ValueError(f"{len(self.data)} elements don't fill the shape {self.shape}")
        for element in self.data:
            if isinstance(element, str) and not 0 <= int(element, 16) < 2**32:
                raise ValueError(f"{element!r} is not the 32 bits of a float")

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """A float32 tensor of these values."""
        return cls.observed(np.asarray(values, dtype=np.float32))

    @classmethod
    def observed(cls, array: Array) -> Self:
        """An implementation's array, which remembers the dtype that it came in."""
        flat = array.astype(np.float32).ravel()
        data: list[Any] = flat.tolist()
        bits = flat.view(np.uint32)
        for index in np.flatnonzero(~np.isfinite(flat) | (bits == 0x8000_0000)):
            data[index] = f"0x{bits[index]:08x}"
        return cls(array.shape, tuple(data), array.dtype.name)

    def array(self) -> Array:
        """A new, writable float32 array."""
        flat = np.array([0 if isinstance(x, str) else x for x in self.data], dtype=np.float32)
        for index, element in enumerate(self.data):
            if isinstance(element, str):
                flat.view(np.uint32)[index] = int(element, 16)
        return flat.reshape(self.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tensor) and self._identity() == other._identity()

    def __ne__(self, other: object) -> bool:  # or the base class would compare identities
        return not self == other

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        with np.errstate(invalid="ignore"):
            text = " ".join(np.array2string(self.array(), separator=", ").split())
        if not self.data:
            text = f"empty{self.shape}"
        return text if self.dtype == "float32" else f"{text} as {self.dtype}"

    def _identity(self) -> tuple[Shape, str, bytes]:
        return self.shape, self.dtype, self.array().tobytes()
