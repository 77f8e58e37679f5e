"""Whether a constant or a default has another value."""

import ast
import re
from collections.abc import Iterator
from itertools import takewhile

from conformance.surface.changes import ADDITION, CALLERS, Context, Finding
from conformance.surface.compare_types import canonical
from conformance.surface.model import PLACEHOLDER, PRIVATE, UNKNOWN_VALUE, is_choice

# What callers can do nothing with but pass it on. The group is the way in which it is made.
_SENTINEL = re.compile(rf"(object\(|Sentinel\(|{PRIVATE}[.(]?)(\w*|'[^']*'|\.\.\.)\)?")
_CONTAINER = re.compile(r"(\w+\.)*(frozenset|set|tuple|list|dict|MappingProxyType|OrderedDict)")
_SHOWN = 120


def compare_values(
    old: str, new: str, seen: list[str], context: Context, may_grow: bool
) -> Iterator[Finding]:
    """`seen` starts with what the new value came to in this run. A version has none."""
    before, after = _parse(old), _parse(new)
    if canonical(before) == canonical(after) or (new == UNKNOWN_VALUE and not seen):
        return
    if was := _SENTINEL.fullmatch(old):
        now = _SENTINEL.fullmatch(new)
        if (now and (was[1] != now[1] or not was[2] or not now[2])) or PLACEHOLDER in seen:
            return
    ran = _parse(seen[0]) if seen else after
    is_same = old == UNKNOWN_VALUE or canonical(before) == canonical(ran)
    if "source" in context.unrecorded:
        branches = getattr(after, "args", []) if new.startswith("either(") else []
        if is_same or old in seen or canonical(before) in map(canonical, branches):
            return
    elif is_choice(new) and old != UNKNOWN_VALUE:
        is_same, ran = False, after  # What this machine takes says nothing of the other branches.
    is_addition = is_same or (may_grow and (_grows(before, after) or _grows(before, ran)))
    start = max(0, len([*takewhile(bool, map(str.__eq__, old, new))]) - _SHOWN // 2)
    old, new = (_excerpt(text, start) for text in (old, new))
    yield ADDITION if is_addition else CALLERS, f"was {old} and is now {new}"


def _grows(old: ast.expr | None, new: ast.expr | None) -> bool:
    """Whether each item is still where it was."""
    match old, new:
        case (ast.Tuple(was), ast.Tuple(now)) | (ast.List(was), ast.List(now)):
            return canonical(was) == canonical(now[: len(was)])
        case ast.Set(was), ast.Set(now):
            return set(map(canonical, was)) <= set(map(canonical, now))
        case ast.Dict(keys, values), ast.Dict():
            table = dict(zip(map(canonical, new.keys), new.values, strict=True))
            return all(map(_grows, values, map(table.get, map(canonical, keys))))
        case ast.Call(ast.Name("set"), []), ast.Set():
            return True
        case ast.Call(kind, was, []), ast.Call(other, [item], []) if _CONTAINER.fullmatch(
            ast.unparse(kind)
        ):
            return canonical(kind) == canonical(other) and all(_grows(x, item) for x in was)
    return canonical(old) == canonical(new)


def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _excerpt(text: str, start: int) -> str:
    if len(text) <= _SHOWN:
        return text
    return "…" * (start > 0) + text[start : start + _SHOWN] + "…" * (len(text) > start + _SHOWN)
