"""A scoreboard as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Sequence

from conformance.reporting import wording
from conformance.reporting.changes import comparisons
from conformance.reporting.scoreboard import COUNTED, Scoreboard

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
    blocks = ["# Conformance scoreboard", _table(["implementation", *COUNTED], counts), legend]
    blocks += map(_text, board.caveats())
    for comparison in comparisons(board):
        blocks.append(f"## {_text(comparison.title)}")
        if rows := [[kind, _code(id), was, now] for kind, id, was, now in comparison.rows()]:
            blocks.append(_table(["change", "clause", "before", "after"], rows))
        blocks += map(_text, comparison.remarks)

    blocks.append("## Clauses")
    headings = [_text(column.heading) for column in board.columns]
    for area, members in board.areas.items():
        rows = [[_code(id), *_verdicts(board, id)] for id in members]
        blocks.append(_table([_text(area), *headings], rows))

    for column in board.columns:
        groups = wording.failures(column.report.clauses)
        blocks += [f"## Failures of {_text(column.title)}"] if groups else []
        for heading, seen in groups.items():
            items = (
                f"- {_code(id)}: {_code(wording.one_line(text, _MAX_OBSERVATION))}"
                for id, text in seen.items()
            )
            blocks += [f"{heading}:", "\n".join(items)]
    return "\n\n".join(blocks) + "\n"


def _verdicts(board: Scoreboard, clause_id: str) -> list[str]:
    labels = (wording.label(column.verdict(clause_id)) for column in board.columns)
    return [f"**{label}**" if label == wording.NAMES["silent"] else label for label in labels]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _text(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        return "".join(_ESCAPES.get(each, f"&#{ord(each)};") for each in match[0])

    return _MARKUP.sub(escape, wording.one_line(text, _MAX_LINE))


def _code(text: str) -> str:
    """As code, where GitHub doesn't take a case's "#1" for a link to an issue."""
    return f"`{text}`" if re.fullmatch(r"[a-z.-]+", text) else f"<code>{_text(text)}</code>"
