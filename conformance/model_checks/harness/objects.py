"""What a Python object holds, found without running any of its code."""

import enum
import functools
import types
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.model_checks.wording import joined

SEQUENCES = (list, tuple, deque, set, frozenset)
SCALARS = frozenset({bool, int, float, complex, str, bytes, type(None)})
# Their objects belong to the process, and other threads may be using them.
_SHARED = frozenset(
    {"_pytest", "_weakrefset", "asyncio", "concurrent", "logging", "multiprocessing", "queue"}
    | {"threading", "unittest", "weakref"}
)
_LEDGERS = ("_parameters", "_modules", "_buffers")

Parts = Iterator[tuple[str, Any]]


@functools.lru_cache(256)
def _slots(kind: Any) -> dict[str, Any]:
    """The descriptors of the slots that Python classes declare."""
    return {
        name: member
        for cls in kind.__mro__
        if "__slots__" in vars(cls)
        for name, member in vars(cls).items()
        if isinstance(member, types.MemberDescriptorType)
    }


def slots(item: Any) -> dict[str, Any]:
    kind: Any = type(item)
    return _slots(kind)


def has_hidden_fields(kind: type) -> bool:
    """Whether compiled code keeps more in an instance than attributes and weak references."""
    pointers = 2 * tuple.__itemsize__
    return any(
        "__slots__" not in vars(cls) and cls.__basicsize__ > cls.__base__.__basicsize__ + pointers
        for cls in kind.__mro__
        if cls.__base__
    )


def instance_dict(item: object) -> dict[str, Any]:
    try:
        found = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


def attributes(item: object) -> dict[str, Any]:
    found = dict(instance_dict(item))
    for name, member in slots(item).items():
        with suppress(AttributeError):
            found[name] = member.__get__(item)
    return found


def holdings(layer: object) -> list[tuple[str, Any]]:
    """A layer's attributes, with those in its ledgers under their own names."""
    found = attributes(layer)
    ledgers = [found.pop(name) for name in _LEDGERS if isinstance(found.get(name), dict)]
    ledgers += [layer] * issubclass(type(layer), dict)  # A layer of MLX's is its own ledger.
    return [*found.items(), *(pair for ledger in ledgers for pair in dict.items(ledger))]


def buffers(layer: object) -> list[Any]:
    return [each for each in attributes(layer).get("_buffers", {}).values() if each is not None]


def same_listing(first: list[tuple[str, Any]], second: list[tuple[str, Any]]) -> bool:
    return [(name, id(item)) for name, item in first] == [(name, id(item)) for name, item in second]


def is_closed(item: object) -> bool:
    """Whether the item's insides are no part of what holds it."""
    home = str(type(item).__module__).partition(".")[0]
    return issubclass(type(item), type | types.ModuleType | enum.Enum) or home in _SHARED


def items(sequence: Any) -> list[Any]:
    """Through the built-in class, whatever a subclass makes of iteration."""
    base: Any = next(each for each in SEQUENCES if issubclass(type(sequence), each))
    return list(base.__iter__(sequence))


def contents(path: str, item: Any) -> Parts:
    """The items and attributes of an object."""
    if is_closed(item):
        return
    if issubclass(type(item), dict):
        for key, value in list(dict.items(item)):
            if type(key) not in SCALARS:
                yield path, key
            if type(value) not in SCALARS:
                yield f"{path}[{key!r}]" if type(key) in SCALARS else path, value
    elif issubclass(type(item), SEQUENCES) or (type(item) is np.ndarray and item.dtype == object):
        for index, value in enumerate(item.flat if isinstance(item, np.ndarray) else items(item)):
            if type(value) not in SCALARS:
                yield f"{path}[{index}]", value
    for name, value in attributes(item).items():
        yield joined(path, name), value


def captures(path: str, item: Any) -> Parts:
    """What a callable carries with it."""
    if is_closed(item):
        return
    # Not isinstance, which asks the item: a compiled function of MLX's lies, or crashes.
    if (kind := type(item)) is types.FunctionType:
        yield from ((path, cell) for cell in item.__closure__ or ())
        yield from ((path, part) for part in (item.__defaults__, item.__kwdefaults__))
    elif kind is types.CellType:
        with suppress(ValueError):
            yield path, item.cell_contents
    elif issubclass(kind, types.MethodType | types.BuiltinMethodType):
        yield path, item.__self__
    elif issubclass(kind, functools.partial):
        yield from ((path, part) for part in (item.func, item.args, item.keywords))


def referent(item: Any) -> Any:
    """What a weak reference or a proxy points to, or None."""
    if type(item) in weakref.ProxyTypes:
        with suppress(ReferenceError, AttributeError):
            return item.__repr__.__self__
    return item() if type(item) is weakref.ref else None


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
    pending = deque([] if type(start) in SCALARS else [(path, start)])
    while pending:
        path, item = pending.popleft()
        yield path, item
        for part in parts(path, item):
            if type(part[1]) not in SCALARS and id(part[1]) not in seen:
                seen[id(part[1])] = part[1]
                pending.append(part)


def find(path: str, start: object, wanted: Callable[[Any], bool]) -> list[tuple[str, Any]]:
    """The wanted objects in `start`. The search doesn't go on inside them."""

    def parts(path: str, item: object) -> Parts:
        return iter(()) if wanted(item) else contents(path, item)

    return [(path, item) for path, item in reach(path, start, parts) if wanted(item)]
