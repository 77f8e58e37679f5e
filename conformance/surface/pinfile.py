"""The pin's text format."""

import re
from dataclasses import replace

from conformance.surface.formats import FORMAT, UNRECORDED, migrated
from conformance.surface.inheritance import without_inherited
from conformance.surface.model import (
    FLAGS,
    KINDS,
    Entries,
    Entry,
    Scope,
    Surface,
    SurfaceError,
    parse_class,
    parse_signature,
    parse_variable,
)

_BANNER = "# A package's public API, written by `python -m conformance surface pin`."
_FORMAT_LINE = re.compile(r"surface-format\s+(\S+)")
_OPTION_LINE = re.compile(r"--(package|only|exclude)\s+(\S.*)")
_ENTRY_LINE = re.compile(
    rf"(\S+)\s+((?:(?:overload|{'|'.join(FLAGS)})\s+)*)({'|'.join(KINDS)})((?:\W.*)?)"
)
_CONFLICT_LINE = re.compile(r"<{7}|={7}|>{7}|\|{7}")
_END = "end-of-surface"


class DamagedPinError(SurfaceError):
    """Pinning again repairs it."""


def format_pin(surface: Surface) -> str:
    scope = surface.scope
    lines = [_BANNER, f"surface-format {FORMAT}", f"--package {scope.package}"]
    lines += [f"--only {module}" for module in scope.only]
    lines += [f"--exclude {pattern}" for pattern in scope.exclude]
    lines.append("")
    for name, entry in sorted(without_inherited(surface.entries).items()):
        lines.append(f"{name}  {entry}")
        lines += [f"{name}  overload def{signature}" for signature in entry.overloads]
        lines += [f"{name}  has {' '.join(entry.attributes)}"] * bool(entry.attributes)
    return "\n".join([*lines, "", _END, ""])


def parse_pin(text: str, origin: str) -> Surface:
    def damaged(cause: str) -> DamagedPinError:
        return DamagedPinError(f"{origin} is damaged: {cause}.")

    lines = _significant_lines(text)
    for number, line in lines:
        if _CONFLICT_LINE.match(line):
            raise damaged(f"line {number} is a marker of a merge conflict")
    scope = parse_scope(text, origin)
    if not lines or lines[-1][1] != _END:
        raise damaged(f"its last line is not `{_END}`, so it may have been cut short")
    if scope is None:
        raise damaged("its `surface-format` or `--package` line is missing")
    entries: Entries = {}
    for number, line in lines[:-1]:
        if _FORMAT_LINE.fullmatch(line) or _OPTION_LINE.fullmatch(line):
            continue
        try:
            _add_entry(entries, line, scope.package)
        except ValueError as error:
            raise damaged(f"line {number} {error}: {line[:80]!r}") from None
    return migrated(Surface(scope, entries), max(_versions(text)))


def parse_scope(text: str, origin: str) -> Scope | None:
    """What the header says, however damaged the rest is."""
    lines, versions = [line for _, line in _significant_lines(text)], _versions(text)
    if unknown := sorted(versions - UNRECORDED.keys()):
        raise SurfaceError(
            f"{origin} is in format {unknown[0]}, and this version of nn-conformance reads formats "
            f"1 to {FORMAT}. Install the version that wrote it."
        )
    options = [match.groups() for line in lines if (match := _OPTION_LINE.fullmatch(line))]
    packages, only, exclude = (
        tuple(sorted({value for option, value in options if option == wanted}))
        for wanted in ("package", "only", "exclude")
    )
    if not versions or len(packages) != 1:
        return None
    return Scope(packages[0], only, exclude)


def _versions(text: str) -> set[str]:
    return {m[1] for _, line in _significant_lines(text) if (m := _FORMAT_LINE.fullmatch(line))}


def looks_like_pin(text: str) -> bool:
    return _BANNER.startswith(text.strip()) or _BANNER in text or "surface-format " in text


def _significant_lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate((line.strip() for line in re.split(r"\r\n?|\n", text)), start=1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def _add_entry(entries: Entries, line: str, package: str) -> None:
    name, *rest = line.split()
    if rest[:1] == ["has"] and name in entries:
        entries[name] = replace(entries[name], attributes=tuple(rest[1:]))
        return
    match = _ENTRY_LINE.fullmatch(line)
    if match is None:
        raise ValueError("is not an entry")
    name, words, kind, detail = match.groups()
    if not f"{name}.".startswith(f"{package}."):
        raise ValueError(f"names something outside {package}")
    try:
        {"def": parse_signature, "class": parse_class}.get(kind, parse_variable)(detail)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"is not a well-formed {kind}") from None
    flags = frozenset(words.split())
    if "overload" in flags:
        if name not in entries or kind != "def":
            raise ValueError("is an overload that follows no def")
        entries[name] = replace(entries[name], overloads=(*entries[name].overloads, detail))
    elif name in entries:
        raise ValueError("repeats a name")
    else:
        entries[name] = Entry(kind, detail, flags)
