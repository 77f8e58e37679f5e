"""Pinning and checking, as the command and `assert_surface` both do them."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from conformance.surface import storage
from conformance.surface.changes import Effect
from conformance.surface.compare import compare
from conformance.surface.launch import DEFAULT_TIMEOUT, read_package
from conformance.surface.model import Scope, Surface, SurfaceError
from conformance.surface.pinfile import (
    DamagedPinError,
    format_pin,
    looks_like_pin,
    parse_pin,
    parse_scope,
)


@dataclass(frozen=True)
class Outcome:
    holds: bool
    report: str


def assert_surface(
    package: str | ModuleType,
    file: str | os.PathLike[str],
    *,
    allow_additions: bool = False,
    base: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> None:
    """Raise AssertionError, listing the changes, unless the package's API is as `file` pins it.

    `allow_additions` lets additions through. With `base`, a git ref, the pin is read at that
    commit and only breaks fail. The package is imported in a new process, which gets `timeout`
    seconds. A check that cannot be made raises RuntimeError.
    """
    __tracebackhide__ = True
    name = package.__name__ if isinstance(package, ModuleType) else package
    outcome = check(name, Path(file), allow_additions, base, timeout)
    if not outcome.holds:
        raise AssertionError(outcome.report)


def check(
    package: str, file: Path, allow_additions: bool, base: str | None, timeout: float
) -> Outcome:
    _require_module_name(package)
    origin = str(file) if base is None else f"{file} at {base!r}"
    pinned = _read_pin(package, file, base, origin)
    homes = frozenset(name for name, entry in pinned.entries.items() if entry.kind != "alias")
    current = read_package(pinned.scope, homes, timeout)
    changes = compare(pinned, current)
    breaks = sum(change.effect is not Effect.ADDITION for change in changes)
    lines = [*map(str, changes), *_notes(current)]
    if not changes:
        lines.append(f"{package} matches {origin}: {_count(len(pinned.entries), 'name')}.")
        return Outcome(True, "\n".join(lines))
    counts = f"{_count(breaks, 'break')} and {_count(len(changes) - breaks, 'addition')}"
    lines += ["", f"{package} differs from {origin}: {counts}."]
    if base is not None and breaks:
        lines.append("Pinning again does not pass --base. To break on purpose, check without it.")
    lines += ["To accept the changes:", f"    {_pin_command(package, file)}"]
    holds = not breaks and (allow_additions or base is not None)
    return Outcome(holds, "\n".join(lines))


def pin(
    package: str, file: Path, only: Sequence[str], exclude: Sequence[str], timeout: float
) -> Outcome:
    _require_module_name(package)
    scope = _scope_to_pin(package, file, only, exclude)
    surface = read_package(scope, frozenset(), timeout)
    if missing := [module for module in scope.only if module not in surface.entries]:
        raise SurfaceError(
            f"--only names {', '.join(missing)}, which is not a module, or is excluded. "
            "Give --only again for each module to pin."
        )
    if _is_empty(surface):
        raise SurfaceError(
            f"{package} has no public names, so a pin would check nothing. "
            "Check that it is installed, and that no folder of that name hides it."
        )
    storage.write_file(file, format_pin(surface))
    options = [f"--only {module}" for module in scope.only]
    options += [f"--exclude {shlex.quote(pattern)}" for pattern in scope.exclude]
    done = f"Pinned {_count(len(surface.entries), 'name')} of {package} in {file}"
    done += f", with {' '.join(options)}" if options else "."
    return Outcome(True, "\n".join([*_notes(surface), done]))


def _read_pin(package: str, file: Path, base: str | None, origin: str) -> Surface:
    text = storage.read_file(file) if base is None else storage.read_committed(file, base)
    command = _pin_command(package, file)
    if text is None:
        raise SurfaceError(f"There is no pin at {file}. To write one:\n    {command}")
    if not looks_like_pin(text):
        raise SurfaceError(
            f"{origin} is damaged, or is not a pin: it has no `surface-format` line. "
            f"Restore it, or delete it and run:\n    {command}"
        )
    try:
        pinned = parse_pin(text, origin)
        if _is_empty(pinned):
            raise DamagedPinError(f"{origin} is damaged: it lists no names.")
    except DamagedPinError as error:
        repair = f"Restore it, or pin again:\n    {command}"
        raise SurfaceError(f"{error} {repair if base is None else 'Use another ref.'}") from None
    _require_same_package(package, pinned.scope, origin)
    return pinned


def _scope_to_pin(package: str, file: Path, only: Sequence[str], exclude: Sequence[str]) -> Scope:
    """An option that is not given stays as the file has it."""
    text = storage.read_file(file) or ""
    if not looks_like_pin(text):
        raise SurfaceError(f"{file} is not a pin, and is left alone. Delete it, or name another.")
    earlier = parse_scope(text, str(file)) or Scope(package)
    _require_same_package(package, earlier, str(file))
    for module in only:
        _require_module_name(module)
    for name in [*only, *exclude]:
        if not name.isprintable() or " " in name:
            raise SurfaceError(f"{name!r} is not a pattern of dotted names, such as '*.tests'.")
        if not f"{name}.".startswith((f"{package}.", "*")):
            raise SurfaceError(f"{name!r} is not within {package}. Write {package}.{name}.")
    return Scope(
        package,
        tuple(sorted(set(only))) or earlier.only,
        tuple(sorted(set(exclude))) or earlier.exclude,
    )


def _require_module_name(name: str) -> None:
    if not isinstance(name, str) or not all(part.isidentifier() for part in name.split(".")):
        raise SurfaceError(f"{name!r} is not a name to import. Give it as `import` takes it.")


def _require_same_package(package: str, scope: Scope, origin: str) -> None:
    if scope.package != package:
        raise SurfaceError(f"{origin} pins {scope.package}, not {package}. Name another file.")


def _is_empty(surface: Surface) -> bool:
    return surface.entries.keys() <= {surface.scope.package}


def _pin_command(package: str, file: Path) -> str:
    path = f"./{file}" if str(file).startswith("-") else str(file)
    return shlex.join(["python", "-m", "conformance", "surface", "pin", package, path])


def _notes(surface: Surface) -> list[str]:
    return [f"note: {note}" for note in surface.notes]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
