"""Whether some case of the suite fails before a fix and passes after it, for the fix's reason."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from conformance.reporting.report import Verdict, read_report
from tools.fixes.corpus import Fix
from tools.fixes.releases import ROOT, python_of, variables_for


class Outcome(StrEnum):
    """The best comes first."""

    FOUND = "found"
    OTHER_REASON = "changes for another reason"
    FAILS_AFTER = "fails on both releases"
    MISSED = "missed"
    NOT_JUDGED = "not judged"
    NO_CLAUSE = "no clause yet"
    NO_ADAPTER = "the adapter doesn't start"


class Finding(NamedTuple):
    outcome: Outcome
    remark: str = ""


class CannotStart(Exception):
    pass


def judge(fix: Fix) -> Finding:
    if not fix.clauses:
        return Finding(Outcome.NO_CLAUSE)
    try:
        before, after = (run_suite(fix.framework, v, fix.clauses) for v in (fix.before, fix.after))
    except CannotStart as error:
        return Finding(Outcome.NO_ADAPTER, str(error))
    by_clause = {id: compare(fix.sign, before[id], after[id]) for id in before}
    best = min(by_clause, key=lambda id: list(Outcome).index(by_clause[id].outcome))
    return Finding(by_clause[best].outcome, f"{best}: {by_clause[best].remark}")


def compare(sign: str, before: Verdict, after: Verdict) -> Finding:
    """Marks change with a message's words, so a way that is gone proves nothing by itself."""
    for verdict in before, after:
        if verdict.verdict not in ("pass", "fail"):
            return Finding(Outcome.NOT_JUDGED, f"{verdict.verdict}: {verdict.detail}")
    if left := _with_sign(sign, list(_failures(after).values())):
        was_there = before.verdict == "fail"
        return Finding(Outcome.FAILS_AFTER if was_there else Outcome.MISSED, left[0])
    gone = _gone(before, after)
    if found := _with_sign(sign, gone):
        return Finding(Outcome.FOUND, found[0])
    if gone:
        return Finding(Outcome.OTHER_REASON, gone[0])
    return Finding(Outcome.FAILS_AFTER if before.ways else Outcome.MISSED, before.detail)


def explore(fix: Fix) -> Iterator[str]:
    """Each way to fail, of any clause, that is gone after the fix."""
    try:
        before, after = (run_suite(fix.framework, v, ()) for v in (fix.before, fix.after))
    except CannotStart as error:
        yield f"{Outcome.NO_ADAPTER} {error}"
        return
    for id in before:
        yield from (f"gone from {id}\n{failure}" for failure in _gone(before[id], after[id]))


def _failures(verdict: Verdict) -> dict[str, str]:
    """By mark, all that the report says of each way to fail, one field to a line."""
    return {
        mark: "\n".join(f"{name}: {x}" for name, x in asdict(way).items() if type(x) is str)
        for mark, way in verdict.ways.items()
    }


def _gone(before: Verdict, after: Verdict) -> list[str]:
    return [failure for mark, failure in _failures(before).items() if mark not in after.ways]


def _with_sign(sign: str, failures: list[str]) -> list[str]:
    return [failure for failure in failures if re.search(sign, failure, re.DOTALL)]


@cache
def run_suite(framework: str, version: str, clauses: tuple[str, ...]) -> dict[str, Verdict]:
    """With no clauses named, it runs them all."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        options = ["--impl", framework, f"--report={report}", "--hypothesis-profile=quick"]
        options += [f"--clause={id}" for id in clauses]
        command = [str(python_of(framework, version)), "-m", "conformance", "run", *options]
        variables = variables_for(framework)
        done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
        if report.exists():
            return read_report(report).clauses
    if "--impl: " in done.stderr:
        raise CannotStart(f"on {version}: {done.stderr.partition('--impl: ')[2]}")
    raise SystemExit(f"The suite wrote no report on {framework} {version}:\n{done.stderr}")
