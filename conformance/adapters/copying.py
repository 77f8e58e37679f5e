"""Lets a module be copied or pickled, although the suite made its class and put a probe in it."""

import copy
import pickle
from typing import Any
from weakref import WeakValueDictionary

_BY_ID: WeakValueDictionary[int, "Shared"] = WeakValueDictionary()


def copy_of(module: Any, how: str) -> Any:
    return copy.deepcopy(module) if how == "deepcopy" else pickle.loads(pickle.dumps(module))


def importable(made: type, name: str) -> type:
    """Give a class that was made at run time a place where pickle finds it."""
    made.__module__, made.__qualname__ = __name__, name
    globals()[name] = made
    return made


class Shared:
    """Its copy is itself."""

    def __reduce__(self) -> tuple[Any, ...]:
        _BY_ID[id(self)] = self
        return _recall, (id(self),)


def _recall(identity: int) -> Shared:
    return _BY_ID[identity]
