"""Follows a forward from layer to layer, to name the one where a fault starts.

Python's profiling hook sees every call in any framework, and adds nothing to the model.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from conformance.author import graph
from conformance.author.framework import Event, Framework
from conformance.author.values import differ, same_values

Profiler = Callable[[FrameType, str, Any], None]


@contextmanager
def profiling(profiler: Profiler) -> Iterator[bool]:
    """Gives False, and sees nothing, if another profiler has the hook."""
    if sys.getprofile() is not None:
        yield False
        return
    sys.setprofile(profiler)
    try:
        yield True
    finally:
        sys.setprofile(None)


def code_of(function: Any) -> CodeType | None:
    return getattr(inspect.unwrap(function), "__code__", None)


def arguments_of(frame: FrameType) -> list[Any]:
    """The values of a function's named parameters, then the items of its *args."""
    names, rest, _, values = inspect.getargvalues(frame)
    more = values.get(rest) if rest else None
    return [*map(values.get, names), *(more if isinstance(more, tuple) else ())]


@dataclass
class Tracer:
    """A profiler that notes each entry to, and return from, the forward of a known module."""

    framework: Framework
    modules: Mapping[str, Any]
    events: list[Event]

    def __post_init__(self) -> None:
        forward = self.framework.adapter.native_name("forward")
        self._paths = {id(module): path for path, module in self.modules.items()}
        self._codes = {code_of(getattr(type(each), forward)) for each in self.modules.values()}
        self._open: list[tuple[FrameType, str, Event]] = []

    def __call__(self, frame: FrameType, kind: str, returned: Any) -> None:
        if kind == "call" and frame.f_code in self._codes and not self.framework.hides_values():
            module, *arguments = arguments_of(frame)
            if id(module) in self._paths:
                caller = self._open[-1][1] if self._open else ""
                self._open.append((frame, self._paths[id(module)], self._note(caller, arguments)))
        elif kind == "return" and self._open and self._open[-1][0] is frame:
            _, path, entry = self._open.pop()
            entry.end = len(self.events)
            self._note(path, returned)

    def _note(self, path: str, held: object) -> Event:
        framework = self.framework
        found = [item for _, item in graph.find("", held, framework.ends_search)]
        values = list(filter(framework.is_value, found))
        event = Event(path, values, [framework.array(each) for each in values])
        for value in values:
            framework.keep_gradient(value)
        self.events.append(event)
        first = self.events[0]
        event.input_intact = all(map(same_values, map(framework.view, first.values), first.arrays))
        return event


def origin(events: Sequence[Event], is_faulty: Callable[[int], bool]) -> str:
    """The layer whose code leads to the first faulty event, of those that reach an output."""
    index = 0
    while index < len(events):
        end = events[index].end
        if end is not None and not is_faulty(end):
            index = end
        elif is_faulty(index):
            return events[index].path
        index += 1
    return ""


def parting(first: Sequence[Event], second: Sequence[Event]) -> str:
    """The layer where two forwards begin to differ."""

    def differs(index: int) -> bool:
        if index >= len(second):
            return True
        one, other = first[index], second[index]
        is_same_step = (one.path, one.end is None) == (other.path, other.end is None)
        return not is_same_step or differ(one.arrays, other.arrays)

    return origin(first, differs)
