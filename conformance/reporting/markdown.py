"""A scoreboard as GitHub-flavoured Markdown."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from conformance import spec
from conformance.remedies import Remedy
from conformance.reporting import wording
from conformance.reporting.causes import Cause, causes, heading
from conformance.reporting.changes import comparisons
from conformance.reporting.report import Verdict
from conformance.reporting.scoreboard import COUNTED, Column, Scoreboard

OPENING = "# Conformance scoreboard"
_MAX_LINE = 1000
_MAX_OBSERVATION = 300
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~$@{}]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word is no emphasis
    r"|:(?=\S)|(?<=www)\."  # bare links, and emoji
    r"|^[#+=-]|(?<= )#+$|^\d+[.)](?= )",  # headings and lists
    re.IGNORECASE,
)
# GitHub finds mail addresses after it has read the entities, so only an element splits one.
_ESCAPES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "&#64;<wbr>"}
_ESCAPES |= {character: "\\" + character for character in "\\`*_[]"}


def render(board: Scoreboard) -> str:
    counts = [[_text(column.title), *board.counts(column)] for column in board.columns]
    legend = "\n".join(f"- **{name}**: {meaning}" for name, meaning in wording.LEGEND.items())
    blocks = [OPENING, _table(["implementation", *COUNTED], counts), legend]
    blocks += map(_text, board.caveats() + board.credits())
    for comparison in comparisons(board):
        blocks.append(f"## {_text(comparison.title)}")
        if rows := [[kind, _code(id), was, now] for kind, id, was, now in comparison.rows()]:
            blocks.append(_table(["change", "clause", "before", "after"], rows))
        blocks += map(_text, comparison.remarks)

    for column in board.columns:
        blocks += _failures(column)

    blocks.append("## Clauses")
    headings = [_text(column.heading) for column in board.columns]
    for area, members in board.areas.items():
        rows = [[_code(id), *_verdicts(board, id), _gist(id)] for id in members]
        blocks.append(_table([_text(area), *headings, "the clause asks"], rows))
    return "\n\n".join(blocks) + "\n"


def _failures(column: Column) -> list[str]:
    blocks = []
    for kind in wording.HEADINGS:
        if found := causes(column.report, kind):
            blocks += [f"### {heading(kind, found)}", "\n".join(map(_item, found))]
    return [f"## Failures of {_text(column.title)}", *blocks] if blocks else []


def _item(cause: Cause) -> str:
    seen = _seen(cause.clause_id, cause.verdict)
    follows = [f"- Leads to {_seen(*each)}" for each in cause.consequences.items()]
    lines = [seen, *follows]
    for at, remedy in enumerate(cause.remedies):
        sentences = f"**{_prose(remedy.problem)}** {_prose(remedy.advice)}"
        lines = [*lines, sentences] if at else [sentences, f"- {seen}", *follows]
        lines += ["", *_scripts(remedy)]
    return "- " + textwrap.indent("\n".join(lines), "  ").lstrip()


def _seen(clause_id: str, verdict: Verdict) -> str:
    def quoted(text: str) -> str:
        return _code(wording.one_line(text, _MAX_OBSERVATION))

    remarks = f" {_text(wording.remarks(verdict))}".rstrip()
    warned = "".join(f", warning {quoted(text)}" for text in verdict.warnings)
    return f"{_code(clause_id)}{remarks}: {quoted(verdict.observed or verdict.detail)}{warned}"


def _scripts(remedy: Remedy) -> list[str]:
    lines = []
    for name, script in remedy.scripts().items():
        lines += [f"<details><summary>{wording.SCRIPTS[name]}</summary>", ""]
        lines += [f"```{remedy.language}", *script.splitlines(), "```", "", "</details>"]
    return [*lines, ""]


def _verdicts(board: Scoreboard, clause_id: str) -> list[str]:
    labels = (_text(wording.label(column.verdict(clause_id))) for column in board.columns)
    return [f"**{text}**" if text.startswith(wording.NAMES["silent"]) else text for text in labels]


def _gist(clause_id: str) -> str:
    clause = spec.clauses().get(clause_id)
    if clause is None:
        return ""
    return _prose(clause.gist) + f" *({wording.OWN_DESIGN})*" * clause.is_own_design


def _prose(text: str) -> str:
    """The project's own text, in which backticks are the only markup."""
    return re.sub(r"(`[^`]*`)|[*_<\[|]", lambda match: match[1] or "\\" + match[0], text)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _text(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return "".join(_ESCAPES.get(each, f"&#{ord(each)};") for each in match[0])

    return _MARKUP.sub(escape, wording.one_line(text, _MAX_LINE))


def _code(text: str) -> str:
    """As code, where GitHub doesn't take a case's "#1" for a link to an issue."""
    return f"`{text}`" if re.fullmatch(r"[a-z.-]+", text) else f"<code>{_text(text)}</code>"
