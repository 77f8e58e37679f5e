"""Follows a forward from layer to layer, to name the one where a fault starts.

Python's profiling hook sees every call in any framework, and adds nothing to the model.
"""

import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import numpy as np

from conformance.model_checks.backends.base import AppliedFunction, Backend, LayerInfo
from conformance.model_checks.errors import UnsafeModel
from conformance.model_checks.harness.code import arguments_of, code_of
from conformance.model_checks.harness.values import differ
from conformance.protocol.tensor import Array


@dataclass
class TraceEvent:
    """A layer is entered with these values, or returns them."""

    path: str
    """The layer whose code ran last: the caller at an entry, and the layer itself at a return."""
    layer: str
    """The layer that is entered or left."""
    values: list[Any]
    arrays: list[Array]
    """Copies of the values as they were then."""
    end: int | None = None
    """Of an entry, the index of its return."""


@dataclass
class ForwardTrace:
    """What a forward did. The caller asks for more through the first three fields."""

    with_events: bool = False
    on_event: Callable[[TraceEvent], object] = id
    on_function: Callable[[str, AppliedFunction], object] | None = None
    events: list[TraceEvent] = field(default_factory=list)
    ran: set[str] = field(default_factory=set)
    codes: set[CodeType] = field(default_factory=set)
    choosing: set[str] = field(default_factory=set)
    """The layers that may choose what runs: by reading a tensor, or by an argument."""
    left_out: list[str] = field(default_factory=list)
    """The arguments of the outermost layer that are None."""
    dropping: list[str] = field(default_factory=list)
    """The layers in which dropout drew random numbers, if there are events."""
    detaching: list[str] = field(default_factory=list)
    """The layers that take a value out of the graph."""
    estimates: bool = False
    untrained: list[tuple[str, str]] = field(default_factory=list)
    """The layers that heed the mode and were not told to train, each after its caller."""
    strangers: list[tuple[str, Any]] = field(default_factory=list)
    """The layers that ran and are not listed, each after the path of its caller."""
    rounding: float = 0.0


class _Escape(BaseException):
    """Carries an error of the tracer's own past the model, which must not be blamed for it."""


@contextmanager
def profiler_kept() -> Iterator[None]:
    """Gives the hook back to the caller, also where an interrupt kept a tracer from letting go."""
    previous: Any = sys.getprofile()
    try:
        yield
    finally:
        sys.setprofile(previous if callable(previous) else None)
        if hasattr(previous, "enable"):  # cProfile, before Python 3.12.
            previous.enable()


