"""One report's failures as plain text, the worst first."""

import textwrap
from collections.abc import Mapping
from enum import IntEnum

from conformance import spec
from conformance.remedies import Remedy
from conformance.reporting import wording
from conformance.reporting.causes import Cause, causes, heading
from conformance.reporting.report import Report, Verdict, Way

_MARGIN = 12
_MAX_PROSE = 100


class Detail(IntEnum):
    LINES = 0
    """A line for each failure, and each remedy's sentences."""
    SILENT = 1
    """Silent causes in full, unless they are known."""
    ALL = 2


def findings(report: Report, width: int, detail: Detail) -> list[str]:
    # The command that judges one clause again is for whoever wants all of that failure.
    new = [id for id, v in report.clauses.items() if v.verdict == "fail" and not v.known]
    alone = new[0] if len(new) == 1 and detail is Detail.SILENT else None
    lines = []
    for kind in wording.HEADINGS:
        found = causes(report, kind)
        lines += ["", heading(kind, found)] if found else []
        for cause in found:
            if detail is Detail.ALL or alone in (cause.clause_id, *cause.consequences):
                lines += _in_full(cause, width)
            elif detail and kind in ("silent", "error") and not cause.verdict.known:
                lines += _for_a_user(cause, width)
            else:
                lines += _in_brief(cause, width)
    return lines


def explain(clause_id: str, verdict: Verdict, width: int = _MAX_PROSE) -> list[str]:
    """All that is known of one failure or error."""
    fields = _rule(clause_id, width) | wording.particulars(verdict)
    return [_title(clause_id, verdict), *_fields(fields)]


def explain_way(way: Way) -> list[str]:
    fields = {"test": way.test, "routes": way.routes, "case": way.case_text}
    fields |= {"expected": way.expected, "observed": way.observed}
    return _fields({name: wording.inert(text) for name, text in fields.items()})


def _in_full(cause: Cause, width: int) -> list[str]:
    lines = ["", *explain(cause.clause_id, cause.verdict, width)]
    lines += _remedy_lines(cause.remedies, width)
    for clause_id, verdict in cause.consequences.items():
        title, *rest = explain(clause_id, verdict, width - 4)
        follows = f"{title}, following from {cause.clause_id}"
        lines += ["", *(f"    {line}" for line in (follows, *rest))]
    return lines


def _for_a_user(cause: Cause, width: int) -> list[str]:
    """A remedy's script stands in for the case, which is in the suite's own terms."""
    fields = wording.particulars(cause.verdict)
    if cause.remedies:
        remedy = _remedy(cause.remedies[0], width)
        seen = {name: fields[name] for name in fields if name in ("expected", "observed", "note")}
        fields = {"problem": remedy["problem"]} | _shortened(seen, width) | remedy
    else:
        fields = _rule(cause.clause_id, width) | fields
    follows = [id + wording.remarks(verdict) for id, verdict in cause.consequences.items()]
    fields |= {"leads to": "\n".join(follows)}
    others = _remedy_lines(cause.remedies[1:], width)
    return ["", _title(cause.clause_id, cause.verdict), *_fields(fields), *others]


def _in_brief(cause: Cause, width: int) -> list[str]:
    def line(indent: int, clause_id: str, verdict: Verdict) -> str:
        start = f"{' ' * indent + wording.one_line(clause_id, 200):<27} "
        seen = f"{wording.remarks(verdict)} {verdict.observed or verdict.detail}"
        return start + wording.one_line(seen, max(width - len(start), 40))

    lines = [line(2, cause.clause_id, cause.verdict)]
    lines += (line(4, *each) for each in cause.consequences.items())
    for remedy in cause.remedies:
        text = _filled(f"{remedy.problem} {remedy.advice}", width - 28 + _MARGIN)
        lines += textwrap.indent(text, " " * 28).splitlines()
    return lines


def _title(clause_id: str, verdict: Verdict) -> str:
    clause = spec.clauses().get(clause_id)
    level = f" ({clause.level})" if clause else ""
    label = wording.NAMES[wording.standing(verdict)]
    return f"{wording.one_line(clause_id, 200)}{level}: {label}{wording.remarks(verdict)}"


def _rule(clause_id: str, width: int) -> dict[str, str]:
    clause = spec.clauses().get(clause_id)
    return {"clause": _filled(clause.text, width)} if clause else {}


def _remedy_lines(remedies: list[Remedy], width: int) -> list[str]:
    return [line for remedy in remedies for line in _fields(_remedy(remedy, width))]


def _remedy(remedy: Remedy, width: int) -> dict[str, str]:
    return {
        "problem": _filled(remedy.problem, width),
        "given": remedy.setup,
        "see it": remedy.shows,
        "advice": _filled(remedy.advice, width),
        "avoid it": remedy.avoids,
    }


def _filled(text: str, width: int) -> str:
    room = max(min(width, _MAX_PROSE) - _MARGIN, 40)
    return textwrap.fill(text, room, break_on_hyphens=False, break_long_words=False)


def _shortened(fields: Mapping[str, str], width: int) -> dict[str, str]:
    return {name: _filled(wording.one_line(text, 130), width) for name, text in fields.items()}


def _fields(fields: Mapping[str, str]) -> list[str]:
    return [
        f"{f'  {name}:' * (at == 0):<{_MARGIN}}{line}".rstrip()
        for name, text in fields.items()
        for at, line in enumerate(text.splitlines())
    ]
