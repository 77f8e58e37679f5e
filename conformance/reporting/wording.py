"""The one place that words a verdict."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from conformance import spec
from conformance.reporting.report import Verdict

STANDINGS = ("pass", "silent", "crash", "differs", "unsupported", "error")
NAMES = {name: name for name in STANDINGS} | {"silent": "silent risk"}
SEVERITY = {"pass": 0, "differs": 1, "crash": 2, "silent": 3}
NOT_RUN = "not run"
OWN_DESIGN = "own design"
LEGEND = {
    "pass": "The clause passed on every case.",
    "pass 9/12": "It passed on 9 cases. The other 3 could not be judged.",
    "silent risk": "It fails with a wrong value or a lost update, and no warning.",
    "crash": "It crashes, hangs, or runs out of stack or memory.",
    "differs": "A convention differs, or it fails with a warning or no harm seen.",
    "unsupported": "No case could be judged. This is not a pass.",
    "error": "The adapter went wrong, which leaves no verdict.",
    NOT_RUN: "The report doesn't have the clause.",
    OWN_DESIGN: "Clauses of one library's own design, apart: passes of those judged.",
}
HEADINGS = {
    "silent": "Silent risks",
    "crash": "Crashes and hangs",
    "differs": "Differences",
    "error": "Errors in the adapter",
}
SCRIPTS = {"shows": "See it happen", "avoids": "Avoid it"}
_CONTROL = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def standing(verdict: Verdict) -> str:
    """The verdict, with failures told apart by what the test saw."""
    if verdict.verdict == "fail":
        return "crash" if verdict.crash else "silent" if verdict.silent else "differs"
    return verdict.verdict


def count_standings(verdicts: Iterable[Verdict]) -> Counter[str]:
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
    text = NAMES[standing(verdict)]
    if is_partial_pass(verdict):
        text += f" {verdict.cases_judged}/{verdict.cases_judged + verdict.cases_unjudged}"
    return f"{text} ({one_line(verdict.code_of, 40)})" if verdict.code_of else text


def remarks(verdict: Verdict) -> str:
    """What a reader must know beside a failure, in brackets after a space, or nothing."""
    holds = {
        "known": verdict.known,
        f"on the route '{one_line(verdict.route, 40)}'": bool(verdict.route),
        "only with an injected fault": verdict.injected,
        "it warns": bool(verdict.warnings),
        f"in {one_line(verdict.code_of, 40)}'s code": bool(verdict.code_of),
    }
    return f" ({', '.join(filter(holds.get, holds))})" if any(holds.values()) else ""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def particulars(verdict: Verdict) -> dict[str, str]:
    """All that a verdict has to say, by heading."""
    # Where there is an observation, the detail only repeats it.
    detail = "" if verdict.observed else verdict.detail
    fields = {
        "case": verdict.case_text,
        "expected": verdict.expected,
        "observed": verdict.observed,
        "error" if verdict.verdict == "error" else "detail": detail,
        "warned": "\n".join(verdict.warnings),
        "routes": "\n".join(f"{name}: {found}" for name, found in verdict.routes.items()),
        "calls": "\n".join(verdict.native_calls),
        "note": verdict.note,
        "again": verdict.rerun,
    }
    return {heading: inert(text) for heading, text in fields.items() if text}


def table_by_area(verdicts: Mapping[str, Verdict]) -> list[str]:
    areas: dict[str, list[Verdict]] = {}
    for clause_id, verdict in verdicts.items():
        areas.setdefault(spec.area_of(clause_id), []).append(verdict)
    areas["all"] = list(verdicts.values())

    def row(label: str, cells: Iterable[object]) -> str:
        widths = (len(name) + 2 for name in STANDINGS)
        return f"{label:<12}" + "".join(f"{c:>{w}}" for c, w in zip(cells, widths, strict=True))

    counts = {area: count_standings(members) for area, members in areas.items()}
    rows = [row(area, (count[name] or "." for name in STANDINGS)) for area, count in counts.items()]
    return [row("area", STANDINGS), *rows]
