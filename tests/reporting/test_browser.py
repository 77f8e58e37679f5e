"""The page in Chromium, offline and with scripts off."""

import importlib.util
import os
import shutil

import pytest

from conformance import spec
from conformance.remedies import remedy_for
from tests.reporting.support import (
    HOSTILE,
    MIXED,
    PASS,
    SILENT,
    UNSUPPORTED,
    hostile_reports,
    report,
)

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None or importlib.util.find_spec("playwright") is None:
        reason = "this needs chromium on PATH and the package playwright"
        if os.environ.get("CI") and os.environ.get("REQUIRE_BROWSER") == "1":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, show):
    """Opens the page of some reports, and in the end checks that it asked for nothing else."""
    contexts, requests = [], []

    def visit(*reports, width=1200, scripts=False):
        viewport = {"width": width, "height": 700}
        context = browser.new_context(viewport=viewport, java_script_enabled=scripts, offline=True)
        contexts.append(context)
        page = context.new_page()
        page.goto(show(*reports).page.as_uri())
        requests.extend(page.evaluate("performance.getEntriesByType('resource').map(r => r.name)"))
        return page

    yield visit
    for context in contexts:
        context.close()
    assert requests == []


def cell(page, clause_id, column=0):
    return page.locator("#clauses tr", has_text=clause_id).locator("td").nth(column)


def open_panel(page):
    return page.locator("[popover]:visible")


def test_a_cell_opens_to_the_clause_and_the_evidence(visit):
    page = visit(report({"load.rollback": PASS}, "two"), report(MIXED))
    assert open_panel(page).count() == 0
    cell(page, "load.rollback", 1).click()
    text = open_panel(page).inner_text()
    assert "one 1.0" in text
    assert spec.clauses()["load.rollback"].text in text
    for field in ("case_text", "expected", "observed", "note", "rerun"):
        assert SILENT[field] in text
    assert "\n".join(SILENT["native_calls"]) in text
    open_panel(page).get_by_role("button", name="Close").click()
    assert open_panel(page).count() == 0


def test_the_keyboard_opens_and_closes_a_cell(visit):
    page = visit(report(MIXED))
    cell(page, "load.missing-key").get_by_role("button").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "3 not judged: no cycles" in open_panel(page).inner_text()
    page.keyboard.press("Escape")
    assert open_panel(page).count() == 0


def test_the_counts_and_the_filters_agree(visit):
    page = visit(report(MIXED))
    counts = page.locator("#counts td").all_inner_texts()
    assert [*counts[:5], counts[-1]] == ["1", "2 (1 in part)", "1", "0", "0", "0 of 1"]
    for choice, clause_ids in {
        "silent risks": {"load.rollback"},
        "failures and errors": {"load.rollback", "walk.no-root", "walk.cycle"},
        "all clauses": set(MIXED),
    }.items():
        page.get_by_label(choice).check()
        assert set(page.locator("#clauses th code:visible").all_inner_texts()) == clause_ids


def test_a_change_opens_to_both_runs(visit):
    page = visit(report(MIXED), report(MIXED | {"load.rollback": PASS}, version="2.0"))
    for button, title in (("silent risk", "one 1.0"), ("pass", "one 2.0")):
        page.locator(".changes").get_by_role("button", name=button).click()
        assert title in open_panel(page).inner_text()
        page.keyboard.press("Escape")


def test_a_phone_shows_every_verdict_without_scrolling_sideways(visit):
    clauses = MIXED | {"load.rollback": SILENT | {"observed": "x" * 900, "case_text": "y" * 200}}
    page = visit(*(report(clauses, f"library{n}") for n in range(12)), width=360)
    last = cell(page, "load.rollback", 11)
    assert last.inner_text().split("\n") == ["library11", "silent risk"]
    assert last.bounding_box()["x"] + last.bounding_box()["width"] <= 360
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    cell(page, "load.rollback", 5).click()
    assert page.locator("#clauses code", has_text="load.rollback").bounding_box()["x"] >= 0
    box = open_panel(page).bounding_box()
    assert 0 <= box["x"] <= box["x"] + box["width"] <= 360
    assert open_panel(page).evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def test_a_dozen_columns_fit_a_laptop_and_each_row_says_what_it_asks(visit):
    clauses = dict.fromkeys(spec.suite_clauses(), UNSUPPORTED)
    page = visit(*(report(clauses, f"library{n}") for n in range(12)), width=1280)
    assert page.locator("#clauses").bounding_box()["width"] <= 1280 - 32
    row = page.locator("#clauses tr", has_text="checkpoint.missing")
    assert "If the file lacks a tensor that the model has, the load fails." in row.inner_text()


@pytest.mark.parametrize("width", [360, 1200])
def test_the_page_opens_with_what_goes_wrong_and_what_to_do(visit, width):
    remedy = remedy_for("torch", "state.copies")
    page = visit(report({"state.copies": SILENT}, "torch"), report(MIXED), width=width)
    for sentence in (remedy.problem, remedy.advice):
        assert page.get_by_text(sentence.replace("`", "")).bounding_box()["y"] < 700
    page.get_by_text("Avoid it", exact=True).click()
    assert page.locator("pre:visible").inner_text() == remedy.scripts()["avoids"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("link", name="one").click()
    page.locator(":target").get_by_role("button", name="load.rollback").click()
    assert SILENT["observed"] in open_panel(page).inner_text()


def test_markup_from_an_implementation_is_shown_and_not_run(visit):
    text = "\n".join(HOSTILE)
    page = visit(*hostile_reports(text), scripts=True)
    page.locator("#clauses .silent-risk").first.click()
    assert open_panel(page).locator("pre").all_text_contents() == [text] * 6
    assert page.title() == "Conformance scoreboard"
    assert page.locator("script, img, a:not([href^='#'])").count() == 0
    assert page.locator("h1").count() == 1
