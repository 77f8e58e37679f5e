"""The one place that words a verdict."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping

from conformance import spec
from conformance.reporting.report import Verdict

STANDINGS = ("pass", "silent", "differs", "unsupported", "error")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def standing(verdict: Verdict) -> str:
    """The verdict, with failures told apart by whether the test saw harm."""
    if verdict.verdict == "fail":
        return "silent" if verdict.silent else "differs"
    return verdict.verdict


def tally(verdicts: Iterable[Verdict]) -> Counter[str]:
    return Counter(map(standing, verdicts))


def inert(text: str) -> str:
    """Text from an implementation, unable to steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, width: int) -> str:
    line = inert(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 3] + "..."


def explain(clause: spec.Clause, verdict: Verdict) -> str:
    """A failure or an error in full."""
    risk = {"silent": "silent risk"}.get(standing(verdict), standing(verdict))
    fields = {
        "case": verdict.case_text,
        "expected": verdict.expected,
        "observed": verdict.observed,
        "error": verdict.detail if verdict.verdict == "error" else "",
        "calls": "\n".join(verdict.native_calls),
        "note": verdict.note,
        "again": verdict.rerun,
    }
    lines = [f"{clause.id} ({clause.level}): {risk}", textwrap.fill(clause.text, 96), ""]
    for label, text in fields.items():
        if text:
            lines.append(f"{label + ':':<10}" + inert(text).replace("\n", "\n" + " " * 10))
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


def failed_clauses(verdicts: Mapping[str, Verdict], width: int) -> list[str]:
    headings = {
        "silent": "Silent risks: the test saw a wrong value, a lost update, a crash or a hang",
        "differs": "Differs from the contract, with no harm seen",
        "error": "Errors in the adapter, which leave no verdict",
    }
    lines = []
    for name, heading in headings.items():
        members = {id: verdict for id, verdict in verdicts.items() if standing(verdict) == name}
        lines += ["", heading] if members else []
        for clause_id, verdict in members.items():
            text = "(known) " * verdict.known + (verdict.observed or verdict.detail)
            lines.append(f"  {clause_id:<26}{one_line(text, max(width - 28, 40))}")
    return lines
