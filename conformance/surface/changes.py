"""What a difference means, and to whom."""

import ast
import builtins
import collections.abc
import enum
import re
from dataclasses import dataclass

from conformance.surface.model import PRIVATE, Lineage, abridged, printable

_COVARIANT = ("Collection", "Container", "Iterable", "Iterator", "Sequence", "Set", "frozenset")
_STANDARD = {
    name: value
    for module in (builtins, collections.abc)
    for name, value in vars(module).items()
    if isinstance(value, type)
}


class Effect(enum.Enum):
    CALLERS = "breaks callers"
    IMPLEMENTERS = "breaks implementers"
    ADDITION = "addition"


@dataclass(frozen=True)
class Change:
    effect: Effect
    name: str
    what: str
    also: tuple[str, ...] = ()  # other names of the same thing
    place: tuple[str, int] | None = None

    def __str__(self) -> str:
        """What identifies it in a file of accepted breaks."""
        also = f" (also as {abridged(self.also)})" if self.also else ""
        return printable(f"{self.name}: {self.what}{also}")


Finding = tuple[Effect, str]


def _is_same_type(old: str, new: str, lineage: Lineage) -> bool:
    """Giving a private class a public name does not change what mentions it."""
    pattern = re.sub(rf"\b{PRIVATE}\b", lambda _: r"([\w.]+)", re.escape(old))
    match = re.fullmatch(pattern, new)
    return match is not None and all(name in lineage or name == PRIVATE for name in match.groups())


def is_within(narrow: ast.expr, wide: ast.expr, lineage: Lineage) -> bool:
    """Whether one type is plainly part of another. In doubt, it is not."""
    allowed = _alternatives(wide)
    return all(
        any(_is_subtype(member, other, lineage) for other in allowed)
        for member in _alternatives(narrow)
    )


def _is_subtype(narrow: ast.expr, wide: ast.expr, lineage: Lineage) -> bool:
    part, whole = ast.unparse(narrow), ast.unparse(wide)
    if whole in ("Any", "object") or part == whole:
        return True
    (head, items), (wide_head, wide_items) = _split(narrow), _split(wide)
    if head == "Literal":
        return isinstance(items[0], ast.Constant) and type(items[0].value).__name__ == whole
    if whole in lineage.get(head, ()) or (part, whole) == ("int", "float"):
        return True
    cls, wide_cls = _STANDARD.get(head), _STANDARD.get(wide_head)
    if cls is None or wide_cls is None or not issubclass(cls, wide_cls):
        return False
    if wide_head in _COVARIANT and len(items) == len(wide_items) == 1:
        return is_within(items[0], wide_items[0], lineage)
    return not wide_items or list(map(ast.unparse, items)) == list(map(ast.unparse, wide_items))


def _split(node: ast.expr) -> tuple[str, list[ast.expr]]:
    if not isinstance(node, ast.Subscript):
        return ast.unparse(node), []
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return ast.unparse(node.value), items


def _alternatives(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return _alternatives(node.left) + _alternatives(node.right)
    head, items = _split(node)
    return [ast.Subscript(ast.Name(head), item) for item in items] if head == "Literal" else [node]


def compare_types(
    subject: str,
    old: ast.expr | None,
    new: ast.expr | None,
    wider: Effect,
    narrower: Effect,
    lineage: Lineage,
) -> list[Finding]:
    if old is None or new is None:
        if old is not None:
            return [(Effect.ADDITION, f"{subject} is no longer annotated as {ast.unparse(old)}")]
        if new is not None:
            return [(Effect.ADDITION, f"{subject} is now annotated as {ast.unparse(new)}")]
        return []
    before, after = ast.unparse(old), ast.unparse(new)
    if before == after:
        return []
    if _is_same_type(before, after, lineage):
        return [(Effect.ADDITION, f"{subject} has a public type now, {after}")]
    widened, narrowed = is_within(old, new, lineage), is_within(new, old, lineage)
    effect = wider if widened else narrower if narrowed else Effect.CALLERS
    return [(effect, f"{subject} was {before} and is now {after}")]
