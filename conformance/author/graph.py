"""What a Python object holds, found without running any of its code."""

import functools
import types
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.author.result import joined

SEQUENCES = (list, tuple, deque, set, frozenset)
SCALARS = frozenset({bool, int, float, complex, str, bytes, type(None)})
# A proxy would pass for the object that it points to, and doesn't hold it.
_PASSED_OVER = SCALARS | set(weakref.ProxyTypes)
# Their objects belong to the process, and other threads may be using them.
_SHARED = frozenset(
    {"_pytest", "_weakrefset", "asyncio", "concurrent", "logging", "multiprocessing", "queue"}
    | {"threading", "weakref"}
)

Parts = Iterator[tuple[str, Any]]


def slots(item: object) -> dict[str, Any]:
    """The descriptors of the slots that Python classes declare."""
    return {
        name: member
        for cls in type(item).__mro__
        if "__slots__" in vars(cls)
        for name, member in vars(cls).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def instance_dict(item: object) -> dict[str, Any]:
    with suppress(AttributeError):
        found = object.__getattribute__(item, "__dict__")
        if isinstance(found, dict):
            return found
    return {}


def attributes(item: object) -> dict[str, Any]:
    found = dict(instance_dict(item))
    for name, member in slots(item).items():
        with suppress(AttributeError):
            found[name] = member.__get__(item)
    return found


def is_closed(item: object) -> bool:
    """Whether the item's insides are no part of what holds it."""
    home = str(type(item).__module__).partition(".")[0]
    return issubclass(type(item), type | types.ModuleType) or home in _SHARED


def contents(path: str, item: Any) -> Parts:
    """The items and attributes of an object."""
    if is_closed(item):
        return
    if isinstance(item, dict):
        for key, value in list(dict.items(item)):
            if type(key) not in SCALARS:
                yield path, key
            if type(value) not in SCALARS:
                yield f"{path}[{key!r}]" if type(key) in SCALARS else path, value
    elif isinstance(item, SEQUENCES) or (isinstance(item, np.ndarray) and item.dtype == object):
        for index, value in enumerate(item.flat if isinstance(item, np.ndarray) else list(item)):
            if type(value) not in SCALARS:
                yield f"{path}[{index}]", value
    for name, value in attributes(item).items():
        yield joined(path, name), value


def captures(path: str, item: Any) -> Parts:
    """What a callable carries with it."""
    if isinstance(item, types.FunctionType):
        yield from ((path, cell) for cell in item.__closure__ or ())
        yield path, item.__defaults__
    elif isinstance(item, types.CellType):
        with suppress(ValueError):
            yield path, item.cell_contents
    elif isinstance(item, types.MethodType | types.BuiltinMethodType):
        yield path, item.__self__
    elif isinstance(item, functools.partial):
        yield from ((path, part) for part in (item.func, item.args, item.keywords))


def reach(
    path: str,
    start: object,
    parts: Callable[[str, Any], Parts],
    seen: dict[int, Any] | None = None,
) -> Parts:
    """Each object that `start` leads to, itself included, once, under its shortest path.

    Searches that share `seen` don't repeat each other's work.
    """
    seen = {} if seen is None else seen
    if id(start) in seen:
        return
    seen[id(start)] = start
    pending = deque([] if type(start) in _PASSED_OVER else [(path, start)])
    while pending:
        path, item = pending.popleft()
        yield path, item
        for part in parts(path, item):
            if type(part[1]) not in _PASSED_OVER and id(part[1]) not in seen:
                seen[id(part[1])] = part[1]
                pending.append(part)


def find(path: str, start: object, wanted: Callable[[Any], bool]) -> list[tuple[str, Any]]:
    """The wanted objects in `start`. The search doesn't go on inside them."""

    def parts(path: str, item: object) -> Parts:
        return iter(()) if wanted(item) else contents(path, item)

    return [(path, item) for path, item in reach(path, start, parts) if wanted(item)]
