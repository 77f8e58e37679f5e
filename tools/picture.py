"""python tools/picture.py build/scoreboard.html docs/scoreboard.png: the README's picture."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

_QUIET = ["--disable-gpu", "--disable-background-networking"]


def main(page_file: str, picture_file: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True)
        page.goto(Path(page_file).resolve().as_uri())
        page.screenshot(path=picture_file)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
