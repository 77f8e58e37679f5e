"""Whose exception it is: the implementation's refusal, its crash, or a bug in the adapter."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from conformance.adapters.errors import AdapterError, Malformed, ProbeError, Unsupported
from conformance.adapters.interface import Adapter
from conformance.adapters.package import PackageAdapter
from conformance.protocol.messages import LoadReport, Outcome
from conformance.worker.observing import load_report, printable

_SUITE = str(Path(__file__).parents[1] / "_")[:-1]
_CONVERSIONS = ("to_numpy", "from_numpy")
# These stand for a user's own statement. Python raises in their frame when a signature refuses
# arguments, `del` finds no attribute, or compiled code fails.
_USERS_CODE = ("initialize", "delete", "invoke", "copy_of", "edit_in_place", "assign_at")


def outcome_of(adapter: Adapter, perform: Callable[[], Any]) -> Outcome:
    try:
        return Outcome("ok", perform())
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return _classify(adapter, error)


def _classify(adapter: Adapter, error: BaseException) -> Outcome:
    # The whole chain counts: wrapping an adapter's bug or a stack overflow makes it no refusal.
    for link in _chain(error, contexts=True):
        if isinstance(link, Unsupported):
            kind = "moot" if link.moot else ""
            return Outcome("unsupported", message=printable(link), kind=kind)
        if isinstance(link, AdapterError):
            return Outcome("error", message=printable(link))
        if isinstance(link, Malformed):
            return Outcome("malformed", message=printable(link))
        if isinstance(link, RecursionError | MemoryError):
            resource = "stack" if isinstance(link, RecursionError) else "memory"
            return Outcome("crashed", message=f"it ran out of {resource} ({type(link).__name__})")
        if place := _place_of_bug(adapter, link):
            return _blame(adapter, _named(link), *place)
    if not isinstance(error, Exception):
        return Outcome("crashed", message=f"it raised {_named(error)}")
    kinds = _declared_kinds(adapter, error)
    named = [kind for kind in kinds if kind in ("InvalidArgument", "Shape")]
    return Outcome(
        "refused",
        message="; caused by: ".join(map(_named, _chain(error, contexts=False))),
        kind=named[0] if named else type(error).__name__,
        partial=None if adapter.errors is Adapter.errors else "PartialUpdate" in kinds,
        report=_report_of(error),
    )


def _named(error: BaseException) -> str:
    return ": ".join(filter(None, (type(error).__name__, printable(error))))


def _blame(adapter: Adapter, problem: str, code: CodeType, line: int) -> Outcome:
    # The suite's own code only follows SPEC.md, so a package that trips it up has departed from it.
    if isinstance(adapter, PackageAdapter) and code.co_filename.startswith(_SUITE):
        return Outcome("malformed", message=problem)
    place = f"in {code.co_name} at {Path(code.co_filename).name}:{line}"
    return Outcome("error", message=f"{problem}, {place}")


def _report_of(error: Exception) -> LoadReport | None:
    try:
        return load_report(getattr(error, "report", None))
    except Exception:  # Any error may have a `report`, which need not be a load's.
        return None


def _chain(error: BaseException, contexts: bool) -> Iterator[BaseException]:
    """An error and all that is behind it: its causes, and the members of a group."""
    seen = set()
    pending: list[BaseException | None] = [error]
    while pending:
        link = pending.pop()
        if link is None or id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        pending += [link.__context__ if contexts else None, link.__cause__]
        if isinstance(link, BaseExceptionGroup):
            pending += reversed(link.exceptions)


def _declared_kinds(adapter: Adapter, error: BaseException) -> list[str]:
    """The kinds that the adapter gives this error, the most specific first."""
    matches = []
    ancestry = type(error).__mro__
    for key, kind in adapter.errors.items():
        error_class, pattern = key if isinstance(key, tuple) else (key, "")
        if error_class in ancestry and re.search(pattern, printable(error)):
            matches.append((not pattern, ancestry.index(error_class), kind))
    return [kind for *_, kind in sorted(matches)]


def _place_of_bug(adapter: Adapter, error: BaseException) -> tuple[CodeType, int] | None:
    """Where the adapter or the suite went wrong, if this error is theirs."""
    frames: list[tuple[FrameType, int]] = []
    traceback = error.__traceback__
    while traceback is not None:
        frames.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    if isinstance(error, ProbeError) or not frames:
        return None
    if isinstance(error, AttributeError):
        # A name that the adapter spells out, and that this version of the library lacks.
        asking = [each for each in frames if each[0].f_code.co_name != "__getattr__"]
        if asking and error.name in asking[-1][0].f_code.co_names:
            frames = asking
    adapter_files = _files_of(type(adapter))  # type: ignore[arg-type]
    for frame, line in reversed(frames):
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        innermost = frame is frames[-1][0]
        if file.startswith(_SUITE) and function in _USERS_CODE:
            guilty = False
        elif file in adapter_files:
            guilty = function in _CONVERSIONS or (innermost and not _declared_kinds(adapter, error))
        else:
            guilty = innermost and file.startswith(_SUITE)
        if guilty:
            return frame.f_code, line
    return None


@cache
def _files_of(adapter_class: type) -> set[str | None]:
    modules = (sys.modules.get(ancestor.__module__) for ancestor in adapter_class.__mro__)
    return {getattr(module, "__file__", None) for module in modules}
