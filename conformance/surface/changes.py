"""What a difference means, and to whom."""

import ast
import enum
import re
from dataclasses import dataclass

from conformance.surface.model import PRIVATE


class Effect(enum.Enum):
    CALLERS = "breaks callers"
    IMPLEMENTERS = "breaks implementers"
    ADDITION = "addition"


@dataclass(frozen=True)
class Change:
    effect: Effect
    name: str
    what: str

    def __str__(self) -> str:
        return f"{self.effect.value}: {self.name}: {self.what}"


Finding = tuple[Effect, str]


def is_same(old: str | None, new: str | None) -> bool:
    """Giving a private class a public name does not change what mentions it."""
    if old is None or new is None or PRIVATE not in old:
        return old == new
    pattern = re.sub(rf"\b{PRIVATE}\b", lambda _: rf"(?:{PRIVATE}|\w+(?:\.\w+)+)", re.escape(old))
    return re.fullmatch(pattern, new) is not None


def is_within(narrow: ast.expr, wide: ast.expr) -> bool:
    """Whether one type is plainly part of another. Subclasses are not looked into."""
    allowed = _alternatives(wide)
    if allowed & {"Any", "object"}:
        return True
    return all(
        any(is_same(member, other) or is_same(other, member) for other in allowed)
        for member in _alternatives(narrow)
    )


def _alternatives(node: ast.expr) -> set[str]:
    if isinstance(node, ast.BinOp):
        return _alternatives(node.left) | _alternatives(node.right)
    if isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Literal":
        items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return {f"Literal[{ast.unparse(item)}]" for item in items}
    return {ast.unparse(node)}


def compare_types(
    subject: str, old: ast.expr | None, new: ast.expr | None, wider: Effect, narrower: Effect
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
    if is_same(before, after):
        return [(Effect.ADDITION, f"{subject} has a public type now, {after}")]
    widened, narrowed = is_within(old, new), is_within(new, old)
    effect = wider if widened else narrower if narrowed else Effect.CALLERS
    return [(effect, f"{subject} was {before} and is now {after}")]
