"""Windows that slide over images.

Images have the shape (N, C, H, W), but these operations work on (N, H, W, C) and give transposed
views of that. A window's pixels are then long runs of memory, and the next layer finds them so.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.autodiff.errors import ShapeError
from reference.autodiff.tensors import Array
from reference.autodiff.var import Var

Size: TypeAlias = tuple[int, int]


def channels_last(array: Array) -> Array:
    """View (N, C, H, W) as (N, H, W, C)."""
    return array.transpose(0, 2, 3, 1)


def channels_first(array: Array) -> Array:
    """View (N, H, W, C) as (N, C, H, W)."""
    return array.transpose(0, 3, 1, 2)


def images_of(input: Var, name: str) -> Array:
    """Give a Var's images, channels last."""
    if input.ndim != 4 or 0 in input.shape[1:]:
        raise ShapeError(f"{name}: the input has shape {input.shape}; it must be (N, C, H, W)")
    return channels_last(input._value)


class Window(NamedTuple):
    """A window's geometry. `before` and `after` are the padding; each field is (down, across)."""

    kernel: Size
    stride: Size
    dilation: Size
    before: Size
    after: Size

    def span(self, axis: int) -> int:
        """Give the pixels from the window's first to its last."""
        return self.dilation[axis] * (self.kernel[axis] - 1) + 1

    def padded_size(self, images: Array) -> Size:
        """Give the height and width with padding."""
        height, width = (images.shape[1 + a] + self.before[a] + self.after[a] for a in (0, 1))
        return height, width

    def output_size(self, images: Array, name: str) -> Size:
        """Count the window's positions, and refuse images in which it has none."""
        padded = self.padded_size(images)
        height, width = ((padded[a] - self.span(a)) // self.stride[a] + 1 for a in (0, 1))
        if height < 1 or width < 1:
            raise ShapeError(
                f"{name}: the padded input, {padded}, is smaller than the kernel, "
                f"{(self.span(0), self.span(1))}"
            )
        return height, width

    def canvas(self, images: Array, fill: float) -> Array:
        """Make an array of `fill` with the shape of the padded images."""
        shape = (len(images), *self.padded_size(images), images.shape[3])
        return np.full(shape, fill, images.dtype)

    def inside(self, padded: Array) -> Array:
        """View padded images without their padding."""
        rows, columns = (slice(self.before[a], padded.shape[1 + a] - self.after[a]) for a in (0, 1))
        return padded[:, rows, columns]

    def pad(self, images: Array, fill: float) -> Array:
        """Copy images into a border of `fill`."""
        padded = self.canvas(images, fill)
        self.inside(padded)[...] = images
        return padded

    def patches(self, padded: Array) -> Array:
        """View padded images as (N, rows, columns, kernel rows, kernel columns, C)."""
        spans = (self.span(0), self.span(1))
        every = sliding_window_view(padded, spans, (1, 2), writeable=True)
        (down, across), (gap_down, gap_across) = self.stride, self.dilation
        chosen: Array = every[:, ::down, ::across, :, ::gap_down, ::gap_across]
        return chosen.transpose(0, 1, 2, 4, 5, 3)

    def taps(self, patches: Array) -> Iterator[Array]:
        """View one pixel of every patch at a time, as (N, rows, columns, C)."""
        for row, column in product(*map(range, self.kernel)):
            yield patches[:, :, :, row, column]
