"""The parameters that a function takes by passing `**kwargs` on to the package's own code."""

import ast
from inspect import Parameter, Signature
from typing import Any

from conformance.surface.names import Names, is_class
from conformance.surface.parameters import (
    POSITIONAL,
    VARIADIC,
    Written,
    readable_signature,
    wrapping_layers,
    written_parameters,
)
from conformance.surface.syntax import Definition, Function, last_name

_DEEPEST = 8


def with_forwarded(
    signature: Signature,
    written: Definition | None,
    cls: type | None,
    names: Names,
    fields: dict[str, Written],
    depth: int = 0,
) -> tuple[Signature, dict[str, Written]]:
    """The whole signature, and the source of what it gained. `cls` is the class of `self`."""
    if not written or not isinstance(node := written.node, Function) or not node.args.kwarg:
        return signature, {}
    stars = [f"*{node.args.vararg.arg}" if node.args.vararg else "", f"**{node.args.kwarg.arg}"]
    parts = [part for statement in node.body for part in ast.walk(statement)]
    calls = (n for n in parts if isinstance(n, ast.Call) and stars[1] in _arguments(n))
    is_plain = node.args.kwarg.arg in signature.parameters and depth < _DEEPEST
    if not is_plain or "Unpack" in ast.unparse(node.args.kwarg) or not (call := next(calls, None)):
        return signature, {}
    callee, cls, skipped = _callee(call.func, written, cls, names, signature)
    if not names.owns(callee) or not (taken := readable_signature(callee)):
        return signature, {}
    source = names.sources.function(wrapping_layers(callee)[-1])
    taken, sources = with_forwarded(taken, source, cls, names, fields, depth + 1)
    unknown = Written(written.block, default=ast.Constant(...))
    sources = dict.fromkeys(taken.parameters, unknown) | sources
    sources |= written_parameters(source) if source else fields

    # A function that also reads or adds to its stars may take more, and may require less.
    own = [p for p in signature.parameters.values() if p.kind not in VARIADIC]
    starred = [text for text in _arguments(call) if text.startswith("*")]
    uses = sum(getattr(part, "id", "") in {s.lstrip("*") for s in stars if s} for part in parts)
    is_whole = starred == [*filter(None, stars)] and uses == len(starred)
    is_whole &= not stars[0] or stars[:1] == [*map(ast.unparse, call.args[-1:])]
    given = {*(keyword.arg for keyword in call.keywords), *(p.name for p in own)}
    words = {part.value: unknown for part in parts if isinstance(part, ast.Constant)}
    for part in parts:
        match part:
            case ast.Call(ast.Attribute(_, "setdefault"), [ast.Constant(word), default]):
                words[word] = Written(written.block, default=default)
    count, gained = skipped + sum(not isinstance(a, ast.Starred) for a in call.args), []
    for index, each in enumerate(taken.parameters.values()):
        is_given = each.name in given or (each.kind in POSITIONAL and index < count)
        if is_given and each.kind not in VARIADIC:
            continue
        if is_whole and (stars[0] or each.kind is Parameter.VAR_KEYWORD):
            gained.append(each)
        elif each.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            if each.name in words or (not is_whole and each.default is Parameter.empty):
                each, sources[each.name] = each.replace(default=...), words.get(each.name, unknown)
            gained.append(each.replace(kind=Parameter.KEYWORD_ONLY))
    gained += [] if is_whole else [p for p in signature.parameters.values() if p.kind in VARIADIC]
    try:
        whole = signature.replace(parameters=sorted([*own, *gained], key=lambda p: p.kind))
    except ValueError:  # such as a required argument that follows an optional one
        return signature, {}
    return whole, {p.name: sources[p.name] for p in gained if p.name in sources}


def _arguments(call: ast.Call) -> list[str]:
    return [ast.unparse(argument) for argument in (*call.args, *call.keywords)]


def _callee(
    node: ast.expr, written: Definition, cls: type | None, names: Names, signature: Signature
) -> tuple[Any, type | None, int]:
    """The function, the class of its `self`, and how many arguments Python fills in."""
    found: Any = None
    first = next(iter(signature.parameters))
    holder = ast.unparse(node.value) if isinstance(node, ast.Attribute) else ""
    if cls and (holder.startswith("super(") or holder == first):
        bases = list(cls.__mro__)
        if holder != first:
            own = (b for b in bases if names.sources.class_body(b) is written.block)
            bases = bases[bases.index(next(own, object)) + 1 :]
        found = next((vars(b)[last_name(node)] for b in bases if last_name(node) in vars(b)), None)
        return getattr(found, "__func__", found), cls, not isinstance(found, staticmethod)
    if cls and ast.unparse(node) == first == "cls":
        found = cls
    elif ast.unparse(node).partition(".")[0] not in signature.parameters:
        start, rest = names.sources.resolve(node, written.block.outer or written.block)
        found = start and names.lookup(start, rest)
    return (found.__init__, found, 1) if is_class(found) else (found, cls, 0)
