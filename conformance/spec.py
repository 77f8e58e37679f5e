"""The clauses, read from SPEC.md, which is the one home of their text."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FIRST_VERSION = "1.0"
_CLAUSE = re.compile(
    r"^#### `(?P<id>[a-z]+\.[a-z-]+)`\n(?P<level>MUST|SHOULD) · (?P<risk>silent|convention)"
    r"(?: · since (?P<since>[\d.]+))?\n\n(?P<text>.+?)(?:\n\n|\Z)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Clause:
    id: str
    level: str
    risk: str
    text: str
    since: str

    @property
    def area(self) -> str:
        return area_of(self.id)


def area_of(clause_id: str) -> str:
    return clause_id.partition(".")[0]


@cache
def _document() -> str:
    package = Path(__file__).parent
    # A wheel carries the file inside the package; a checkout has it one level up.
    path = package / "SPEC.md" if (package / "SPEC.md").exists() else package.parent / "SPEC.md"
    return path.read_text(encoding="utf-8")


def version() -> str:
    return _document().partition("\nVersion ")[2].split()[0]


def versions() -> list[str]:
    """Every version so far, the oldest first."""
    found = {clause.since for clause in clauses().values()} | {version()}
    return sorted(found, key=lambda text: [int(part) for part in text.split(".")])


@cache
def clauses() -> dict[str, Clause]:
    """Every clause, in the document's order, the author's duties included."""
    return {
        m["id"]: Clause(
            m["id"], m["level"], m["risk"], _plain(m["text"]), m["since"] or FIRST_VERSION
        )
        for m in _CLAUSE.finditer(_document())
    }


@cache
def suite_clauses(of_version: str | None = None) -> dict[str, Clause]:
    """The clauses that bind an implementation, which are the ones that a run judges."""
    known = versions()[: versions().index(of_version or version()) + 1]
    return {id: c for id, c in clauses().items() if c.area != "author" and c.since in known}


def _plain(markdown: str) -> str:
    text = " ".join(markdown.split()).replace("\\*", "*")
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text)
