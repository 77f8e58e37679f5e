"""Makes build/scoreboard.html and the docs' tables from the reports that .ci/run leaves."""

import argparse
import re
import sys
from pathlib import Path

from conformance.files import UserFileError, write_text
from conformance.reporting import markdown, page
from conformance.reporting.report import read_report
from conformance.reporting.scoreboard import scoreboard

ROOT = Path(__file__).parents[1]
_COUNTS = re.compile(r"^\| implementation \| silent causes .*\n(?:\|.*\n)+", re.MULTILINE)
_CLAUSES = "\n## Clauses\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.scoreboard", description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the tables in the docs too")
    update = parser.parse_args().update
    manual, readme = ROOT / "docs/scoreboard.md", ROOT / "README.md"
    text = manual.read_text(encoding="utf-8")
    names = ["reference", *re.findall(r"\(\.\./scoreboard/([\w-]+)\.txt\)", text)]
    paths = [ROOT / "build/reports" / f"{name}.json" for name in names]
    try:
        board = scoreboard([(path, read_report(path)) for path in paths])
    except UserFileError as error:
        sys.exit(f"{error}, or run the stage of .ci/run that writes it")
    tables = markdown.render(board)
    write_text(ROOT / "build/scoreboard.html", page.render(board))
    write_text(ROOT / "build/scoreboard.md", tables)
    if update:
        (counts,) = _COUNTS.findall(tables)
        prose = _COUNTS.sub(lambda _: counts, text.partition(_CLAUSES)[0])
        write_text(manual, prose + _CLAUSES + tables.partition(_CLAUSES)[2])
        # Without the versions in brackets, and the two columns that are all zeros.
        brief = re.sub(
            r" \([a-z][^)]*\)|(?:\|[^|\n]*){2}(?=\|[^|\n]*\|$)", "", counts, flags=re.MULTILINE
        )
        write_text(readme, _COUNTS.sub(lambda _: brief, readme.read_text(encoding="utf-8")))


if __name__ == "__main__":
    main()
