"""The file in which an adopter lists the clauses that fail or are unsupported today.

load.rollback            # a failure, and the reason
param.set unsupported    # a clause that cannot be judged
"""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from conformance import spec
from conformance.files import UserFileError, read_text, write_text
from conformance.reporting.report import Verdict
from conformance.reporting.wording import one_line, standing

FORMAT = 1
_HEADER = re.compile(
    r"^[^\S\r\n]*#\s*nn-conformance\s+known\W+failures\W*format\W*(\d{1,9})"
    r"(?:[^\w\n]*SPEC(?:\.md)?[^\w\n]*(?:v|version\s)?([\d.]*\d))?",
    re.MULTILINE | re.IGNORECASE,
)
_MAX_BYTES = 2**20


@dataclass(frozen=True)
class _Line:
    text: str
    clause_id: str | None = None
    verdict: str = "fail"


@dataclass(frozen=True)
class KnownFailures:
    lines: list[_Line]
    spec_version: str | None
    """The version whose clauses it answers for. None for a file that is yet to be written."""

    @classmethod
    def read(cls, path: Path) -> Self:
        text = re.sub(r"\r\n?", "\n", read_text(path, _MAX_BYTES))
        # To miss a version would stop its clauses from gating, so the newest one anywhere counts.
        version = spec.FIRST_VERSION
        for form, named in _HEADER.findall(text):
            if int(form) > FORMAT:
                raise UserFileError(f"{path} has the newer format {form}. Upgrade nn-conformance")
            if named and named not in spec.versions():
                raise UserFileError(
                    f"{path} is for SPEC.md {named[:20]}, and this release knows "
                    f"{', '.join(spec.versions())}. Upgrade nn-conformance"
                )
            version = max(version, named or version, key=spec.versions().index)
        lines = []
        listed: dict[str | None, str] = {}
        for number, row in enumerate(text.rstrip().split("\n"), start=1):
            line = _parse(row.rstrip(), f"{path}, line {number}")
            if listed.setdefault(line.clause_id, line.verdict) != line.verdict:
                problem = f"{line.clause_id} is listed both as failing and as unsupported"
                raise UserFileError(f"{path}, line {number}: {problem}. Delete one")
            lines.append(line)
        return cls(lines, version)

    @classmethod
    def read_for_update(cls, path: Path) -> Self:
        is_new = not path.is_file() or path.stat().st_size == 0
        return cls([], None) if is_new else cls.read(path)

    def verdicts(self) -> dict[str, str]:
        return {line.clause_id: line.verdict for line in self.lines if line.clause_id}

    def write(self, path: Path, verdicts: Mapping[str, Verdict], version: str) -> None:
        """Keep the comments, the lines that still hold, and those on which this run is silent."""
        judged = {id: verdict for id, verdict in verdicts.items() if verdict.verdict != "error"}
        kept = [
            line
            for line in self.lines
            if line.clause_id not in judged or judged[line.clause_id].verdict == line.verdict
        ]
        listed = {line.clause_id for line in kept}
        adopted = self._adopted(version, judged)
        header = f"# nn-conformance known failures, format {FORMAT}, SPEC.md {adopted}"
        rows = [_HEADER.sub(header, line.text) for line in kept]
        if not any(row.startswith(header) for row in rows):
            rows.insert(0, header)
        for kind in ("fail", "unsupported"):
            new = [
                _row(id, v) for id, v in judged.items() if v.verdict == kind and id not in listed
            ]
            rows += ["", *new] if new else []
        write_text(path, "\n".join(rows) + "\n")

    def _adopted(self, version: str, judged: Mapping[str, Verdict]) -> str:
        """A file moves on to the run's version only if the run judged all that is new in it."""
        if self.spec_version is None:
            return version
        new = spec.suite_clauses(version).keys() - spec.suite_clauses(self.spec_version).keys()
        return version if new and new <= judged.keys() else self.spec_version


def _parse(row: str, place: str) -> _Line:
    words = row.partition("#")[0].replace("\ufeff", "").split()
    if not words:
        return _Line(row)
    if words[0] not in spec.suite_clauses():
        close = difflib.get_close_matches(words[0][:60], spec.suite_clauses(), n=1)
        repair = f"Did you mean {close[0]}?" if close else "Delete the line, or put # before it"
        raise UserFileError(f"{place}: there is no clause {words[0][:60]!r}. {repair}")
    if words[1:] not in ([], ["unsupported"]):
        raise UserFileError(f"{place}: only 'unsupported' may follow an id. Put # before a reason")
    return _Line(row, words[0], "unsupported" if words[1:] else "fail")


def _row(clause_id: str, verdict: Verdict) -> str:
    if verdict.verdict == "unsupported":
        return f"{clause_id + ' unsupported':<38}# {one_line(verdict.detail, 120)}"
    reason = f"follows from {verdict.follows_from}" if verdict.follows_from else verdict.observed
    return f"{clause_id:<38}# {standing(verdict)}: {one_line(reason, 120)}"


def surprise(verdict: Verdict, listed: str | None) -> str | None:
    """How a verdict departs from the file, unless it is plainly a new failure or an error."""
    found = verdict.verdict
    if found == (listed or "pass") or found == "error" or (found == "fail" and listed is None):
        return None
    if listed is None:
        return f"is unsupported, and not listed as such: {one_line(verdict.detail, 200)}"
    now = {"pass": "passes", "fail": "fails", "unsupported": "is unsupported"}[found]
    return f"is listed as {'failing' if listed == 'fail' else listed}, but {now}"
