"""What a difference means, and to whom."""

import ast
import builtins
import collections.abc
import enum
import re
import typing
from dataclasses import dataclass

from conformance.surface.model import PRIVATE, Lineage, Place, abridged, printable

# From which of its arguments on a generic type is covariant. In the others it is invariant.
_CONTAINERS = "Collection Container Iterable Iterator Sequence Set frozenset tuple"
_COVARIANT = dict.fromkeys(f"{_CONTAINERS} AsyncIterable AsyncIterator Awaitable type".split(), 0)
_COVARIANT |= {"Mapping": 1, "Coroutine": 2}
_STANDARD = {
    name: value
    for module in (builtins, collections.abc, typing)
    for name, value in vars(module).items()
    if isinstance(value, type) and (module is not typing or name.startswith("Supports"))
}


class Effect(enum.Enum):
    CALLERS = "breaks callers"
    IMPLEMENTERS = "breaks implementers"
    ADDITION = "addition"

    @property
    def rank(self) -> int:
        """The gravest has the lowest."""
        return list(Effect).index(self)


@dataclass(frozen=True)
class Change:
    effect: Effect
    name: str
    what: str
    also: tuple[str, ...] = ()  # the other names under which it shows
    place: Place | None = None

    def __str__(self) -> str:
        """What identifies it in a file of accepted breaks."""
        also = f" (also {abridged(self.also)})" if self.also else ""
        return printable(f"{self.name}: {self.what}{also}")


Finding = tuple[Effect, str]


def is_now_public(old: str, new: str, lineage: Lineage) -> bool:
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
    if whole in ("Any", "object") or part in (whole, "Never", "NoReturn"):
        return True
    if isinstance(narrow, ast.Call) and isinstance(wide, ast.Call):  # type variables with bounds
        return ast.unparse(narrow.func) == ast.unparse(wide.func) and all(
            any(is_within(limit, other, lineage) for other in wide.args) for limit in narrow.args
        )
    (head, items), (wide_head, wide_items) = _split(narrow), _split(wide)
    if head == "Literal":
        return isinstance(items[0], ast.Constant) and type(items[0].value).__name__ == whole
    if (wide_head if head == "Self" else whole) in lineage.get(head, ()):
        return True
    cls, wide_cls = _STANDARD.get(head), _STANDARD.get(wide_head)
    if head != wide_head and not (cls and wide_cls and issubclass(cls, wide_cls)):
        return (head, whole) in (("int", "float"), ("TypeGuard", "bool"), ("TypeIs", "bool"))
    return not wide_items or _arguments_fit(head, items, wide_head, wide_items, lineage)


def _arguments_fit(
    head: str, items: list[ast.expr], wide_head: str, wide_items: list[ast.expr], lineage: Lineage
) -> bool:
    if head == "tuple" and items and (wide_head != head or ast.unparse(wide_items[-1]) == "..."):
        members = (item for item in items if ast.unparse(item) != "...")
        return all(is_within(item, wide_items[0], lineage) for item in members)
    if head != wide_head and len(wide_items) == 1:  # what iterating gives
        items = [ast.Name(head)] if head == "str" else items[:1] * (head != "Coroutine")
    if len(items) != len(wide_items) or (head == "tuple" and ast.unparse(items[-1]) == "..."):
        return False
    match head, items, wide_items:
        case "Callable", [ast.List(taken), result], [ast.List(given), wide_result]:
            pairs = zip([*given, result], [*taken, wide_result], strict=False)
            return len(taken) == len(given) and all(is_within(*pair, lineage) for pair in pairs)
        case "Callable", [taken_text, result], [given_text, wide_result]:
            is_callable = ast.unparse(given_text) in ("...", ast.unparse(taken_text))
            return is_callable and is_within(result, wide_result, lineage)
    return all(
        is_within(item, other, lineage)
        if index >= _COVARIANT.get(wide_head, len(items))
        else ast.unparse(other) in ("Any", ast.unparse(item))
        for index, (item, other) in enumerate(zip(items, wide_items, strict=True))
    )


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
    if is_now_public(before, after, lineage):
        return [(Effect.ADDITION, f"{subject} has a public type now, {after}")]
    widened, narrowed = is_within(old, new, lineage), is_within(new, old, lineage)
    effect = wider if widened else narrower if narrowed else Effect.CALLERS
    return [(effect, f"{subject} was {before} and is now {after}")]
