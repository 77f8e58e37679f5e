"""What changed from one run of an implementation to its next."""

from dataclasses import dataclass

from conformance.reporting import wording
from conformance.reporting.report import Verdict
from conformance.reporting.scoreboard import MAX_NAME, Column, Scoreboard

_KINDS = ("worse", "no longer judged", "better", "newly judged", "changed")
_BADNESS = {"pass": 0, "differs": 1, "crash": 2, "silent": 2}


@dataclass(frozen=True)
class Change:
    kind: str
    clause_id: str


@dataclass(frozen=True)
class Comparison:
    before: Column
    after: Column
    changes: list[Change]
    """The worst first."""
    remarks: list[str]

    @property
    def title(self) -> str:
        return f"Changes from {self.before.title} to {self.after.title}"

    def rows(self) -> list[list[str]]:
        """For each change: its kind, the clause, and the verdicts before and after."""
        return [
            [change.kind, change.clause_id]
            + [wording.label(run.verdict(change.clause_id)) for run in (self.before, self.after)]
            for change in self.changes
        ]


def comparisons(board: Scoreboard) -> list[Comparison]:
    """Each report against the last one before it that has the same implementation's name."""
    latest: dict[str, Column] = {}
    found = []
    for column in board.columns:
        name = column.report.implementation.name
        if name in latest:
            found.append(_compare(latest[name], column, board.clause_ids()))
        latest[name] = column
    return found


def _compare(before: Column, after: Column, clause_ids: list[str]) -> Comparison:
    old, new = before.report.clauses, after.report.clauses
    shared = [clause_id for clause_id in clause_ids if clause_id in old and clause_id in new]
    changes = [Change(kind, id) for id in shared if (kind := _kind_of_change(old[id], new[id]))]
    changes.sort(key=lambda change: _KINDS.index(change.kind))

    remarks = [f"Clauses in both runs: {len(shared)}. Changed: {len(changes) or 'none'}."]
    for run, verdicts, other in (("earlier", old, new), ("later", new, old)):
        if alone := [id for id in clause_ids if id in verdicts and id not in other]:
            listed = wording.one_line(", ".join(alone), MAX_NAME)
            remarks.append(f"Only in the {run} run: {len(alone)} ({listed}).")
    was, now = before.settings(), after.settings()
    if unlike := [f"{k} {was[k]} -> {now[k]}" for k in was if k in now and was[k] != now[k]]:
        remarks.append(f"The settings differ too: {wording.one_line(', '.join(unlike), 500)}.")
    return Comparison(before, after, changes, remarks)


def _kind_of_change(old: Verdict, new: Verdict) -> str | None:
    was, now = wording.standing(old), wording.standing(new)
    if was == now:
        # Another case, or an observation that one report lacks, says nothing of the implementation.
        comparable = old.case_text == new.case_text and old.observed and new.observed
        fails_otherwise = comparable and old.observed != new.observed
        covers_otherwise = wording.is_partial_pass(old) != wording.is_partial_pass(new)
        return "changed" if fails_otherwise or covers_otherwise else None
    if was in _BADNESS and now in _BADNESS:
        if _BADNESS[was] == _BADNESS[now]:
            return "changed"
        return "worse" if _BADNESS[now] > _BADNESS[was] else "better"
    if was in _BADNESS:
        return "no longer judged"
    return "newly judged" if now in _BADNESS else "changed"
