"""Saves all that an object leads to, and puts it back in place.

The checks run on the user's own object and not on a copy: a copy's closures and hooks would still
point to the original, and many models cannot be copied at all.
"""

import random
import sys
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.author import graph
from conformance.author.framework import Framework, Saved
from conformance.author.result import joined

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_ABSENT = object()


class Snapshot:
    def __init__(self, framework: Framework, root: object, classes: tuple[type, ...] = ()) -> None:
        """Save `root`, the attributes of `classes`, and the random generators."""
        self._framework = framework
        self._classes = classes
        self._saved: list[tuple[str, Saved]] = []
        self._generators = [*framework.random_state(), *map(_save_generator, (random, np.random))]
        self._own_generators: list[Saved] = []
        self.ids: set[int] = set()
        homes = {name for name in sys.modules if name.partition(".")[0] == framework.home}
        for path, item in graph.reach("", root, self._parts):
            self.ids.add(id(item))
            homes.add((item if isinstance(item, type) else type(item)).__module__)
            self._saved += [(path, saved) for saved in self._save(item)]
        self._generators += self._own_generators + [
            _save_generator(item)
            for home in homes
            for item in list(getattr(sys.modules.get(home), "__dict__", {}).values())
            if _is_generator(item)
        ]

    def changes(self) -> list[str]:
        """The paths that are no longer as they were saved."""
        found = (joined(path, name) for path, saved in self._saved for name in saved.changes())
        return list(dict.fromkeys(found))

    def restore(self) -> None:
        for _, saved in self._saved:
            if saved.changes():
                saved.restore()
        self.restore_random_state()

    def drew_random_numbers(self, own: bool = False) -> bool:
        """From any generator, or from one that the object holds as its `own`."""
        return any(saved.changes() for saved in (self._own_generators if own else self._generators))

    def restore_random_state(self) -> None:
        for saved in self._generators:
            saved.restore()

    def _parts(self, path: str, item: Any) -> graph.Parts:
        yield from graph.contents(path, item)
        yield from graph.captures(path, item)
        yield from ((path, part) for part in self._framework.attachments(item))
        if isinstance(item, np.ndarray):
            yield path, item.base
        if not path:
            yield from (("", cls) for cls in self._classes)
        if any(item is cls for cls in self._classes):
            # What a method closes over is like a global: no part of the object.
            named = _class_attributes(item).items()
            yield from (each for each in named if not isinstance(each[1], types.FunctionType))

    def _save(self, item: Any) -> Iterator[Saved]:
        if any(item is cls for cls in self._classes):
            yield _save_named(lambda: _class_attributes(item), item, setattr, delattr)
        if graph.is_closed(item):
            return
        if _is_generator(item) or self._framework.is_generator(item):
            saved = list(self._framework.save(item)) or [_save_generator(item)]
            self._own_generators += saved
            yield from saved
            return
        yield from self._framework.save(item)
        if isinstance(item, np.ndarray):
            if item.flags.writeable and not isinstance(item, np.memmap):
                yield _save_array(item)
        elif isinstance(item, dict | list | set | deque | bytearray):
            yield _save_container(item)
        elif isinstance(item, types.CellType):
            yield _save_named(lambda: _cell(item), item, setattr, delattr)
        yield _save_named(lambda: graph.attributes(item), item, _set_attribute, _delete_attribute)


def _same(first: object, second: object) -> bool:
    if first is second:
        return True
    return type(first) in graph.SCALARS and type(first) is type(second) and first == second


def _save_named(
    read: Callable[[], dict[str, Any]],
    item: object,
    write: Callable[[Any, str, Any], None],
    delete: Callable[[Any, str], None],
) -> Saved:
    before = read()

    def changes() -> list[str]:
        now = read()
        return [n for n in before | now if not _same(before.get(n, _ABSENT), now.get(n, _ABSENT))]

    def restore() -> None:
        for name in changes():
            if name in before:
                write(item, name, before[name])
            else:
                delete(item, name)

    return Saved(changes, restore)


def _set_attribute(item: object, name: str, value: object) -> None:
    if member := graph.slots(item).get(name):
        member.__set__(item, value)
    else:
        graph.instance_dict(item)[name] = value


def _delete_attribute(item: object, name: str) -> None:
    if member := graph.slots(item).get(name):
        member.__delete__(item)
    else:
        del graph.instance_dict(item)[name]


def _class_attributes(cls: type) -> dict[str, Any]:
    return {name: value for name, value in vars(cls).items() if not name.startswith("__")}


def _cell(cell: types.CellType) -> dict[str, Any]:
    with suppress(ValueError):
        return {"cell_contents": cell.cell_contents}
    return {}


def _save_container(item: Any) -> Saved:
    # Through the built-in class, since a subclass may refuse or redirect writes.
    kinds = (OrderedDict, dict, list, set, deque, bytearray)
    base: Any = next(kind for kind in kinds if isinstance(item, kind))

    def read() -> list[Any]:
        if isinstance(item, dict):
            return [part for pair in base.items(item) for part in pair]
        return list(base.__iter__(item))

    before = read()

    def changes() -> list[str]:
        now = read()
        return [] if len(now) == len(before) and all(map(_same, now, before)) else [""]

    def restore() -> None:
        base.clear(item)
        if isinstance(item, dict):
            for key, value in zip(before[::2], before[1::2], strict=True):
                base.__setitem__(item, key, value)
        else:
            (base.update if base is set else base.extend)(item, before)

    return Saved(changes, restore)


def _save_array(array: Any) -> Saved:
    before = array.copy()

    def changes() -> list[str]:
        return [] if array.flags.writeable and array.tobytes() == before.tobytes() else [""]

    def restore() -> None:
        array.flags.writeable = True
        array[...] = before

    return Saved(changes, restore)


def _is_generator(item: object) -> bool:
    return issubclass(type(item), _GENERATORS) and not isinstance(item, random.SystemRandom)


def _save_generator(source: Any) -> Saved:
    """Save a generator, or one of the two modules that act as one."""
    read: Callable[[], object]
    write: Callable[[Any], None]
    if isinstance(source, np.random.Generator):
        bits = source.bit_generator
        read, write = lambda: bits.state, lambda state: setattr(bits, "state", state)
    elif hasattr(source, "getstate"):
        read, write = source.getstate, source.setstate
    else:
        read, write = lambda: source.get_state(legacy=False), source.set_state
    before = read()
    return Saved(lambda: [] if repr(read()) == repr(before) else [""], lambda: write(before))
