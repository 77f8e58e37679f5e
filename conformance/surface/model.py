"""A public API as data: one entry for each dotted name."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import cast

from conformance.files import UserFileError

FLAGS = (
    *("abstract", "required", "unimplemented", "final", "frozen", "ordered", "unhashable"),
    *("runtime-checkable", "protocol", "typeddict", "readonly", "deletable", "unimportable"),
    *("inherited", "lazy", "classmethod", "staticmethod", "async", "contextmanager", "generator"),
)
# A member with one of these flags is for subclasses, or other implementers, to write.
DUTIES = frozenset({"abstract", "required", "unimplemented"})
# Stands for a class or function of the package that has no public name.
PRIVATE = "_private"
UNKNOWN_SIGNATURE = "(...)"
UNKNOWN_VALUE = "..."
# Among what a default came to: the function looks out for it with `is`, and works out another.
PLACEHOLDER = "<placeholder>"
STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""  # a literal within a detail
_MENTION = re.compile(rf"{STRING}|(?<![\w.])\w+(?:\.\w+(?:\(module\))?)+")
_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or"
_PROTOCOLS = (
    "abs aenter aexit aiter anext await bool bytes call complex contains delitem enter eq exit "
    "float ge getitem gt index int invert iter le len lt neg next pos reversed round setitem"
)
# Special methods that count when generated or compiled. Others, such as `__replace__`, come and
# go with the interpreter's version, and count only when the package's source has them.
OPERATORS = frozenset(
    [f"__{prefix}{name}__" for name in _ARITHMETIC.split() for prefix in ("", "r", "i")]
    + [f"__{name}__" for name in _PROTOCOLS.split()]
)
Place = tuple[str, int]


class SurfaceError(UserFileError):
    """The pin could not be written, or the check could not be made."""


@dataclass(frozen=True)
class Entry:
    """What one name is. `detail` is Python: a signature, a list of bases, or `: type = value`."""

    kind: str
    detail: str = ""
    flags: frozenset[str] = frozenset()
    overloads: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # of a function, such as singledispatch's `register`

    # No pin stores the rest.
    place: Place | None = field(default=None, compare=False)
    # What each default, or the value (""), came to in this run; then other ways to write it.
    seen: dict[str, list[str]] = field(default_factory=dict, compare=False)
    # The aliases and constants that are written out in `detail`, innermost first.
    uses: tuple[Place, ...] = field(default=(), compare=False)
    # How it was read. With "enforced", its types are checked as the code runs.
    marks: frozenset[str] = field(default=frozenset(), compare=False)
    # The signature without what it takes by passing `**kwargs` on.
    as_written: str = field(default="", compare=False)
    # For the reader: the package's classes that it mentions, by parameter, "return" or "type".
    classes: dict[str, list[type]] = field(default_factory=dict, compare=False)

    def flagged(self, **flags: object) -> "Entry":
        return replace(self, flags=self.flags | _chosen(flags))

    @property
    def target(self) -> str:
        """What an alias stands for."""
        return self.detail.removeprefix(" = ") if self.kind == "alias" else ""

    def renamed(self, rename: Callable[[str], str]) -> "Entry":
        detail, written, *overloads = (
            _MENTION.sub(lambda m: m[0] if m[0][0] in "'\"" else rename(m[0]), text)
            for text in (self.detail, self.as_written, *self.overloads)
        )
        return replace(self, detail=detail, as_written=written, overloads=tuple(overloads))

    @property
    def variables(self) -> list[str]:
        """A class's type parameters."""
        return parse_class(self.detail)[0] if self.kind == "class" else []

    @property
    def bases(self) -> dict[str, str]:
        """Each of a class's, with its type arguments."""
        return parse_class(self.detail)[1] if self.kind == "class" else {}

    def marked(self, **marks: object) -> "Entry":
        return replace(self, marks=self.marks | _chosen(marks))

    def __str__(self) -> str:
        return " ".join([*(flag for flag in FLAGS if flag in self.flags), self.kind]) + self.detail


Entries = dict[str, Entry]
Lineage = dict[str, list[str]]


@dataclass(frozen=True)
class Scope:
    """A pin's header: the part of a package that it covers."""

    package: str
    only: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def options(self) -> list[str]:
        return [*(f"--only {m}" for m in self.only), *(f"--exclude {p}" for p in self.exclude)]


@dataclass(frozen=True)
class Surface:
    scope: Scope
    entries: Entries
    # Of a pin: what its format left out of the entries with each mark. See formats.py.
    unrecorded: dict[str, set[str]] = field(default_factory=dict)

    # The rest is known of a package, and of no pin.
    lineage: Lineage = field(default_factory=dict)  # every ancestor of each class
    # For each other name of a module, a class or a function, the one that entries mention it by.
    homes: dict[str, str] = field(default_factory=dict)
    # What works and is no API of its own, such as a mere import or a foreign base's method.
    unpinned: Entries = field(default_factory=dict)
    unlisted: set[str] = field(default_factory=set)  # what a module has, and its `__all__` hasn't
    notes: list[str] = field(default_factory=list)
    location: str = ""  # the package's folder or file
    checkout: str = ""  # the project's own copy of that


def matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")


def is_choice(value: str) -> bool:
    return "either(" in value or " else " in value


def abridged(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def printable(text: str) -> str:
    """One line, which cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _chosen(candidates: dict[str, object]) -> frozenset[str]:
    return frozenset(name.replace("_", "-") for name, holds in candidates.items() if holds)


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]


def text_of(node: ast.AST | None) -> str | None:
    return ast.unparse(node) if node else None


def parse_signature(detail: str) -> ast.FunctionDef | None:
    """None if the signature is not known."""
    if detail.startswith(UNKNOWN_SIGNATURE):
        return None
    node = cast(ast.FunctionDef, ast.parse(f"def _{detail}: pass").body[0])
    names = [child.arg for child in ast.iter_child_nodes(node.args) if isinstance(child, ast.arg)]
    if len(set(names)) < len(names):
        raise SyntaxError(detail)
    return node


def parse_class(detail: str) -> tuple[list[str], dict[str, str]]:
    """The type parameters, and each base's name with its type arguments."""
    node = ast.parse(f"_{detail}", mode="eval").body
    head, bases = (node.func, node.args) if isinstance(node, ast.Call) else (node, [])
    names = [ast.unparse(base).partition("[") for base in bases]
    index = getattr(head, "slice", ast.Tuple([]))
    parameters = [*map(ast.unparse, getattr(index, "elts", [index]))]
    return parameters, {name: bracket + rest for name, bracket, rest in names}


def parse_variable(detail: str) -> tuple[ast.expr | None, str | None]:
    """The annotation and the value."""
    node = ast.parse(f"_{detail}").body[0]
    if detail and not isinstance(node, ast.AnnAssign | ast.Assign):
        raise SyntaxError(detail)
    return getattr(node, "annotation", None), text_of(vars(node)["value"]) if detail else None


# By an entry's kind, what reads its detail.
PARSERS: dict[str, Callable[[str], object]] = {"def": parse_signature, "class": parse_class}
for _kind in ("module", "property", "attribute", "member", "key", "alias", "import"):
    PARSERS[_kind] = parse_variable
