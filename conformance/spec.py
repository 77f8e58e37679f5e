"""The clauses, read from SPEC.md, which is the one home of their text."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_CLAUSE = re.compile(
    r"^#### `(?P<id>[a-z]+\.[a-z-]+)`\n(?P<level>MUST|SHOULD) · (?P<risk>silent|convention)"
    r"(?P<own> · own design)?(?: · since (?P<since>[\d.]+))?(?: · also (?P<also>\w+))?"
    r"\n\n(?P<text>.+?)(?:\n\n|\Z)"
    r"(?:\*Builds on\*(?P<bases>.+?)(?:\n\n|\Z))?",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Clause:
    id: str
    level: str
    risk: str
    text: str
    since: str
    builds_on: tuple[str, ...] = ()
    is_own_design: bool = False
    also: str = ""
    """Another area that it concerns."""

    @property
    def gist(self) -> str:
        """The first sentence, which can be read alone."""
        return re.split(r"(?<=\.) (?=[A-Z`])", self.text, maxsplit=1)[0]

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


@cache
def clauses() -> dict[str, Clause]:
    """Every clause, in the document's order, the author's duties included."""
    return {
        m["id"]: Clause(
            m["id"],
            m["level"],
            m["risk"],
            _plain(m["text"]),
            m["since"] or "1.0",
            tuple(re.findall(r"`(.+?)`", m["bases"] or "")),
            bool(m["own"]),
            m["also"] or "",
        )
        for m in _CLAUSE.finditer(_document())
    }


@cache
def suite_clauses() -> dict[str, Clause]:
    """The clauses that bind an implementation, which are the ones that a run judges."""
    return {id: clause for id, clause in clauses().items() if clause.area != "author"}


def _plain(markdown: str) -> str:
    text = " ".join(markdown.split()).replace("\\*", "*")
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text)
