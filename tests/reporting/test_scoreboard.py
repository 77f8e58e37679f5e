"""What the formats show: verdicts, counts and changes."""

import html
import json
import re

import pytest

from conformance import spec
from conformance.remedies import remedy_for
from tests.reporting.support import (
    CRASH,
    DIFFERS,
    ERROR,
    MIXED,
    PARTIAL,
    PASS,
    SILENT,
    STORED,
    UNSUPPORTED,
    report,
)

OWN = [id for id, clause in spec.suite_clauses().items() if clause.is_own_design]
PORTABLE = [id for id in spec.suite_clauses() if id not in OWN]
CLAUSES = len(PORTABLE)


def changes(shown):
    return re.findall(r"^  (\S.*?)  +(\S+)  +(.+ -> .+)$", shown.terminal, re.M)


def test_clauses_are_rows_and_implementations_are_columns(show):
    shown = show(report(MIXED), report({"load.rollback": PASS}, "two"))
    assert shown.row("load.rollback") == ["silent risk", "pass"]
    assert shown.row("walk.no-root") == ["differs", "not run"]
    assert "| load | one | two |" in shown.markdown
    assert "| `load.rollback` | **silent risk** | pass |" in shown.markdown


def test_rows_are_in_the_order_of_the_specification(show):
    shown = show(report(dict.fromkeys(sorted(spec.suite_clauses()), PASS)))
    assert re.findall(r"^(\S+) +pass$", shown.terminal, re.M) == list(spec.suite_clauses())
    assert shown.row("one 1.0") == ["0", str(CLAUSES), *["0"] * 6, f"{len(OWN)} of {len(OWN)}"]


def test_each_standing_has_its_own_count(show):
    verdicts = [PASS] * 5 + [PARTIAL] + [SILENT] * 2 + [DIFFERS] * 3 + [UNSUPPORTED] * 4 + [ERROR]
    verdicts += [CRASH] * 5
    apart = dict(zip(OWN, [PASS, DIFFERS, UNSUPPORTED, ERROR], strict=False))
    shown = show(report(dict(zip(PORTABLE, verdicts, strict=False)) | apart))
    counts = ["2", "6 (1 in part)", "2", "5", "3", "4", "2", str(CLAUSES - 21), "1 of 2"]
    assert re.search(
        "silent causes +pass +silent risk +crash +differs +unsupported", shown.terminal
    )
    assert shown.row("one 1.0") == counts
    assert f"| one 1.0 | {' | '.join(counts)} |" in shown.markdown


def test_a_pass_with_unjudged_cases_says_so(show):
    shown = show(report({"load.shape": PARTIAL | {"cases_judged": 5}}))
    assert all("pass 5/8" in text for text in shown.everywhere())
    assert "3 not judged: no cycles" in shown.html


def test_a_remedy_is_shown_with_its_own_framework_and_only_for_a_silent_failure(show):
    remedy = remedy_for("torch", "state.copies")
    texts = [remedy.advice.split("`")[0][:20], remedy.avoids.splitlines()[0]]
    shown = show(report({"state.copies": SILENT}, "torch"), options=["-v"])
    for document in map(html.unescape, shown.everywhere()):
        assert all(text in document for text in texts)
    shown = show(report({"state.copies": DIFFERS}, "torch"), report({"state.copies": SILENT}))
    assert not any(text in document for text in texts for document in shown.everywhere())


def test_a_known_failure_is_still_a_failure(show):
    shown = show(report({"load.rollback": SILENT | {"known": True}}))
    assert shown.row("one 1.0")[:3] == ["1", "0", "1"]
    assert "(known) w is" in shown.terminal


def test_a_minimal_report_opens_whole(show):
    shown = show(report({"load.checks-first": {"verdict": "fail", "detail": "half loaded"}}))
    assert shown.row("load.checks-first") == ["differs"]
    assert all("half loaded" in text for text in shown.everywhere())


def test_a_report_of_no_clauses_opens(show):
    assert show(report({})).row("one 1.0") == ["0"] * 7 + [str(CLAUSES), "0 of 0"]


def test_clauses_and_fields_of_a_later_release_are_kept_or_passed_over(show):
    clauses = {"zoo.new": SILENT | {"later": [1]}, "load.new": PASS, "load.shape": PASS}
    shown = show(report(clauses, spec_version="1.7", later={}))
    assert re.findall(r"^(\w+\.\w+)  ", shown.terminal, re.M) == [*reversed(clauses)]
    assert shown.row("one 1.0")[:3] == ["1", "2", "1"]
    assert all("zoo.new" in text and "version 1.7" in text for text in shown.everywhere())


