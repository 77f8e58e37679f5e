"""A public API as data: one entry for each dotted name."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import cast

KINDS = ("module", "class", "def", "property", "attribute", "member", "key", "alias")
FLAGS = (
    "abstract",
    "required",
    "unimplemented",
    "final",
    "frozen",
    "ordered",
    "unhashable",
    "runtime-checkable",
    "protocol",
    "typeddict",
    "readonly",
    "deletable",
    "unimportable",
    "inherited",
    "classmethod",
    "staticmethod",
    "async",
    "contextmanager",
    "generator",
)
# A member with one of these flags is for subclasses, or other implementers, to write.
DUTIES = frozenset({"abstract", "required", "unimplemented"})
# Stands for a class or function of the package that has no public name.
PRIVATE = "_private"
UNKNOWN_SIGNATURE = "(...)"
UNKNOWN_VALUE = "..."
# Among what a default came to: the function looks out for it with `is`, and works out another.
PLACEHOLDER = "<placeholder>"
# A package is always described as its pin's format has it. Format 1 took values from the run, and
# saw no stubs of Python modules, generators, context managers or re-exports outside `__init__.py`.
FORMAT = 2
Place = tuple[str, int]


class SurfaceError(RuntimeError):
    """The pin could not be written, or the check could not be made."""


@dataclass(frozen=True)
class Entry:
    """What one name is. `detail` is Python: a signature, a list of bases, or `: type = value`."""

    kind: str
    detail: str = ""
    flags: frozenset[str] = frozenset()
    overloads: tuple[str, ...] = ()
    # No pin stores these: the file and line; what each default, or the value (""), came to; and
    # the places of the aliases and constants that are written out in `detail`, innermost first.
    place: Place | None = field(default=None, compare=False)
    seen: dict[str, list[str]] = field(default_factory=dict, compare=False)
    uses: tuple[Place, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return " ".join([*(flag for flag in FLAGS if flag in self.flags), self.kind]) + self.detail


Entries = dict[str, Entry]
Lineage = dict[str, list[str]]


@dataclass(frozen=True)
class Scope:
    """A pin's header: the part of a package that it covers, and its format."""

    package: str
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    format: int = FORMAT

    def excludes(self, name: str) -> bool:
        return any(matches(name, pattern) for pattern in self.exclude)


@dataclass(frozen=True)
class Surface:
    scope: Scope
    entries: Entries
    # Every ancestor of each class. It varies with the interpreter, so no pin stores it.
    lineage: Lineage = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    location: str = ""  # the package's folder or file


def matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")


def abridged(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def printable(text: str) -> str:
    """One line, which cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def flags_of(**candidates: object) -> frozenset[str]:
    return frozenset(name.replace("_", "-") for name, holds in candidates.items() if holds)


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]


def text_of(node: ast.AST | None) -> str | None:
    return None if node is None else ast.unparse(node)


def parse_signature(detail: str) -> ast.FunctionDef | None:
    """None if the signature is not known."""
    if detail.startswith(UNKNOWN_SIGNATURE):
        return None
    node = cast(ast.FunctionDef, ast.parse(f"def _{detail}: pass").body[0])
    names = [child.arg for child in ast.iter_child_nodes(node.args) if isinstance(child, ast.arg)]
    if len(set(names)) < len(names):
        raise SyntaxError(detail)
    return node


def parse_class(detail: str) -> tuple[str, dict[str, str]]:
    """The type parameters, and each base's name with its type arguments."""
    node = ast.parse(f"_{detail}", mode="eval").body
    head, bases = (node.func, node.args) if isinstance(node, ast.Call) else (node, [])
    names = [ast.unparse(base).partition("[") for base in bases]
    return ast.unparse(head)[1:], {name: bracket + rest for name, bracket, rest in names}


def parse_variable(detail: str) -> tuple[ast.expr | None, str | None]:
    """The annotation and the value."""
    node = ast.parse(f"_{detail}").body[0]
    if isinstance(node, ast.AnnAssign):
        return node.annotation, text_of(node.value)
    if isinstance(node, ast.Assign):
        return None, text_of(node.value)
    if detail:
        raise SyntaxError(detail)
    return None, None
