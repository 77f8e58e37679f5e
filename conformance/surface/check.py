"""Pinning and checking, as the command and `assert_surface` both do them."""

import os
import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from conformance import files
from conformance.surface import storage
from conformance.surface.accepted import read_accepted
from conformance.surface.changes import ADDITION, CALLERS, IMPLEMENTERS, TYPES
from conformance.surface.compare import Comparison
from conformance.surface.launch import TIMEOUT, read_package
from conformance.surface.model import Scope, Surface, SurfaceError, matches, printable
from conformance.surface.pinfile import format_pin, looks_like_pin, parse_pin, parse_scope
from conformance.surface.report import PinResult


def assert_surface(
    package: str | ModuleType,
    file: str | os.PathLike[str],
    *,
    allow_additions: bool = False,
    allow_type_changes: bool = False,
    base: str | None = None,
    accept: str | os.PathLike[str] | None = None,
    timeout: float = TIMEOUT,
) -> None:
    """Raise AssertionError, listing the changes, unless the package's API is as `file` pins it.

    `allow_additions` lets additions through, and `allow_type_changes` what only a type checker
    sees. With `base`, a git ref, the pin is read at that commit and additions pass. `accept` is a
    file of the breaks that are made on purpose. The package is imported in a new process, which
    gets `timeout` seconds. A check that cannot be made raises RuntimeError.

        assert_surface("shapes", "api.txt", base="origin/main", accept="api-breaks.txt")
    """
    __tracebackhide__ = True
    name = package.__name__ if isinstance(package, ModuleType) else package
    outcome = check(
        name, Path(file), allow_additions=allow_additions, allow_type_changes=allow_type_changes,
        base=base, accept=Path(accept) if accept else None, timeout=timeout,
    )  # fmt: skip
    if not outcome.holds:
        raise AssertionError(outcome.report)


def check(
    package: str,
    file: Path,
    *,
    allow_additions: bool = False,
    allow_type_changes: bool = False,
    base: str | None = None,
    accept: Path | None = None,
    timeout: float = TIMEOUT,
) -> PinResult:
    _require_module_name(package)
    origin = str(file) if base is None else f"{file} at {base!r}"
    pinned = _read_pin(package, file, base, origin)
    reasons = read_accepted(accept) if accept else {}
    working = pinned.scope if base is None else _scope_to_pin(package, file, [], [])
    # A pattern that is newer than the base commit cannot hide what was pinned there.
    harmless = [p for p in working.exclude if not any(matches(n, p) for n in pinned.entries)]
    scope = replace(pinned.scope, exclude=tuple({*pinned.scope.exclude, *harmless}))
    current = _read(scope, working, file, timeout)
    changes = Comparison(pinned, current).changes()
    breaking = {str(change) for change in changes if change.effect is not ADDITION}
    notes = [*current.notes]
    notes += [f"{accept} no longer needs the entry `{f}`" for f in reasons if f not in breaking]
    if pinned.unrecorded:
        notes.append(f"{origin} is in an earlier format, which records less; pin again to move it")
    if not changes:
        summary = [f"{package} matches {origin}: {_count(len(pinned.entries), 'name')}."]
        return PinResult(True, current.location, notes, summary)
    left = Counter(c.effect for c in changes if c.effect is ADDITION or str(c) not in reasons)
    breaks = left[CALLERS] + left[IMPLEMENTERS]
    counts = f"{_count(breaks, 'break')} and {_count(left[ADDITION], 'addition')}"
    if left[TYPES]:
        counts += f", and {_count(left[TYPES], 'change')} that only a type checker sees"
        counts += "" if allow_type_changes else " (--allow-type-changes lets those through)"
    summary = [f"{package} differs from {origin}: {counts}."]
    is_broken = breaks or (left[TYPES] and not allow_type_changes)
    if base is None:
        summary += ["To accept the changes:", f"    {_pin_command(package, file)}"]
    elif is_broken:
        summary.append(
            "Pinning again does not pass --base. To break on purpose, paste the break's line into "
            f"{accept or 'a file that --accept names'}, and indent the reason below it."
        )
    holds = not is_broken and (not left[ADDITION] or allow_additions or base is not None)
    return PinResult(holds, current.location, notes, summary, changes, reasons, current.checkout)