def test_a_replay_is_not_taken_for_a_full_run(show):
    shown = show(report({"load.shape": PASS}, run={"examples": 0}))
    assert all("is a replay" in text for text in shown.everywhere())


def test_a_stored_report_of_format_1_still_reads(show):
    """Never regenerate this file: it stands for the reports that users have kept."""
    shown = show(json.loads(STORED.read_text(encoding="utf-8")))
    assert shown.row("load.missing-key") == ["pass 28/52"]
    assert shown.row("load.rollback") == ["silent risk"]
    assert shown.row("walk.no-root") == ["differs"]
    assert shown.row("tape.reset") == ["unsupported"]
    for evidence in ("block.restore(arrays)", "--clause load.rollback", "documented to begin"):
        assert evidence in shown.html


def test_columns_that_do_not_fit_the_terminal_continue_below(show, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = show(*(report({"tape.reset": UNSUPPORTED}, f"library{n}") for n in range(8)))
    rows = re.findall(r"^tape\.reset.*", shown.terminal, re.M)
    assert sum(row.count("unsupported") for row in rows) == 8
    assert max(map(len, shown.terminal.splitlines())) <= 80


@pytest.mark.parametrize(
    ("before", "after", "kind", "verdicts"),
    [
        (PASS, SILENT, "worse", "pass -> silent risk"),
        (DIFFERS, SILENT, "worse", "differs -> silent risk"),
        (DIFFERS, CRASH, "worse", "differs -> crash"),
        (SILENT, CRASH, "changed", "silent risk -> crash"),
        (DIFFERS, PASS, "better", "differs -> pass"),
        (PASS, UNSUPPORTED, "no longer judged", "pass -> unsupported"),
        (SILENT, UNSUPPORTED, "no longer judged", "silent risk -> unsupported"),
        (SILENT, ERROR, "no longer judged", "silent risk -> error"),
        (UNSUPPORTED, DIFFERS, "newly judged", "unsupported -> differs"),
        (ERROR, UNSUPPORTED, "changed", "error -> unsupported"),
        (PASS, PARTIAL, "no longer judged", "pass -> pass 9/12"),
        (DIFFERS, DIFFERS | {"observed": "other"}, "changed", "differs -> differs"),
    ],
)
def test_two_runs_show_what_changed(show, before, after, kind, verdicts):
    shown = show(
        report(MIXED | {"load.shape": before}), report(MIXED | {"load.shape": after}, version="2.0")
    )
    assert changes(shown) == [(kind, "load.shape", verdicts)]
    assert f"| {kind} | `load.shape` | {verdicts.replace('->', '|')} |" in shown.markdown
    assert all("Changes from one 1.0 to one 2.0" in text for text in shown.everywhere())


def test_the_worst_change_comes_first(show):
    first, second = "load.shape", "walk.cycle"
    shown = show(report({first: DIFFERS, second: PASS}), report({first: PASS, second: DIFFERS}))
    assert [kind for kind, *_ in changes(shown)] == ["worse", "better"]


def test_equal_runs_are_told_apart_by_file_and_have_no_changes(show):
    shown = show(report(MIXED), report(MIXED | {"load.rollback": SILENT | {"known": True}}))
    assert "Changes from one 1.0 (0.json) to one 1.0 (1.json)" in shown.terminal
    assert all("Changed: none" in text for text in shown.everywhere())


def test_the_same_failure_on_another_case_is_no_change(show):
    other = SILENT | {"case_text": "a smaller tree", "observed": "w is [7.]"}
    assert changes(show(report({"load.shape": SILENT}), report({"load.shape": other}))) == []


def test_a_failure_that_was_not_run_again_is_not_mended(show):
    shown = show(report({"load.shape": SILENT}), report({"walk.cycle": PASS}))
    assert changes(shown) == []
    assert "Only in the earlier run: 1 (load.shape)" in shown.terminal
    assert "Only in the later run: 1 (walk.cycle)" in shown.terminal


def test_other_settings_are_named_beside_the_changes(show):
    shown = show(*(report(MIXED, run={"seed": seed, "rtol": 0.1}) for seed in (0, 4)))
    assert "The settings differ too: seed 0 -> 4." in shown.terminal


def test_only_successive_runs_of_one_implementation_are_compared(show):
    runs = [("one", "1"), ("two", "1"), ("one", "2"), ("one", "3")]
    shown = show(*(report(MIXED, *run) for run in runs))
    titles = re.findall("^Changes from (.*)", shown.terminal, re.M)
    assert titles == ["one 1 to one 2", "one 2 to one 3"]
