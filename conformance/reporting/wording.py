"""The one place that words a verdict."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping

from conformance import spec
from conformance.reporting.report import Verdict

STANDINGS = ("pass", "silent", "crash", "differs", "unsupported", "error")
NAMES = {name: name for name in STANDINGS} | {"silent": "silent risk"}
NOT_RUN = "not run"
LEGEND = {
    "pass": "The clause held on every case.",
    "pass 9/12": "It held on 9 cases. The other 3 could not be judged.",
    "silent risk": "It fails with a wrong value or a lost update, and no warning.",
    "crash": "It crashes, hangs, or runs out of stack or memory.",
    "differs": "A convention differs, or it fails with a warning or no harm seen.",
    "unsupported": "No case could be judged. This is not a pass.",
    "error": "The adapter went wrong, which leaves no verdict.",
    NOT_RUN: "The report doesn't have the clause.",
}
_CONTROL = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def standing(verdict: Verdict) -> str:
    """The verdict, with failures told apart by what the test saw."""
    if verdict.verdict == "fail":
        return "crash" if verdict.crash else "silent" if verdict.silent else "differs"
    return verdict.verdict


def tally(verdicts: Iterable[Verdict]) -> Counter[str]:
    return Counter(map(standing, verdicts))


def inert(text: str) -> str:
    """Text from an implementation, unable to steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int) -> str:
    line = inert(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 3] + "..."


def is_partial_pass(verdict: Verdict) -> bool:
    return verdict.verdict == "pass" and verdict.cases_unjudged > 0


def label(verdict: Verdict | None) -> str:
    """A verdict in a word or two. None stands for a clause that a report lacks."""
    if verdict is None:
        return NOT_RUN
    if is_partial_pass(verdict):
        return f"pass {verdict.cases_judged}/{verdict.cases_judged + verdict.cases_unjudged}"
    return NAMES[standing(verdict)]


def particulars(verdict: Verdict) -> dict[str, str]:
    """All that a verdict has to say, by heading."""
    # Where there is an observation, the detail only repeats it.
    detail = "" if verdict.observed else verdict.detail
    fields = {
        "case": verdict.case_text,
        "expected": verdict.expected,
        "observed": verdict.observed,
        "error" if verdict.verdict == "error" else "detail": detail,
        "calls": "\n".join(verdict.native_calls),
        "note": verdict.note,
        "again": verdict.rerun,
    }
    return {heading: inert(text) for heading, text in fields.items() if text}


def explain(clause: spec.Clause, verdict: Verdict) -> str:
    """A failure or an error in full."""
    lines = [f"{clause.id} ({clause.level}): {label(verdict)}", textwrap.fill(clause.text, 96), ""]
    for heading, text in particulars(verdict).items():
        lines.append(f"{heading + ':':<10}" + text.replace("\n", "\n" + " " * 10))
    return "\n".join(lines)


def table_by_area(verdicts: Mapping[str, Verdict]) -> list[str]:
    areas: dict[str, list[Verdict]] = {}
    for clause_id, verdict in verdicts.items():
        areas.setdefault(spec.area_of(clause_id), []).append(verdict)
    areas["all"] = list(verdicts.values())

    def row(label: str, cells: Iterable[object]) -> str:
        widths = (len(name) + 2 for name in STANDINGS)
        return f"{label:<12}" + "".join(f"{c:>{w}}" for c, w in zip(cells, widths, strict=True))

    counts = {area: tally(members) for area, members in areas.items()}
    rows = [row(area, (count[name] or "." for name in STANDINGS)) for area, count in counts.items()]
    return [row("area", STANDINGS), *rows]


def failures(verdicts: Mapping[str, Verdict]) -> dict[str, dict[str, str]]:
    """Under a heading for each kind of failure, the worst first: what was seen, by clause."""
    headings = {
        "silent": "Silent risks: the test saw a wrong value, a lost update, a crash or a hang",
        "crash": "Crashes and hangs",
        "differs": "Differs from the contract: a convention, or no harm was seen",
        "error": "Errors in the adapter, which leave no verdict",
    }
    groups: dict[str, dict[str, str]] = {heading: {} for heading in headings.values()}
    for clause_id, verdict in verdicts.items():
        if heading := headings.get(standing(verdict)):
            seen = verdict.observed or verdict.detail
            groups[heading][clause_id] = "(known) " * verdict.known + seen
    return {heading: members for heading, members in groups.items() if members}


def failed_clauses(verdicts: Mapping[str, Verdict], width: int) -> list[str]:
    lines = []
    for heading, members in failures(verdicts).items():
        lines += ["", heading]
        for clause_id, seen in members.items():
            lines.append(f"  {one_line(clause_id, 200):<25} {one_line(seen, max(width - 28, 40))}")
    return lines