class Tracer:
    """Fills a trace. It stops a forward that is about to run one of the user's `originals`.

    `own` has the ids of all that the copy was made with, listed or not.
    """

    def __init__(
        self,
        backend: Backend,
        layers: Mapping[int, LayerInfo],
        originals: Mapping[int, Any],
        own: Container[int],
        random_position: Callable[[], bytes],
        trace: ForwardTrace,
    ) -> None:
        self._backend, self._layers, self._originals = backend, layers, originals
        self._own, self._random_position, self._trace = own, random_position, trace
        kinds = {type(each.layer) for each in layers.values()}
        self._forwards = {code_of(getattr(kind, backend.traits.forward, None)) for kind in kinds}
        self._open: list[tuple[FrameType, str, TraceEvent | None]] = []
        self._dropout: tuple[FrameType, bytes] | None = None
        self._built: dict[int, Any] = {}
        self.values: list[Any] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._trace.events.clear()
        try:
            sys.setprofile(self._hook)
            yield
        except _Escape as escape:
            raise escape.args[0] from None
        finally:
            sys.setprofile(None)

    def _hook(self, frame: FrameType, kind: str, returned: Any) -> None:
        try:
            if kind == "call":
                self._enter(frame)
            elif kind == "return":
                self._leave(frame, returned)
        except Exception as error:
            raise _Escape(error) from None

    def _enter(self, frame: FrameType) -> None:
        backend, trace, code = self._backend, self._trace, frame.f_code
        caller = self._open[-1][1] if self._open else ""
        trace.codes.add(code)
        step = backend.recognize(frame)
        if step == "branch":
            trace.choosing.add(caller)
        elif step == "dropout" and trace.with_events:
            self._dropout = self._dropout or (frame, self._random_position())
        elif step == "estimate":
            trace.estimates = True
        elif step == "detach":
            trace.detaching.append(caller)
        elif isinstance(step, AppliedFunction) and trace.on_function:
            trace.on_function(caller, step)
        is_forward = code in self._forwards or code.co_name == backend.traits.forward
        is_built_in = backend.traits.is_built_in(frame.f_globals.get("__name__"))
        if is_built_in and not is_forward and code.co_name != "__init__":
            return
        layer = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        if not backend.is_layer(layer):
            return
        if id(layer) in self._originals:
            raise UnsafeModel(
                f"`{caller or 'the forward'}` reaches the model's {type(layer).__name__} by way of "
                "a global, so a copy would run the original; reach it through self"
            )
        # A tree's own modules are values too, which a forward may put together from others.
        is_value = backend.traits.is_tree and not type(layer).__module__.startswith("equinox.nn")
        if code.co_name == "__init__" and not is_value:
            self._built[id(layer)] = layer
        # A transform of JAX's rebuilds the layers that it is given, without their __init__.
        is_rebuilt = backend.traits.is_pure and id(layer) not in self._built
        info = self._layers.get(id(layer))
        if not info and is_rebuilt and is_forward:
            info = self._rebuilt_from(layer)
        if not info:
            is_stranger = is_forward and self._open and (not is_rebuilt or id(layer) in self._own)
            trace.strangers += [(caller, layer)] * bool(is_stranger)
            return
        path, (_, *arguments) = info.path, arguments_of(frame)
        trace.untrained += [(caller, path)] * (step == "not training")
        if not self._open:
            trace.left_out += [
                n for n, x in zip(code.co_varnames[1:], arguments, strict=False) if x is None
            ]
        choosers = int, str, Mapping, np.ndarray, type(None)
        if not backend.traits.shows_branches or any(isinstance(x, choosers) for x in arguments):
            trace.choosing.add(path)
        trace.ran |= {path} if is_forward else set()
        entry = self._note(caller, path, arguments) if is_forward and trace.with_events else None
        self._open.append((frame, path, entry))

    def _rebuilt_from(self, layer: Any) -> LayerInfo | None:
        """The listed layer of that class which has the very same arrays."""

        def arrays(info: LayerInfo) -> list[int]:
            return [id(self._backend.unwrapped(each)) for _, each in info.parameters]

        own = arrays(self._backend.describe(layer))
        alike = (x for x in self._layers.values() if own and type(x.layer) is type(layer))
        return next((x for x in alike if arrays(self._backend.describe(x.layer)) == own), None)

    def _leave(self, frame: FrameType, returned: Any) -> None:
        trace = self._trace
        if self._dropout and self._dropout[0] is frame:
            if self._dropout[1] != self._random_position():
                trace.dropping.append(self._open[-1][1] if self._open else "")
            self._dropout = None
        if self._open and self._open[-1][0] is frame:
            _, path, entry = self._open.pop()
            if self._backend.is_tensor(returned):
                trace.rounding = max(trace.rounding, self._backend.rounding(returned))
            if entry:
                entry.end = len(trace.events)
                self._note(path, path, returned)

    def _note(self, path: str, layer: str, held: object) -> TraceEvent:
        backend, event = self._backend, TraceEvent(path, layer, [], [])
        for _, item in backend.tensors_in(held):
            # Inside a transform, such as vmap, a tensor has no values to read.
            with suppress(RuntimeError):
                event.arrays.append(backend.array(item))
                event.values.append(item)
        self._trace.on_event(event)
        self._trace.events.append(event)
        self.values += event.values
        return event


def origin(events: Sequence[TraceEvent], is_faulty: Callable[[int], bool]) -> int | None:
    """The first faulty event, of those that reach an output."""
    index = 0
    while index < len(events):
        end = events[index].end
        if end is not None and not is_faulty(end):
            index = end
        elif is_faulty(index):
            return index
        index += 1
    return None


def path_at(events: Sequence[TraceEvent], index: int | None) -> str:
    return "" if index is None else events[index].path


def first_fault(traces: Sequence[ForwardTrace], is_faulty: Callable[..., bool]) -> str:
    """The layer where a fault starts. `is_faulty` gets one event's arrays in each of the traces.

    Events are matched by their layers, since other inputs may run other experts.
    """

    def by_place(events: list[TraceEvent]) -> dict[object, list[Array]]:
        counts, found = Counter[object](), dict[object, list[Array]]()
        for event in events:
            counts[place := (event.layer, event.end is None)] += 1
            found[place, counts[place]] = event.arrays
        return found

    tables = [by_place(trace.events) for trace in traces]
    places = list(tables[0])

    def is_faulty_at(index: int) -> bool:
        arrays = [table.get(places[index], []) for table in tables]
        # An argument that is None in one trace would shift those after it.
        count = len(arrays[0]) if len(set(map(len, arrays))) == 1 else min(1, *map(len, arrays))
        return is_faulty(*(each[:count] for each in arrays))

    return path_at(traces[0].events, origin(traces[0].events, is_faulty_at))


def parting(first: Sequence[TraceEvent], second: Sequence[TraceEvent]) -> int | None:
    """The event at which two forwards begin to differ."""

    def differs(index: int) -> bool:
        if index >= len(second):
            return True
        one, other = first[index], second[index]
        is_same_step = (one.path, one.end is None) == (other.path, other.end is None)
        return not is_same_step or differ(one.arrays, other.arrays)

    return origin(first, differs)
