"""Whether an annotation has become wider, narrower or another."""

import ast
import builtins
import collections.abc
import inspect
import itertools
import re
import typing

from conformance.surface.changes import ADDITION, CALLERS, Context, Effect, Finding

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
VARIABLE = re.compile(r"(?<![\w.'])T\d+\b")
_Lineage = collections.abc.Mapping[str, list[str]]
_Type = ast.expr | None


def compare_types(
    subject: str, old: _Type, new: _Type, wider: Effect, narrower: Effect, context: Context
) -> list[Finding]:
    if canonical(old) == canonical(new):
        return []
    before, after = (node and ast.unparse(node) for node in (old, new))
    if old is None:
        return context.of_types(ADDITION, f"{subject} is now annotated as {after}")
    if new is None:
        what = f"{subject} is no longer annotated as {before}"
        return context.of_types(ADDITION if _is_function(old) else Effect.TYPES, what)
    verdicts = {(True, True): ADDITION, (True, False): wider, (False, True): narrower}
    fits = _is_within(old, new, context.lineage), _is_within(new, old, context.lineage)
    return context.of_types(
        verdicts.get(fits, CALLERS), f"{subject} was {before} and is now {after}"
    )


def canonical(node: object) -> collections.abc.Hashable:
    """Equal for expressions that differ only in the order of a union, a set or a dict."""
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            sides = map(canonical, (left, right))
            members = {m for side in sides for m in (side if type(side) is frozenset else [side])}
            return frozenset(members) if len(members) > 1 else members.pop()
        case ast.Set(items):
            return "set", frozenset(map(canonical, items))
        case ast.Dict(keys, values):
            return "dict", frozenset(map(canonical, zip(keys, values, strict=True)))
        case ast.Call(ast.Name("function"), [name]):
            return canonical(name)
        case ast.AST():
            return type(node), *(canonical(value) for _, value in ast.iter_fields(node))
        case list() | tuple():
            return tuple(map(canonical, node))
    return repr(node)


def renumber(pairs: list[tuple[_Type, _Type]], context: Context) -> None:
    """Gives each new type variable the number of the old one whose place it has."""
    numbers = {f"T{n + 1}": f"T{n + 1}" for n in range(context.class_variables)}
    for old, new in ((ast.unparse(a), ast.unparse(b)) for a, b in pairs if a and b):
        if VARIABLE.sub("", old) == VARIABLE.sub("", new):
            for was, now in zip(VARIABLE.findall(old), VARIABLE.findall(new), strict=True):
                if was not in numbers.values():
                    numbers.setdefault(now, was)
    for node in (part for _, new in pairs if new for part in ast.walk(new)):
        if isinstance(node, ast.Name) and VARIABLE.fullmatch(node.id):
            later = (f"T{n}" for n in itertools.count(int(node.id[1:])))
            free = next(name for name in later if name not in numbers.values())
            node.id = numbers.setdefault(node.id, free)


def _is_function(node: ast.expr) -> bool:
    """Such as `callable` or `numpy.array`, which is no type, and so says nothing."""
    text = ast.unparse(node)
    return text.startswith("function(") or inspect.isbuiltin(getattr(builtins, text, None))


def _is_within(narrow: ast.expr, wide: ast.expr, lineage: _Lineage) -> bool:
    """Whether one type is plainly part of another. In doubt, it is not."""
    allowed = _alternatives(wide)
    return all(
        any(_is_subtype(member, other, lineage) for other in allowed)
        for member in _alternatives(narrow)
    )


def _is_subtype(narrow: ast.expr, wide: ast.expr, lineage: _Lineage) -> bool:
    part, whole = ast.unparse(narrow), ast.unparse(wide)
    if whole in ("Any", "object") or part in (whole, "Never", "NoReturn"):
        return True
    if _is_function(narrow) or _is_function(wide):
        return True
    if isinstance(narrow, ast.Call) and isinstance(wide, ast.Call):  # type variables with bounds
        return ast.unparse(narrow.func) == ast.unparse(wide.func) and all(
            any(_is_within(limit, other, lineage) for other in wide.args) for limit in narrow.args
        )
    (head, items), (wide_head, wide_items) = _split(narrow), _split(wide)
    if head == "Literal":
        return isinstance(items[0], ast.Constant) and type(items[0].value).__name__ == whole
    if (wide_head if head == "Self" else whole) in lineage.get(head, ()):
        return True
    cls, wide_cls = _STANDARD.get(head), _STANDARD.get(wide_head)
    if head != wide_head and not (cls and wide_cls and issubclass(cls, wide_cls)):
        return (head, whole) in (("int", "float"), ("TypeGuard", "bool"), ("TypeIs", "bool"))
    is_open = head != "tuple" and all(ast.unparse(item) == "Any" for item in wide_items)
    return is_open or not wide_items or _arguments_fit(head, items, wide_head, wide_items, lineage)


def _arguments_fit(
    head: str, items: list[ast.expr], wide_head: str, wide_items: list[ast.expr], lineage: _Lineage
) -> bool:
    if head == "tuple" and items and (wide_head != head or ast.unparse(wide_items[-1]) == "..."):
        members = (item for item in items if ast.unparse(item) != "...")
        return all(_is_within(item, wide_items[0], lineage) for item in members)
    if head != wide_head and len(wide_items) == 1:  # what iterating gives
        items = [ast.Name(head)] if head == "str" else items[:1] * (head != "Coroutine")
    if len(items) != len(wide_items) or (head == "tuple" and ast.unparse(items[-1]) == "..."):
        return False
    match head, items, wide_items:
        case "Callable", [ast.List(taken), result], [ast.List(given), wide_result]:
            pairs = zip([*given, result], [*taken, wide_result], strict=False)
            return len(taken) == len(given) and all(_is_within(*pair, lineage) for pair in pairs)
        case "Callable", [taken_text, result], [given_text, wide_result]:
            is_callable = ast.unparse(given_text) in ("...", ast.unparse(taken_text))
            return is_callable and _is_within(result, wide_result, lineage)
    return all(
        _is_within(item, other, lineage)
        if index >= _COVARIANT.get(wide_head, len(items))
        else ast.unparse(other) == "Any"
        or canonical(item) == canonical(other)
        or _is_function(item)
        or _is_function(other)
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
