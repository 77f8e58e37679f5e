"""The report's format. Users store these files, so a field may be added but never changed."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from conformance.files import UserFileError, read_text, write_text

FORMAT = 1
DEFAULT_ROUTE = "default"
_MAX_BYTES = 64 * 2**20


class Way(msgspec.Struct, omit_defaults=True):
    """One way in which a clause fails, with the smallest case that shows it."""

    test: str
    pinned_failed: int
    expected: str
    observed: str
    case_text: str
    routes: str = ""
    """Those that fail so, the case's first. Empty if that is the default one alone."""


class Verdict(msgspec.Struct, omit_defaults=True):
    verdict: Literal["pass", "fail", "unsupported", "error"]
    detail: str
    silent: bool = False
    """A failure in which the test saw harm, with no crash and no warning."""
    known: bool = False
    expected: str = ""
    observed: str = ""
    test: str = ""
    """Which of the clause's tests the case is of."""
    case: dict[str, Any] | None = None
    """The smallest failing case, as --replay reads it."""
    case_text: str = ""
    rerun: str = ""
    """The command that runs the clause again."""
    cases_judged: int = 0
    cases_unjudged: int = 0
    native_calls: list[str] = []
    note: str = ""
    code_of: str = ""
    """The library whose code the verdict is about, where that is not the implementation."""
    crash: bool = False
    """A failure by a crash, a hang, or running out of stack or memory."""
    warnings: list[str] = []
    """Those of the failing case, apart from what sound use brings too."""
    injected: bool = False
    """The failure showed only where the test made a setter, a function or the disk fail."""
    suspects: tuple[str, ...] | None = None
    """Of the clauses that this one builds on, those that can explain this case. None for all."""
    follows_from: str = ""
    """The failure's cause. It is written for other tools, and worked out anew when it is shown."""
    ways: dict[str, Way] = {}
    """Each way in which it fails, by its mark in a known-failures file."""
    pinned_judged: int = 0
    """Of a failure, how many pinned cases were judged. None are in a replay."""
    route: str = ""
    """The route of the failing case. Empty for the default one."""
    routes: dict[str, str] = {}
    """Where the clause was judged on other routes too: pass, silent, crash or differs for each."""


class Implementation(msgspec.Struct):
    name: str
    version: str


class Report(msgspec.Struct):
    format: int
    spec_version: str
    implementation: Implementation
    clauses: dict[str, Verdict]
    run: dict[str, Any] = {}
    """What the verdicts depend on besides the implementation: the seed, versions, tolerances."""


def write_report(path: Path, report: Report) -> None:
    fields = msgspec.to_builtins(report)
    for verdict in fields["clauses"].values():
        if verdict.get("crash") or verdict.get("warnings"):
            verdict["silent"] = False  # Spelt out, though it is the default.
    write_text(path, msgspec.json.format(msgspec.json.encode(fields), indent=1).decode() + "\n")


def read_report(path: Path) -> Report:
    text = read_text(path, _MAX_BYTES)
    try:
        found = msgspec.json.decode(text, type=dict[str, Any]).get("format")
        if isinstance(found, int) and found > FORMAT:
            raise UserFileError(
                f"{path} is a report of format {found}, and this release reads format {FORMAT}. "
                "Upgrade nn-conformance"
            )
        if found != FORMAT:
            raise ValueError(f'it lacks "format": {FORMAT}')
        return msgspec.json.decode(text, type=Report)
    except (ValueError, RecursionError) as error:
        raise UserFileError(
            f"{path} is damaged or is no report ({error}). Delete it, and make it again"
        ) from None
