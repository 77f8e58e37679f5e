"""Which failures follow from others. This groups verdicts, and never changes one."""

from dataclasses import dataclass

from conformance import spec
from conformance.remedies import Remedy, remedy_for
from conformance.reporting.report import DEFAULT_ROUTE, Report, Verdict
from conformance.reporting.wording import HEADINGS, counted, standing


@dataclass(frozen=True)
class Cause:
    """A failure that follows from no other."""

    clause_id: str
    verdict: Verdict
    consequences: dict[str, Verdict]
    remedies: list[Remedy]
    """Its own, and any others of its consequences. They have no part in the grouping."""


def causes(report: Report, kind: str) -> list[Cause]:
    """Those of one standing. The ones that only an injected fault shows come last."""
    failed = {id: verdict for id, verdict in report.clauses.items() if standing(verdict) == kind}

    def root(clause_id: str) -> str:
        verdict = failed[clause_id]
        bases = [failed_id for failed_id in _bases(clause_id, verdict) if failed_id in failed]
        bases = [id for id in bases if _fails_on(failed[id], verdict.route)]
        # What needs an injected fault explains no failure that needs none.
        bases = [id for id in bases if verdict.injected or not failed[id].injected]
        bases.sort(key=lambda id: failed[id].injected != verdict.injected)
        return root(bases[0]) if bases else clause_id

    roots = {id: root(id) if kind != "error" else id for id in failed}
    found = []
    for id in (id for id in failed if roots[id] == id):
        consequences = {c: failed[c] for c in failed if c != id == roots[c]}
        offered = [remedy_for(report.implementation.name, c) for c in (id, *consequences)]
        remedies = [each for each in dict.fromkeys(offered) if each and kind == "silent"]
        found.append(Cause(id, failed[id], consequences, remedies))
    return sorted(found, key=lambda cause: cause.verdict.injected)


def _fails_on(verdict: Verdict, route: str) -> bool:
    """A route that has no bearing on a clause leaves it as the default route has it."""
    usual = verdict.routes.get(DEFAULT_ROUTE, "pass" if verdict.route else "fail")
    return verdict.routes.get(route, usual) != "pass"


def _bases(clause_id: str, verdict: Verdict) -> list[str]:
    clause = spec.clauses().get(clause_id)
    bases = clause.builds_on if clause else ()
    return [id for id in bases if verdict.suspects is None or id in verdict.suspects]


def size(found: list[Cause]) -> str:
    """As "2 causes, in 5 clauses"."""
    clauses = sum(1 + len(cause.consequences) for cause in found)
    return f"{counted(len(found), 'cause')}, in {counted(clauses, 'clause')}"


def heading(kind: str, found: list[Cause]) -> str:
    return f"{HEADINGS[kind]}: {size(found)}"


def cause_of_each(report: Report) -> dict[str, str]:
    """For each failure that follows from another, that other's id."""
    return {
        consequence: cause.clause_id
        for kind in ("silent", "crash", "differs")
        for cause in causes(report, kind)
        for consequence in cause.consequences
    }
