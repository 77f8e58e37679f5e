"""A scoreboard as one HTML page, with no script and nothing to fetch.

The page is built as a tree, so text is escaped by the serializer and never by hand.
"""

from collections.abc import Iterable
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from msgspec.structs import replace

from conformance import __version__, spec
from conformance.remedies import Remedy
from conformance.reporting import wording
from conformance.reporting.causes import Cause, cause_of_each, causes, size
from conformance.reporting.changes import Comparison, comparisons
from conformance.reporting.report import Verdict
from conformance.reporting.scoreboard import COUNTED, Column, Scoreboard, borrowed

_TITLE = "Conformance scoreboard"
OPENING = "<!DOCTYPE html>"
_LEAD = (
    "What can go wrong in silence, and what to do about it. Each cause gave a wrong value or lost "
    "an update with no warning, or left things changed after an error. A library may never have "
    "promised otherwise."
)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_FILTERS = {"all": "all clauses", "failing": "failures and errors", "silent": "silent risks"}
_HEADINGS = {"calls": "native calls", "again": "run it again"}
Content = Element | str


def render(board: Scoreboard) -> str:
    return f"{OPENING}\n" + tostring(_Page(board).html(), "unicode", method="html") + "\n"


def _remedy(remedy: Remedy, evidence: Content) -> list[Element]:
    scripts = {
        name: _tag("details", _tag("summary", wording.SCRIPTS[name]), _tag("pre", script))
        for name, script in remedy.scripts().items()
    }
    problem = _tag("p", *_prose(remedy.problem), class_="problem")
    advice = _tag("p", *_prose(remedy.advice), class_="advice")
    return [
        _tag("div", problem, evidence, scripts["shows"]),
        _tag("div", advice, scripts.get("avoids", "")),
    ]


