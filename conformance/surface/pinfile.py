"""The pin's text format."""

import re
from dataclasses import replace

from conformance.surface.formats import FORMAT, UNRECORDED, migrated
from conformance.surface.inheritance import without_inherited
from conformance.surface.model import FLAGS, PARSERS, Entries, Entry, Scope, Surface, SurfaceError

_BANNER = "# A package's public API, written by `python -m conformance surface pin`."
_FORMAT_LINE = re.compile(r"surface-format\s+(\S+)")
_OPTION_LINE = re.compile(r"--(package|only|exclude)\s+(\S.*)")
_ENTRY_LINE = re.compile(
    rf"(\S+)\s+((?:(?:overload|{'|'.join(FLAGS)})\s+)*)({'|'.join(PARSERS)})((?:\W.*)?)"
)
_CONFLICT_LINE = re.compile(r"<{7}|={7}|>{7}|\|{7}")
_END = "end-of-surface"


def format_pin(surface: Surface) -> str:
    lines = [_BANNER, f"surface-format {FORMAT}", f"--package {surface.scope.package}"]
    lines += [*surface.scope.options(), ""]
    for name, entry in sorted(without_inherited(surface.entries).items()):
        lines.append(f"{name}  {entry}")
        lines += [f"{name}  overload def{signature}" for signature in entry.overloads]
        lines += [f"{name}  has {' '.join(entry.attributes)}"] * bool(entry.attributes)
    return "\n".join([*lines, "", _END, ""])


def parse_pin(text: str, origin: str) -> Surface:
    """Raises ValueError, with the damage."""
    lines, scope = _significant_lines(text), parse_scope(text, origin)
    if conflict := next((number for number, line in lines if _CONFLICT_LINE.match(line)), 0):
        raise ValueError(f"line {conflict} is a marker of a merge conflict")
    if not lines or lines[-1][1] != _END:
        raise ValueError(f"its last line is not `{_END}`, so it may have been cut short")
    if scope is None:
        raise ValueError("its `surface-format` or `--package` line is missing")
    entries: Entries = {}
    for number, line in lines[:-1]:
        try:
            if not _FORMAT_LINE.fullmatch(line) and not _OPTION_LINE.fullmatch(line):
                _add_entry(entries, line, scope.package)
        except ValueError as error:
            raise ValueError(f"line {number} {error}: {line[:80]!r}") from None
    if entries.keys() <= {scope.package}:
        raise ValueError("it lists no names")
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
        PARSERS[kind](detail)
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
