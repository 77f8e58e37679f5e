"""Writes to a tensor, to show who else shares its memory."""

from typing import Any

import numpy as np

from conformance.adapters.interface import Adapter

JUNK = -777.0


def scribble(adapter: Adapter, tensor: Any) -> None:
    adapter.overwrite(tensor, np.full(adapter.to_numpy(tensor).shape, JUNK, dtype=np.float32))