class _Page:
    def __init__(self, board: Scoreboard) -> None:
        self._board = board
        self._cause_of = {column: cause_of_each(column.report) for column in board.columns}
        # Ids are positions, since a report's clause ids may be any text.
        self._panel_ids = {
            (column, clause_id): f"cell-{across}-{down}"
            for down, clause_id in enumerate(board.clause_ids())
            for across, column in enumerate(board.columns)
            if clause_id in column.report.clauses
        }

    def html(self) -> Element:
        head = _tag(
            "head",
            _tag("meta", charset="utf-8"),
            _tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
            _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            _tag("title", _TITLE),
            _tag("style", files(__package__).joinpath("page.css").read_text(encoding="utf-8")),
        )
        main = _tag(
            "main",
            _tag("h1", _TITLE),
            _tag("p", _LEAD),
            self._contents(),
            *(_tag("p", caveat, class_="caveat") for caveat in self._board.caveats()),
            *map(self._changes, comparisons(self._board)),
            *(self._risks(column, at) for at, column in enumerate(self._board.columns)),
            _tag("h2", "Every clause", id="matrix"),
            self._counts(),
            _legend(),
            self._grid(),
            self._runs(),
        )
        panels = (
            _panel(column, clause_id, self._cause_of[column].get(clause_id), panel_id)
            for (column, clause_id), panel_id in self._panel_ids.items()
        )
        return _tag("html", head, _tag("body", main, *panels), lang="en")

    def _contents(self) -> Element:
        links = []
        for at, column in enumerate(self._board.columns):
            number = len(causes(column.report, "silent"))
            count = _tag(
                "span", wording.counted(number, "silent cause"), class_="some" * (number > 0)
            )
            judged = _tag("span", f"{wording.counted(_judged(column), 'clause')} judged")
            links.append(_tag("a", _tag("b", column.heading), count, judged, href=f"#risks-{at}"))
        clauses = _tag("span", f"{len(self._board.clause_ids())}, side by side")
        return _tag(
            "nav", *links, _tag("a", _tag("b", "Every clause"), " ", clauses, href="#matrix")
        )

    def _risks(self, column: Column, at: int) -> Element:
        silent, crashes = (causes(column.report, kind) for kind in ("silent", "crash"))
        found = f"Silent: {size(silent)}" if silent else "No silent failure"
        crashed = [
            part
            for cause in crashes
            for id in (cause.clause_id, *cause.consequences)
            for part in (" ", self._opener(column, id))
        ]
        return _tag(
            "section",
            _tag("h2", column.title, " ", _tag("small", f"{found}, of {_judged(column)} judged")),
            *(_tag("p", line, class_="evidence") for line in borrowed(column.report)),
            _tag("ol", *(self._cause(column, cause) for cause in silent)) if silent else "",
            _tag("p", "Crashes or hangs:", *crashed, class_="evidence") if crashed else "",
            id=f"risks-{at}",
            class_="risks",
        )

    def _cause(self, column: Column, cause: Cause) -> Element:
        follows = [part for id in cause.consequences for part in (" ", self._opener(column, id))]
        evidence = _tag(
            "p",
            self._opener(column, cause.clause_id),
            _tag("em", wording.remarks(replace(cause.verdict, known=False))),
            " leads to" if follows else "",
            *follows,
            class_="evidence",
        )
        if not cause.remedies:
            seen = wording.one_line(cause.verdict.observed or cause.verdict.detail, 300)
            problem = _tag("p", "Not kept: ", *_gist(cause.clause_id), class_="problem")
            return _tag("li", _tag("div", problem, evidence), _tag("p", f"Observed: {seen}"))
        first, *others = cause.remedies
        return _tag("li", *_remedy(first, evidence), *(x for r in others for x in _remedy(r, "")))

    def _opener(self, column: Column, clause_id: str) -> Element:
        return _tag("button", clause_id, popovertarget=self._panel_ids[column, clause_id])

    def _counts(self) -> Element:
        rows = [_headings(["implementation", *COUNTED])]
        for column in self._board.columns:
            cells = (
                _tag("td", count, class_="zero" if count == "0" else _style(name))
                for name, count in zip(COUNTED, self._board.counts(column), strict=True)
            )
            rows.append(_tag("tr", _tag("th", column.title, scope="row"), *cells))
        return _table(_tag("tbody", *rows), id="counts")

    def _changes(self, comparison: Comparison) -> Element:
        rows = [
            _tag(
                "tr",
                _tag("th", _tag("code", change.clause_id), scope="row"),
                _tag("td", change.kind),
                self._cell(comparison.before, change.clause_id),
                self._cell(comparison.after, change.clause_id),
            )
            for change in comparison.changes
        ]
        headings = _headings(["clause", "change", "before", "after"])
        return _tag(
            "section",
            _tag("h2", comparison.title),
            *(_tag("p", remark) for remark in comparison.remarks),
            _table(_tag("tbody", headings, *rows)) if rows else "",
            class_="changes",
        )

    def _grid(self) -> Element:
        columns = self._board.columns
        choices = []
        for name, text in _FILTERS.items():
            checked = {"checked": ""} if name == "all" else {}
            radio = _tag("input", type="radio", name="show", id=f"show-{name}", **checked)
            choices.append(_tag("label", radio, text))
        areas = [
            _tag(
                "tbody",
                _headings([area, *(column.heading for column in columns)]),
                *(
                    _tag("tr", _row_heading(id), *(self._cell(column, id) for column in columns))
                    for id in members
                ),
            )
            for area, members in self._board.areas.items()
        ]
        return _tag(
            "section",
            _tag("p", "Choose a verdict to see the clause and the evidence."),
            _tag("fieldset", _tag("legend", "Show"), *choices),
            _table(*areas, id="clauses"),
        )

    def _cell(self, column: Column, clause_id: str) -> Element:
        verdict = column.verdict(clause_id)
        # On a narrow screen the columns wrap, and each cell says whose it is.
        contents: list[Content] = [
            _tag("span", column.heading, class_="whose"),
            wording.label(verdict),
        ]
        if verdict is not None:
            contents = [_tag("button", *contents, popovertarget=self._panel_ids[column, clause_id])]
        follows = " follows" * (clause_id in self._cause_of[column])
        return _tag("td", *contents, class_=_style_of(verdict) + follows)

    def _runs(self) -> Element:
        runs = {
            column.title: ", ".join(f"{name} {value}" for name, value in column.settings().items())
            for column in self._board.columns
        }
        made_by = _tag("p", f"Made by nn-conformance {__version__}, with SPEC.md {spec.version()}.")
        return _tag("footer", _tag("h2", "Settings"), _definitions(runs.items()), made_by)


