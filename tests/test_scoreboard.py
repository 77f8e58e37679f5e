"""The published verdicts are those of scoreboard/, to which CI holds each implementation."""

import re
from collections import Counter
from pathlib import Path

import pytest

from conformance import spec
from conformance.reporting.causes import causes
from conformance.reporting.report import Implementation, Report, Verdict
from conformance.reporting.wording import NAMES as NAME_OF
from tests.listed import NAMES, listed_verdicts

ROOT = Path(__file__).parents[1]
VERDICTS = ("pass", "silent", "crash", "differs", "unsupported")
# A failing case or its route rules out the clauses that they build on, which no file records.
CAUSES_OF_THEIR_OWN = {
    "torch": ["checkpoint.tied"],
    "tfjs": ["load.checks-first", "optim.frozen"],
}


def rows_of(page):
    """Each table's rows, as dicts from a column's heading to the cell."""
    for table in re.findall(r"(?:^\|.*\n)+", (ROOT / page).read_text("utf-8"), re.MULTILINE):
        headings, _, *rows = (re.findall(r"[^| ][^|]*(?= \|)", line) for line in table.splitlines())
        yield from (dict(zip(headings, row, strict=True)) for row in rows)


@pytest.mark.parametrize("name", NAMES)
def test_each_cell_has_the_listed_verdict(name):
    rows = [row for row in rows_of("docs/scoreboard.md") if name in row]
    shown = {next(iter(row.values())).strip("`"): row[name].strip("*").split()[0] for row in rows}
    assert shown == listed_verdicts(name)


@pytest.mark.parametrize("page", ["README.md", "docs/scoreboard.md"])
@pytest.mark.parametrize("name", NAMES)
def test_the_counts_are_those_of_the_listed_verdicts(page, name):
    (row,) = (row for row in rows_of(page) if row.get("implementation", "").startswith(f"{name} "))
    listed = listed_verdicts(name)
    shown = {verdict: int(row[NAME_OF[verdict]].split()[0]) for verdict in VERDICTS}
    own = [listed[id] for id, clause in spec.suite_clauses().items() if clause.is_own_design]
    assert Counter(shown) == Counter(listed.values()) - Counter(own)
    assert row["own design"] == f"{own.count('pass')} of {len(own) - own.count('unsupported')}"
    silent = {id: Verdict("fail", "", silent=True) for id in listed if listed[id] == "silent"}
    report = Report(1, "", Implementation(name, ""), silent)
    for clause_id in CAUSES_OF_THEIR_OWN.get(name, ()):
        silent[clause_id].suspects = ()
    assert int(row["silent causes"]) == len(causes(report, "silent"))