def pin(
    package: str, file: Path, only: Sequence[str], exclude: Sequence[str], timeout: float
) -> PinResult:
    _require_module_name(package)
    scope = _scope_to_pin(package, file, only, exclude)
    surface = _read(scope, scope, file, timeout)
    if missing := [module for module in scope.only if module not in surface.entries]:
        raise SurfaceError(
            f"--only names {', '.join(missing)}, which is not a module, or is excluded. "
            "Give --only again for each module to pin."
        )
    if surface.entries.keys() <= {package}:
        raise SurfaceError(
            f"{package} has no public names, so a pin would check nothing. "
            "Check that it is installed, and that no folder of that name hides it."
        )
    text = format_pin(surface)
    count = len(parse_pin(text, f"The description of {package}").entries)
    files.write_text(file, text)
    done = f"Pinned {_count(count, 'name')} of {package} in {file}"
    done += f", with {shlex.join(_options(scope))}" if _options(scope) else "."
    return PinResult(True, surface.location, surface.notes, [done])


def _read(scope: Scope, working: Scope, file: Path, timeout: float) -> Surface:
    """What `working`, today's header, excludes need not import."""
    surface, failures = read_package(scope, timeout)
    patterns = working.exclude if surface else ()
    failures = {n: why for n, why in failures.items() if not any(matches(n, p) for p in patterns)}
    if surface and not failures:
        checkout = str(storage.checkout_of(scope.package, Path(surface.location)))
        return replace(surface, checkout=checkout)
    lines = []
    for name, error in failures.items():
        # With a margin, so that no line of the package's can pass for a command to a CI runner.
        shown = error.split("\n")[-1 if len(failures) > 3 else 0 :]
        lines += [f"Cannot import {name}:", *(f"  | {line}" for line in shown)]
    if scope.package in failures:
        lines.append(f"`import {scope.package}` must work in this environment, from this folder.")
    else:
        options = _options(replace(working, exclude=(*working.exclude, *failures)))
        lines.append("Make that work. Or, if it is not public API, leave it out:")
        lines.append(f"    {_pin_command(scope.package, file, *options)}")
    raise SurfaceError("\n".join(map(printable, lines)))


def _read_pin(package: str, file: Path, base: str | None, origin: str) -> Surface:
    text = storage.read_file(file) if base is None else storage.read_committed(file, base)
    command = _pin_command(package, file)
    if text is None:
        raise SurfaceError(f"There is no pin at {file}. To write one:\n    {command}")
    try:
        pinned = parse_pin(text, origin)
    except ValueError as error:
        what = f"is damaged: {error}" if looks_like_pin(text) else "is damaged, or is not a pin"
        repair = f"Restore it, or {'' if looks_like_pin(text) else 'delete it and '}pin again:"
        repair = f"{repair}\n    {command}" if base is None else "Use another ref."
        raise SurfaceError(f"{origin} {what}. {repair}") from None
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
    only, exclude = tuple(sorted(set(only))), tuple(sorted(set(exclude)))
    return Scope(package, only or earlier.only, exclude or earlier.exclude)


def _require_module_name(name: str) -> None:
    if not isinstance(name, str) or not all(part.isidentifier() for part in name.split(".")):
        raise SurfaceError(f"{name!r} is not a name to import. Give it as `import` takes it.")


def _require_same_package(package: str, scope: Scope, origin: str) -> None:
    if scope.package != package:
        raise SurfaceError(f"{origin} pins {scope.package}, not {package}. Name another file.")


def _options(scope: Scope) -> list[str]:
    return [word for line in scope.options() for word in line.split(" ", 1)]


def _pin_command(package: str, file: Path, *options: str) -> str:
    path = f"./{file}" if str(file).startswith("-") else str(file)
    is_script = Path(sys.argv[0]).stem == "nn-conformance"
    program = ["nn-conformance"] if is_script else ["python", "-m", "conformance"]
    return shlex.join([*program, "surface", "pin", package, path, *options])


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