def _judged(column: Column) -> int:
    return sum(each.verdict in ("pass", "fail") for each in column.report.clauses.values())


def _legend() -> Element:
    entries = [(_badge(label, _style(label)), meaning) for label, meaning in wording.LEGEND.items()]
    follows = _badge(wording.NAMES["silent"], "silent-risk follows"), "It follows from another."
    return _definitions([*entries[:3], follows, *entries[3:]], class_="legend")


def _row_heading(clause_id: str) -> Element:
    clause = spec.clauses().get(clause_id)
    marks = [clause.level] * (clause.level != "MUST") if clause else []
    marks += [wording.OWN_DESIGN] * bool(clause and clause.is_own_design)
    level = _tag("small", " · ".join(marks)) if marks else ""
    return _tag(
        "th", _tag("code", clause_id), " ", level, _tag("p", *_gist(clause_id)), scope="row"
    )


def _gist(clause_id: str) -> list[Content]:
    clause = spec.clauses().get(clause_id)
    return _prose(clause.gist) if clause else []


def _prose(text: str) -> list[Content]:
    """The project's own text, in which backticks are the only markup."""
    return [_tag("samp", piece) if at % 2 else piece for at, piece in enumerate(text.split("`"))]


def _panel(column: Column, clause_id: str, cause: str | None, panel_id: str) -> Element:
    verdict = column.report.clauses[clause_id]
    evidence = [
        (_HEADINGS.get(heading, heading), _tag("pre", text, class_=heading))
        for heading, text in wording.particulars(verdict).items()
    ]
    badge = _badge(wording.NAMES[wording.standing(verdict)], _style_of(verdict))
    follows = f". It follows from {cause}." if cause else ""
    return _tag(
        "div",
        _tag("button", "Close", popovertarget=panel_id, popovertargetaction="hide"),
        _tag("h2", _tag("code", clause_id), id=f"{panel_id}-title"),
        _tag("p", badge, f" {column.title}{wording.remarks(verdict)}{follows}"),
        _clause_text(spec.clauses().get(clause_id)),
        _definitions(evidence),
        id=panel_id,
        popover="",
        role="dialog",
        aria_labelledby=f"{panel_id}-title",
    )


def _clause_text(clause: spec.Clause | None) -> Element:
    if clause is None:
        return _tag("p", f"Version {spec.version()} of SPEC.md doesn't have this clause.")
    text = _tag("p", *_prose(clause.text))
    return _tag("blockquote", _tag("small", f"{clause.level} · {clause.risk}"), text)


def _badge(label: str, style: str) -> Element:
    return _tag("span", label, class_=f"badge {style}")


def _style(label: str) -> str:
    return "in-part" if label.startswith("pass ") else label.replace(" ", "-")


def _style_of(verdict: Verdict | None) -> str:
    return _style(wording.label(verdict and replace(verdict, code_of="")))


def _headings(texts: Iterable[str]) -> Element:
    return _tag("tr", *(_tag("th", text, scope="col") for text in texts))


def _table(*bodies: Element, **attributes: str) -> Element:
    return _tag("div", _tag("table", *bodies, **attributes), class_="scrolls")


def _definitions(entries: Iterable[tuple[Content, Content]], **attributes: str) -> Element:
    pairs = (_tag("div", _tag("dt", term), _tag("dd", meaning)) for term, meaning in entries)
    return _tag("dl", *pairs, **attributes)


def _tag(name: str, /, *contents: Content, **attributes: str) -> Element:
    element = Element(name, {k.rstrip("_").replace("_", "-"): v for k, v in attributes.items()})
    for content in contents:
        if not isinstance(content, str):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + wording.inert(content)
        else:
            element.text = (element.text or "") + wording.inert(content)
    return element
