import contextlib
import functools
import os
import re
import sys
import time
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._animals import Cat

Array = NDArray[np.float32]
_Mode = Literal["w", "r"]
_UNSET = object()

DAY = 24 * 60 * 60
VOWELS = frozenset("aeiou")
LIMITS = {"low": -float("inf"), "high": (1e3,)}
PATTERN = re.compile(r"\d+")
MOOSE = "\U0001face"
STARTED = time.time()
HERE = Path(__file__).parent
IS_NEW = sys.version_info >= (3, 12)
LABEL = f"{os.getpid()}-{'x'}"
SQUARES = [number**2 for number in range(200)]


class _Connection:
    def close(self) -> None: ...


def connect(mode: _Mode | None = "r", *, out=sys.stdout, key=_UNSET) -> _Connection:
    return _Connection()


def scale(values: ArrayLike, dtype=np.float32, kind=Cat, how=lambda x: x) -> Array:
    return np.asarray(values, dtype)


@functools.cache
def cached(path: Path): ...


@contextlib.asynccontextmanager
async def opened(*paths: str, **options: int):
    yield
