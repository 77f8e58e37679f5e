"""Whether a constant or a default has another value."""

import ast
import builtins
import re
from collections.abc import Iterator
from itertools import takewhile

from conformance.surface.changes import Effect, Finding, is_now_public
from conformance.surface.model import PLACEHOLDER, PRIVATE, UNKNOWN_VALUE, Lineage

# What callers can do nothing with but pass it on. The group is the way in which it is made.
_SENTINEL = re.compile(rf"(object\(|Sentinel\(|{PRIVATE}[.(]?)(\w*|'[^']*'|\.\.\.)\)?")
_SHOWN = 120


def compare_defaults(old: str, new: str, seen: list[str], lineage: Lineage) -> Iterator[Finding]:
    """What took a run to work out may as well be worked out in the call."""
    is_sentinel = _SENTINEL.fullmatch(old)
    if is_sentinel and PLACEHOLDER in seen and new != "None":
        return
    is_deferred = (new == "None" or PLACEHOLDER in seen) and _is_computed(_parse(old))
    for effect, what in compare_values(old, new, seen, lineage, may_grow=False):
        yield Effect.ADDITION if is_deferred and not is_sentinel else effect, what


def compare_values(
    old: str, new: str, seen: list[str], lineage: Lineage, may_grow: bool
) -> Iterator[Finding]:
    """`seen` starts with what the new value came to in this run. A version has none."""
    if old in (new, *seen) or (new == UNKNOWN_VALUE and not seen):
        return
    was, now = _SENTINEL.fullmatch(old), _SENTINEL.fullmatch(new)
    if was and now and (was[1] != now[1] or not was[2] or not now[2]):
        return
    before = _parse(old)
    # A plain value is also compared with what a new computation comes to.
    texts = [new] if _is_computed(before) else [new, *seen[:1]]
    texts = [text for text in texts if text != UNKNOWN_VALUE] or [UNKNOWN_VALUE]
    after = _parse(texts[0])
    if _same(before, after):
        return
    # A run may know the functions and classes of other packages by other names.
    is_vague = _is_computed(after) and not _is_computed(before) and _has_names(before)
    is_vague |= is_now_public(old, new, lineage)
    is_known = UNKNOWN_VALUE not in (old, texts[0]) and not is_vague
    breaks = is_known and all(_differs(before, _parse(text), may_grow) for text in texts)
    shared = len(list(takewhile(bool, map(str.__eq__, old, texts[0]))))
    start = max(0, shared - _SHOWN // 2)
    old, new = (_excerpt(text, start) for text in (old, texts[0]))
    yield Effect.CALLERS if breaks else Effect.ADDITION, f"was {old} and is now {new}"


def _differs(old: ast.expr, new: ast.expr, may_grow: bool) -> bool:
    """Whether they plainly differ. Of two ways to compute a value, nothing is known."""
    was_empty = ast.unparse(old) == ("set()" if isinstance(new, ast.Set) else "frozenset()")
    is_set = isinstance(new, ast.Set) or ast.unparse(new).startswith("frozenset(")
    if _same(old, new) or (may_grow and was_empty and is_set):
        return False
    match old, new:
        case (ast.Tuple(before), ast.Tuple(after)) | (ast.List(before), ast.List(after)) if (
            may_grow
        ):
            remaining = _items(after)
            return not all(item in remaining for item in _items(before))
        case ast.Set(before), ast.Set(after) if may_grow:
            return not set(_items(before)) <= set(_items(after))
        case ast.Dict() as was, ast.Dict() as now if may_grow:
            table = _table(now)
            return any(
                k not in table or _differs(v, table[k], True) for k, v in _table(was).items()
            )
        case ast.BinOp() as was, ast.BinOp() as now if type(was.op) is type(now.op):
            return _differs(was.left, now.left, may_grow) or _differs(
                was.right, now.right, may_grow
            )
        case ast.Call() as was, ast.Call() as now if _same(was.func, now.func):
            given, taken = _arguments(was), _arguments(now)
            return given.keys() != taken.keys() or any(
                _differs(item, taken[key], may_grow) for key, item in given.items()
            )
    return not (_is_computed(old) and _is_computed(new))


def _items(nodes: list[ast.expr]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Starred) and hasattr(node.value, "elts"):
            yield from _items(node.value.elts)
        else:
            yield ast.dump(node)


def _same(old: ast.expr, new: ast.expr) -> bool:
    if isinstance(old, ast.Dict | ast.Set) and type(old) is type(new):
        return _unordered(old) == _unordered(new)
    return ast.dump(old) == ast.dump(new)


def _unordered(node: ast.expr) -> set[object]:
    if isinstance(node, ast.Dict):
        return {(key, ast.dump(item)) for key, item in _table(node).items()}
    return set(map(ast.dump, ast.iter_child_nodes(node)))


def _table(node: ast.Dict) -> dict[str, ast.expr]:
    return {ast.dump(key or item): item for key, item in zip(node.keys, node.values, strict=True)}


def _arguments(call: ast.Call) -> dict[object, ast.expr]:
    return {**dict(enumerate(call.args)), **{word.arg: word.value for word in call.keywords}}


def _is_computed(node: ast.expr) -> bool:
    """Whether it takes a run to know what it is. A call of a class plainly is an instance."""
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func).rpartition(".")[2]
        is_plain = name == "long" or (hasattr(builtins, name) and isinstance(node.func, ast.Name))
        return any(map(_is_computed, node.args)) or not (is_plain or name[:1].isupper())
    if isinstance(node, ast.Attribute):
        return _is_computed(node.value)
    is_operation = isinstance(
        node, ast.BinOp | ast.BoolOp | ast.Compare | ast.IfExp | ast.Subscript
    )
    return is_operation or hasattr(node, "generators")


def _has_names(node: ast.expr) -> bool:
    return any(isinstance(child, ast.Attribute) for child in ast.walk(node))


def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _excerpt(text: str, start: int) -> str:
    if len(text) <= _SHOWN:
        return text
    return "…" * (start > 0) + text[start : start + _SHOWN] + "…" * (len(text) > start + _SHOWN)
