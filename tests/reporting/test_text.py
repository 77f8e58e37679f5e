"""Text from an implementation stays text. The page's own test of this is in test_browser.py."""

import html
import re
from html.parser import HTMLParser

import pytest

from tests.reporting.support import HOSTILE, hostile_reports


class Parsed(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.structure, self.text = [], ""
        self.feed(document)

    def handle_starttag(self, tag, attributes):
        if tag != "wbr":
            own = ("id", "href", "aria-label", "rows")  # These are made of names.
            self.structure.append((tag, [(k, k in own or v) for k, v in attributes]))
            assert all(re.fullmatch(r"#?[\w%/:.~-]+", v) for k, v in attributes if k in own[:2])

    def handle_data(self, data):
        self.text += data


def test_control_characters_are_spelt_out(show):
    shown = show(*hostile_reports("a\x1b[2Jb\x07c\x9bd\u202ee\x00f"))
    for text in shown.everywhere():
        assert not re.search("[\x00\x07\x1b\x9b\u202e]", text)
        assert "u202ee" in text


def test_a_line_break_cannot_forge_a_row(show):
    shown = show(*hostile_reports("x\nforged  pass\r\n| forged | pass |"), options=["-v"])
    assert not re.search(r"^(\| )?forged", shown.terminal + shown.markdown, re.M)


@pytest.mark.parametrize("text", HOSTILE)
def test_the_page_has_the_structure_that_plain_text_gives(show, text):
    plain = Parsed(show(*hostile_reports("A.B" if "." in text else "A")).html)
    parsed = Parsed(show(*hostile_reports(text)).html)
    assert text in parsed.text
    assert sorted(map(str, parsed.structure)) == sorted(map(str, plain.structure))


@pytest.mark.parametrize("text", HOSTILE)
def test_markdown_renders_to_the_structure_that_plain_text_gives(show, text):
    cmarkgfm = pytest.importorskip("cmarkgfm", reason="GitHub's own Markdown parser")

    def rendered(text):
        source = show(*hostile_reports(text)).markdown
        raw_html = cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE
        return Parsed(cmarkgfm.github_flavored_markdown_to_html(source, options=raw_html))

    parsed = rendered(text)
    assert parsed.structure == rendered("A.B" if "." in text else "A").structure
    assert f"{text}.x: {text}" in parsed.text


@pytest.mark.parametrize("text", HOSTILE)
def test_markdown_has_no_tag_but_its_own(show, text):
    source = show(*hostile_reports(text)).markdown
    assert "<" not in re.sub("</?code>|<wbr>", "", source)
    assert text in html.unescape(re.sub(r"\\(.)|<wbr>", r"\1", source))
