"""A scoreboard as plain text. The counts and the changes come last, where the eye lands."""

import textwrap
from collections.abc import Sequence

from conformance.reporting import wording
from conformance.reporting.changes import comparisons
from conformance.reporting.findings import Detail, findings
from conformance.reporting.scoreboard import COUNTED, MAX_NAME, Scoreboard

_GAP = "  "
Table = Sequence[Sequence[str]]


def render(board: Scoreboard, width: int, detail: Detail) -> str:
    grid = []
    for members in board.areas.values():
        grid += [[""] * (len(board.columns) + 1), ["", *(c.heading for c in board.columns)]]
        grid += [[id, *(wording.label(c.verdict(id)) for c in board.columns)] for id in members]
    blocks = [_aligned(grid[1:], width)]
    for column in board.columns:
        if failed := findings(column.report, width, detail):
            blocks.append([f"== {column.title} ==", *failed])
    blocks.append([f"{name:<13}{meaning}" for name, meaning in wording.LEGEND.items()])
    counts = [[column.title, *board.counts(column)] for column in board.columns]
    caveats = [
        line for text in board.caveats() + board.credits() for line in textwrap.wrap(text, width)
    ]
    blocks += [_aligned([["", *COUNTED], *counts], width), caveats]
    for comparison in comparisons(board):
        rows = [["", kind, id, f"{was} -> {now}"] for kind, id, was, now in comparison.rows()]
        blocks.append([comparison.title, *_aligned(rows, None), *comparison.remarks])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _aligned(table: Table, width: int | None) -> list[str]:
    """Columns that don't fit in `width` continue below, beside a copy of the first."""
    rows = [[wording.one_line(cell, 2 * MAX_NAME) for cell in row] for row in table]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    bands: list[list[int]] = []
    for at in range(1, len(widths)):
        taken = sum(widths[other] + len(_GAP) for other in bands[-1]) if bands else 0
        if not bands or (width is not None and taken + widths[at] > width):
            bands.append([0])
        bands[-1].append(at)
    lines = []
    for band in bands:
        lines += ["", *(_GAP.join(row[at].ljust(widths[at]) for at in band) for row in rows)]
    return [line.rstrip() for line in lines[1:]]
