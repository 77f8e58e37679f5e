"""The page in Chromium, offline. Most of it must work with scripts off."""

import importlib.util
import os
import re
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

    def visit(*reports, width=1200, scripts=False, at=""):
        viewport = {"width": width, "height": 700}
        context = browser.new_context(viewport=viewport, java_script_enabled=scripts, offline=True)
        contexts.append(context)
        page = context.new_page()
        page.goto(show(*reports).page.as_uri() + at)
        requests.extend(page.evaluate("performance.getEntriesByType('resource').map(r => r.name)"))
        return page

    yield visit
    for context in contexts:
        context.close()
    assert requests == []


def cell(page, clause_id, column=0):
    return page.locator(f'[id="clause:{clause_id}"]').locator("td").nth(column)


def open_panel(page):
    return page.locator(".panel:visible")


def test_a_cell_opens_to_the_clause_and_the_evidence(visit):
    page = visit(report({"load.rollback": PASS}, "two"), report(MIXED))
    assert open_panel(page).count() == 0
    cell(page, "load.rollback", 1).click()
    text = open_panel(page).text_content()
    assert "one 1.0" in text
    assert spec.clauses()["load.rollback"].text.replace("`", "") in text
    for field in ("case_text", "expected", "observed", "note", "rerun"):
        assert SILENT[field] in text
    assert "\n".join(SILENT["native_calls"]) in text
    open_panel(page).get_by_role("link", name="Close").click()
    assert open_panel(page).count() == 0


def focus(page):
    return page.locator(":focus")


@pytest.mark.parametrize("scripts", [False, True])
def test_an_address_opens_its_cell_also_after_the_reports_change(visit, scripts):
    page = visit(report(MIXED), scripts=scripts)
    cell(page, "load.rollback").click()
    address = "#" + page.url.partition("#")[2]
    assert address == "#one/load.rollback"
    page.go_back()
    assert open_panel(page).count() == 0
    later = report({"load.rollback": PASS, "load.dtype": SILENT}, version="2.0")
    page = visit(report(MIXED, "two"), report(MIXED), later, scripts=scripts, at=address)
    assert "one 2.0: load.rollback" in open_panel(page).inner_text()
    open_panel(page).get_by_role("link", name="Close").click()
    page.wait_for_url("**#clause:load.rollback")
    assert open_panel(page).count() == 0
    assert 0 <= cell(page, "load.rollback").bounding_box()["y"] < 700


@pytest.mark.parametrize("scripts", [False, True])
def test_the_keyboard_stays_in_a_panel_and_copies_a_script(visit, scripts):
    page = visit(report(MIXED | {"state.copies": SILENT}, "torch"), scripts=scripts)
    page.locator(".advice a[href$='state.copies']").focus()
    page.keyboard.press("Enter")
    page.locator(".panel:focus").wait_for()
    for key in ["Tab"] * 12 + ["Shift+Tab"] * 12:
        page.keyboard.press(key)
        assert page.locator("main :focus").count() == 0
        assert not scripts or page.locator(".panel:target :focus").count() == 1
    open_panel(page).focus()
    for _ in range(4 if scripts else 3):  # past Close and the first script
        page.keyboard.press("Tab")
    for key in ["Enter"] if scripts else ["Control+a", "Control+c"]:
        page.keyboard.press(key)
    if scripts:
        page.get_by_text("Copied").wait_for()
    page.goto("data:text/html,<textarea autofocus></textarea>")
    page.locator("textarea").press("Control+v")
    assert (
        page.locator("textarea").input_value()
        == remedy_for("torch", "state.copies").scripts()["avoids"]
    )


def test_escape_closes_a_panel_and_returns_to_its_cell(visit):
    page = visit(report(MIXED), scripts=True)
    cell(page, "load.missing-key").get_by_role("link").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "3 not judged: no cycles" in page.locator(".panel:focus").inner_text()
    page.keyboard.press("Escape")
    assert page.locator("main :focus").get_attribute("href") == "#one/load.shape"
    assert (open_panel(page).count(), "#" in page.url) == (0, False)


