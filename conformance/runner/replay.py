"""What `--replay` takes from a report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from conformance import spec
from conformance.files import UserFileError
from conformance.protocol.blueprint import BUILTIN
from conformance.reporting.report import Report, Verdict, read_report
from conformance.reporting.wording import one_line
from conformance.runner.settings import Settings, StoredCase


@dataclass(frozen=True)
class Replay:
    path: Path
    report: Report

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, read_report(path))

    def select(self, selected: list[str], impl: str | None) -> list[str]:
        """Those of the selected clauses that fail in the report, or ended in an error."""
        name = self.report.implementation.name
        if impl is None and name != Settings().impl:
            raise UserFileError(
                f"{self.path} is a report on {one_line(name, 100)}. Name it with --impl"
            )
        red = [id for id, v in self.report.clauses.items() if v.verdict in ("fail", "error")]
        if unknown := [id for id in red if id not in spec.suite_clauses()]:
            raise UserFileError(
                f"{self.path} has the clause {unknown[0][:60]!r}, which this release lacks. "
                "Upgrade nn-conformance"
            )
        if chosen := [id for id in selected if id in red]:
            return chosen
        choices = f"Choose from: {', '.join(red)}" if red else "It has no failure at all"
        raise UserFileError(f"{self.path} has no failing case for the clauses chosen. {choices}")

    def cases(self) -> dict[str, StoredCase]:
        """A selected clause that has none is judged in full."""
        return {
            id: StoredCase(verdict.case, verdict.test, verdict.route)
            for id, verdict in self.report.clauses.items()
            if verdict.case is not None and not _has_lost_its_test(verdict)
        }


def _has_lost_its_test(verdict: Verdict) -> bool:
    """A report that names no test is from when a clause had only one.

    In it, a case with a built-in layer stood for a branch that is now a test with other arguments.
    """
    return not verdict.test and any(f"'kind': {kind!r}" in str(verdict.case) for kind in BUILTIN)
