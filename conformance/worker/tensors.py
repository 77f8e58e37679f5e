"""Makes the implementation's tensors, and writes to them to show who shares their memory."""

from contextlib import suppress
from typing import Any

import numpy as np

from conformance.adapters.errors import Impossible
from conformance.adapters.interface import Adapter
from conformance.protocol.tensor import Array, Layout, Tensor

JUNK = -777.0


def native(adapter: Adapter, tensor: Tensor) -> Any:
    """In the tensor's layout if the implementation has that, and otherwise by rows."""
    array = tensor.array()
    if tensor.dtype != "float32":
        with suppress(Exception):
            made = adapter.from_numpy(array.astype(tensor.dtype))
            if adapter.to_numpy(made).dtype == tensor.dtype:
                return made
        raise Impossible(f"{adapter.name} makes no tensor of {tensor.dtype}")
    if tensor.layout != "rows" and array.ndim:
        with suppress(Exception):
            return adapter.from_numpy(_laid_out(array, tensor.layout))
    return adapter.from_numpy(array)


def _laid_out(array: Array, layout: Layout) -> Array:
    if layout == "columns":
        return array.copy(order="F")
    if layout == "reversed":
        return np.flip(np.flip(array).copy())
    wide = np.full((*array.shape[:-1], 2 * array.shape[-1] + 1), JUNK, array.dtype)
    wide[..., 1::2] = array
    return wide[..., 1::2]


def scribble(adapter: Adapter, tensor: Any) -> None:
    adapter.overwrite(tensor, np.full(adapter.to_numpy(tensor).shape, JUNK, dtype=np.float32))