def test_an_area_is_a_few_tabs_away_and_has_all_that_concerns_it(visit):
    page = visit(report(dict.fromkeys(spec.suite_clauses(), SILENT), "torch"))
    for _ in range(8):
        page.keyboard.press("Tab")
    assert focus(page).inner_text() == "Freezing"
    page.keyboard.press("Enter")
    shown = page.locator(":target th code").all_inner_texts()
    assert {id for id in spec.suite_clauses() if re.search("freeze|frozen", id)} == set(shown)
    assert page.locator(":target").bounding_box()["y"] < 50


def test_a_cell_is_in_plain_words_and_has_its_remedy(visit):
    clauses = {"load.checks-first": SILENT, "load.rollback": SILENT}
    page = visit(report(MIXED, "reference"), report(clauses, "torch"))
    assert "own NumPy library" in page.locator("main").inner_text()
    cell(page, "load.rollback", 1).click()
    text = open_panel(page).inner_text()
    advice = remedy_for("torch", "load.checks-first").advice.replace("`", "")
    for words in (
        "PyTorch",
        advice,
        "#0 is the model",
        "w[] is a scalar",
        "follows from load.checks-first",
    ):
        assert words in text
    assert "MUST" not in text


@pytest.mark.parametrize("width", [390, 800, 1000, 1100, 1400])
def test_each_cell_can_be_told_by_its_column_at_any_width(visit, width):
    clauses = dict.fromkeys(spec.suite_clauses(), UNSUPPORTED)
    page = visit(*(report(clauses, f"library{n}") for n in range(12)), width=width)
    assert page.locator("nav").get_by_text("clauses judged").first.is_visible()
    last = cell(page, "custom.threads", 11)
    last.scroll_into_view_if_needed()
    boxes = page.locator("#clauses th, .whose").evaluate_all(
        "all => all.filter(each => each.textContent == 'library11' && each.offsetWidth)"
        ".map(each => each.getBoundingClientRect().toJSON())"
    )
    box = last.bounding_box()
    assert any(0 <= b["y"] <= box["y"] + 40 and abs(b["x"] - box["x"]) < 40 for b in boxes)
    assert box["x"] + box["width"] <= width >= page.evaluate("document.documentElement.scrollWidth")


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
    for verdict, title in (("silent risk", "one 1.0"), ("pass", "one 2.0")):
        page.locator(".changes").get_by_role("link", name=verdict).click()
        assert title in open_panel(page).inner_text()
        page.go_back()


def test_a_phone_shows_every_verdict_without_scrolling_sideways(visit):
    clauses = MIXED | {"load.rollback": SILENT | {"observed": "x" * 900, "case_text": "y" * 200}}
    page = visit(*(report(clauses, f"library{n}") for n in range(12)), width=360)
    last = cell(page, "load.rollback", 11)
    assert last.inner_text().split("\n") == ["library11", "silent risk"]
    assert last.bounding_box()["x"] + last.bounding_box()["width"] <= 360
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    cell(page, "load.rollback", 5).click()
    box = open_panel(page).locator("article").bounding_box()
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
        assert page.locator("main").get_by_text(sentence.replace("`", "")).bounding_box()["y"] < 700
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.locator("nav").get_by_role("link", name="one").click()
    page.locator(":target").get_by_role("link", name="load.rollback").click()
    assert SILENT["observed"] in open_panel(page).inner_text()


def test_markup_from_an_implementation_is_shown_and_not_run(visit):
    text = "\n".join(HOSTILE)
    page = visit(*hostile_reports(text), scripts=True)
    page.locator("#clauses .silent-risk").first.click()
    assert open_panel(page).locator("pre, textarea").all_text_contents() == [text] * 6
    assert page.title() == "Conformance scoreboard"
    assert page.locator("body script, img, a:not([href^='#'])").count() == 0
    assert page.locator("h1").count() == 1
