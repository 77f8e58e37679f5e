import json
from typing import Any

from ._animals import Cat

_LAZY = {"dumps": json}


def adopt(cat: Cat) -> Any: ...


def __getattr__(name):
    if name in _LAZY:
        return getattr(_LAZY[name], name)
    raise AttributeError(name)
