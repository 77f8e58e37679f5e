"""The page's parts, in order: the lists of contents, each library's causes, and every clause."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from msgspec.structs import replace

from conformance import __version__, spec
from conformance.remedies import remedy_for
from conformance.reporting import wording
from conformance.reporting.causes import Cause, cause_of_each, causes, size
from conformance.reporting.changes import Comparison, comparisons
from conformance.reporting.page import words
from conformance.reporting.page.markup import (
    Content,
    address,
    badge,
    definitions,
    headings,
    link,
    prose,
    style_of,
    table,
    tag,
)
from conformance.reporting.page.panels import panel
from conformance.reporting.scoreboard import COUNTED, Column, Scoreboard, borrowed

_TITLE = "Conformance scoreboard"
OPENING = "<!DOCTYPE html>"
_FILTERS = {"all": "all clauses", "failing": "failures and errors", "silent": "silent risks"}


def render(board: Scoreboard) -> str:
    return f"{OPENING}\n" + tostring(_Page(board).html(), "unicode", method="html") + "\n"


class _Page:
    def __init__(self, board: Scoreboard) -> None:
        self._board = board
        self._cause_of = {column: cause_of_each(column.report) for column in board.columns}
        # An implementation's name leads to its last report, so that links follow new releases.
        last = {column.report.implementation.name: column for column in board.columns}
        self._keys = {column: column.title for column in board.columns}
        self._keys |= {column: name for name, column in last.items()}
        areas = dict.fromkeys([*words.AREAS, *board.areas])
        self._areas = {area: ids for area in areas if (ids := board.concerning(area))}

    def html(self) -> Element:
        board = self._board
        style, script = (
            files(__package__).joinpath(f"page.{end}").read_text("utf-8") for end in ("css", "js")
        )
        # Below this width the clauses' table would scroll, and lose its headings. It wraps instead.
        style = style.replace(
            "(max-width: 0rem)", f"(max-width: {max(48, 15 + 4.4 * len(board.columns)):.1f}rem)"
        )
        digest = b64encode(sha256(script.encode()).digest()).decode()
        policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", http_equiv="Content-Security-Policy", content=policy),
            tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            tag("title", _TITLE),
            tag("style", style),
            tag("script", script),
        )
        main = tag(
            "main",
            tag("h1", _TITLE),
            tag("p", words.LEAD, f" {words.REFERENCE}" * ("reference" in self._keys.values())),
            *self._contents(),
            *(tag("p", caveat, class_="caveat") for caveat in board.caveats()),
            *map(self._changes, comparisons(board)),
            *map(self._risks, board.columns),
            tag("h2", "Every clause", id="matrix"),
            self._counts(),
            _legend(),
            self._grid(),
            self._runs(),
        )
        panels = (
            self._panel(column, id) for column in board.columns for id in column.report.clauses
        )
        return tag("html", head, tag("body", main, *panels), lang="en")

    def _opener(self, column: Column, clause_id: str, *contents: Content) -> Element:
        return link(address(self._keys[column], clause_id), *(contents or [clause_id]))

    def _panel(self, column: Column, clause_id: str) -> Element:
        name, verdict = column.report.implementation.name, column.report.clauses[clause_id]
        cause, remedy = self._cause_of[column].get(clause_id), None
        if wording.standing(verdict) == "silent":
            remedy = remedy_for(name, clause_id) or remedy_for(name, cause or "")
        follows = (
            tag("span", " It follows from ", self._opener(column, cause), ".") if cause else ""
        )
        id, row = address(self._keys[column], clause_id), f"clause:{address(clause_id)}"
        return panel(id, _title(column), clause_id, verdict, remedy, follows, row)

    def _contents(self) -> list[Element]:
        libraries = []
        for column in self._board.columns:
            number = len(causes(column.report, "silent"))
            count = tag(
                "span", wording.counted(number, "silent cause"), class_="some" * (number > 0)
            )
            judged = tag("span", f"{wording.counted(_judged(column), 'clause')} judged")
            libraries.append(
                link(f"of:{address(self._keys[column])}", tag("b", _heading(column)), count, judged)
            )
        areas = [link(f"area:{address(area)}", words.AREAS.get(area, area)) for area in self._areas]
        return [
            tag("nav", *libraries, class_="libraries", aria_label="Libraries"),
            tag(
                "nav",
                "Compare on: ",
                *areas,
                link("matrix", "Every clause"),
                class_="areas",
                aria_label="Areas",
            ),
        ]

    def _risks(self, column: Column) -> Element:
        silent, crashes = (causes(column.report, kind) for kind in ("silent", "crash"))
        found = f"Silent: {size(silent)}" if silent else "No silent failure"
        crashed = [id for cause in crashes for id in (cause.clause_id, *cause.consequences)]
        links = (part for id in crashed for part in (" ", self._opener(column, id)))
        return tag(
            "section",
            tag("h2", _title(column), " ", tag("small", f"{found}, of {_judged(column)} judged")),
            *(tag("p", line, class_="evidence") for line in borrowed(column.report)),
            tag("ol", *(self._cause(column, cause) for cause in silent)) if silent else "",
            tag("p", "Crashes or hangs:", *links, class_="evidence") if crashed else "",
            id=f"of:{address(self._keys[column])}",
            class_="risks",
        )

    def _cause(self, column: Column, cause: Cause) -> Element:
        follows = [part for id in cause.consequences for part in (" ", self._opener(column, id))]
        remarks = tag("em", wording.remarks(replace(cause.verdict, known=False)))
        opener = self._opener(column, cause.clause_id)
        evidence = tag(
            "p", opener, remarks, " leads to" * bool(follows), *follows, class_="evidence"
        )
        if not cause.remedies:
            seen = wording.one_line(cause.verdict.observed or cause.verdict.detail, 300)
            problem = tag(
                "div", tag("p", "Not kept: ", *_gist(cause.clause_id)), evidence, class_="problem"
            )
            return tag("li", problem, tag("p", f"Observed: {seen}"))
        parts: list[Element] = []
        for remedy in cause.remedies:
            id = next(id for id in (cause.clause_id, *cause.consequences) if id in remedy.clauses)
            scripts = self._opener(
                column, id, "See it happen" + ", and avoid it" * bool(remedy.avoids)
            )
            parts += [
                tag(
                    "div",
                    tag("p", *prose(remedy.problem)),
                    "" if parts else evidence,
                    class_="problem",
                ),
                tag("div", tag("p", *prose(remedy.advice)), scripts, class_="advice"),
            ]
        return tag("li", *parts)

    def _counts(self) -> Element:
        rows = [headings(["implementation", *COUNTED])]
        for column in self._board.columns:
            cells = (
                tag("td", count, class_="zero" if count == "0" else style_of(name))
                for name, count in zip(COUNTED, self._board.counts(column), strict=True)
            )
            rows.append(tag("tr", tag("th", _title(column), scope="row"), *cells))
        return table(tag("tbody", *rows), id="counts")

    def _changes(self, comparison: Comparison) -> Element:
        rows = [
            tag(
                "tr",
                tag("th", tag("code", change.clause_id), scope="row"),
                tag("td", change.kind),
                self._cell(comparison.before, change.clause_id),
                self._cell(comparison.after, change.clause_id),
            )
            for change in comparison.changes
        ]
        top = headings(["clause", "change", "before", "after"])
        return tag(
            "section",
            tag("h2", comparison.title),
            *(tag("p", remark) for remark in comparison.remarks),
            table(tag("tbody", top, *rows)) if rows else "",
            class_="changes",
        )

    def _grid(self) -> Element:
        columns = self._board.columns
        choices = []
        for name, text in _FILTERS.items():
            checked = {"checked": ""} if name == "all" else {}
            radio = tag("input", type="radio", name="show", id=f"show-{name}", **checked)
            choices.append(tag("label", radio, text))
        areas = [
            tag(
                "tbody",
                headings([words.AREAS.get(area, area), *map(_heading, columns)]),
                *(self._row(id, is_home=spec.area_of(id) == area) for id in members),
                id=f"area:{address(area)}",
            )
            for area, members in self._areas.items()
        ]
        return tag(
            "section",
            tag("p", "Choose a verdict to see the clause and the evidence."),
            tag("fieldset", tag("legend", "Show"), *choices),
            table(*areas, id="clauses"),
        )

    def _row(self, clause_id: str, is_home: bool) -> Element:
        clause = spec.clauses().get(clause_id)
        mark = tag("small", wording.OWN_DESIGN) if clause and clause.is_own_design else ""
        heading = tag(
            "th", tag("code", clause_id), " ", mark, tag("p", *_gist(clause_id)), scope="row"
        )
        cells = (self._cell(column, clause_id) for column in self._board.columns)
        return tag(
            "tr", heading, *cells, **({"id": f"clause:{address(clause_id)}"} if is_home else {})
        )

    def _cell(self, column: Column, clause_id: str) -> Element:
        label = wording.label(verdict := column.verdict(clause_id))
        # Where the columns wrap, each cell says whose it is.
        contents: list[Content] = [tag("span", _heading(column), class_="whose"), label]
        contents = [self._opener(column, clause_id, *contents)] if verdict else contents
        follows = " follows" * (clause_id in self._cause_of[column])
        return tag("td", *contents, class_=style_of(label) + follows)

    def _runs(self) -> Element:
        runs = {
            _title(column): ", ".join(
                f"{name} {value}" for name, value in column.settings().items()
            )
            for column in self._board.columns
        }
        made_by = tag("p", f"Made by nn-conformance {__version__}, with SPEC.md {spec.version()}.")
        return tag("footer", tag("h2", "Settings"), definitions(runs.items()), made_by)


def _judged(column: Column) -> int:
    return sum(each.verdict in ("pass", "fail") for each in column.report.clauses.values())


def _legend() -> Element:
    entries = [
        (badge(label, style_of(label)), meaning) for label, meaning in wording.LEGEND.items()
    ]
    follows = badge(wording.NAMES["silent"], "silent-risk follows"), "It follows from another."
    return definitions([*entries[:3], follows, *entries[3:]], class_="legend")


def _title(column: Column) -> str:
    return words.library(column.report.implementation.name, column.title)


def _heading(column: Column) -> str:
    return words.library(column.report.implementation.name, column.heading)


def _gist(clause_id: str) -> list[Content]:
    clause = spec.clauses().get(clause_id)
    return prose(clause.gist) if clause else []
