"""What a changed signature does to calls, and to overrides, that were written for the old one."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from inspect import Parameter

from conformance.surface.changes import ADDITION, CALLERS, IMPLEMENTERS, TYPES, Context, Finding
from conformance.surface.compare_types import compare_types, renumber
from conformance.surface.compare_values import compare_values
from conformance.surface.model import UNKNOWN_SIGNATURE, Entry, parse_signature, text_of
from conformance.surface.parameters import POSITIONAL, node_of, signature_of, without_private

_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_STARS: dict[object, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}


def compare_functions(old: Entry, new: Entry, context: Context) -> list[Finding]:
    was_unread = old.detail == UNKNOWN_SIGNATURE and not (old.overloads or "inherited" in old.flags)
    if was_unread and new.detail != old.detail:
        return [(ADDITION, f"its signature can now be read, {new.detail}")]
    findings: list[Finding] = []
    if new.as_written and (old.detail == new.as_written or "forwarded" in context.unrecorded):
        if new.detail != old.detail and "forwarded" not in context.unrecorded:
            findings.append((ADDITION, f"what it passes on can now be read, {new.detail}"))
        new = replace(new, detail=new.as_written)
    # What nothing but overloads describe is compared by those alone.
    if (old.overloads or new.overloads) and UNKNOWN_SIGNATURE in (old.detail, new.detail):
        findings += _compare_overloads(old.overloads or (old.detail,), new, context)
    else:
        findings += compare_signatures(old.detail, new.detail, context)
        # A break of the signature is one change, however many overloads repeat it.
        if all(effect not in (CALLERS, TYPES) for effect, _ in findings):
            overloaded = _compare_overloads(old.overloads, new, context)
            findings += [typed for finding in overloaded for typed in context.of_types(*finding)]
    effects = {effect for effect, _ in findings}
    if context.is_duty and CALLERS in effects and IMPLEMENTERS not in effects:
        findings.append((IMPLEMENTERS, "implementations still have the old signature"))
    return findings


def _compare_overloads(before: tuple[str, ...], new: Entry, context: Context) -> Iterator[Finding]:
    after = new.overloads or (new.detail,)
    fresh = [signature for signature in new.overloads if signature not in before]
    for signature in (signature for signature in before if signature not in after):
        trials = {s: compare_signatures(signature, s, context) for s in after}
        kept = [s for s in after if all(e not in (CALLERS, TYPES) for e, _ in trials[s])]
        heir = min(kept or fresh, key=lambda s: len(trials[s]), default=None)
        if heir is None:
            yield CALLERS, f"overload {signature} was removed"
        elif heir in fresh:
            fresh.remove(heir)
            yield from ((effect, f"in an overload, {what}") for effect, what in trials[heir])
        elif trials[heir]:
            yield ADDITION, f"overload {signature} was merged into another"
    yield from ((context.wider if before else ADDITION, f"new overload {s}") for s in fresh)


def as_operator(entry: Entry) -> Entry:
    """Python passes the arguments of `a[b]` or `a + b` by position, whatever their names."""

    def by_position(detail: str) -> str:
        if (node := parse_signature(detail)) is None:
            return detail
        node.args.posonlyargs += node.args.args
        node.args.args = []
        return f"({ast.unparse(node.args)})" + (f" -> {text_of(node.returns)}" * bool(node.returns))

    overloads = tuple(map(by_position, entry.overloads))
    return replace(entry, detail=by_position(entry.detail), overloads=overloads)


def takes_the_calls_of(new: str, old: str, by_name: bool) -> bool:
    """For a method of another package, whose parameters may well have other names."""
    before, after = parse_signature(old), parse_signature(new)
    if before is None or after is None:
        return True
    named = [parameter for parameter in _parameters(before) if parameter.kind not in _STARS]
    required = [parameter for parameter in named if parameter.default is Parameter.empty]
    # Callers name what is optional, unless the base never let them.
    optional = (
        named if by_name else [p for p in named if p not in required and not after.args.posonlyargs]
    )
    keywords = {p.name for p in named if p.kind is Parameter.KEYWORD_ONLY}
    keywords |= {p.name for p in optional if p.kind in _NAMED}
    bind = signature_of(after).bind_partial if before.args.vararg else signature_of(after).bind
    try:
        for given in (required, named):
            names = {p.name: p for p in given if p.name in keywords}
            bind(*(p for p in given if p.name not in keywords), **names)
    except TypeError:
        return False
    return True


def compare_signatures(old: str, new: str, context: Context) -> list[Finding]:
    if old == new:
        return []
    before, after = parse_signature(old), parse_signature(new)
    if before is None or after is None:
        return [(CALLERS, f"the signature was {old} and is now {new}")]
    was = {p.name: node_of(p.annotation) for p in _parameters(before)}
    pairs = [(was.get(p.name), node_of(p.annotation)) for p in _parameters(after)]
    renumber([*pairs, (before.returns, after.returns)], context)
    return [
        *_compare_parameters(_parameters(before), _parameters(after), context),
        *compare_types(
            "the result", before.returns, after.returns, CALLERS, context.wider, context
        ),
    ]


def _parameters(node: ast.FunctionDef) -> list[Parameter]:
    return without_private(list(signature_of(node).parameters.values()))


def _compare_parameters(
    old: list[Parameter], new: list[Parameter], context: Context
) -> Iterator[Finding]:
    moved = []
    unmatched = list(new)
    took_any_number = any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in old)
    for position, before in enumerate(old):
        after = _counterpart(before, position, old, new)
        if after is None or after not in unmatched:
            yield CALLERS, f"{_label(before)} was removed"
            continue
        unmatched.remove(after)
        yield from _compare_passing(before, after, context)
        now = new.index(after)
        if before.kind in POSITIONAL and after.kind in POSITIONAL and now != position:
            moved.append(f"{_label(before)} moved from position {position + 1} to {now + 1}")
        if took_any_number and before.kind not in POSITIONAL and after.kind in POSITIONAL:
            yield CALLERS, f"{_label(after)} takes an argument that *args used to get"
        yield from _compare_defaults(before, after, context)
        types = node_of(before.annotation), node_of(after.annotation)
        yield from compare_types(_label(before), *types, context.wider, CALLERS, context)
    for after in unmatched:
        if after.kind not in _STARS and after.default is Parameter.empty:
            yield CALLERS, f"new required {_label(after)}"
        elif after.kind in POSITIONAL and took_any_number:
            yield CALLERS, f"new {_label(after)} takes an argument that *args used to get"
        else:
            yield context.wider, f"new optional {_label(after)}"
    if moved:
        yield CALLERS, moved[0] + (f", and {len(moved) - 1} more moved" if moved[1:] else "")


def _counterpart(
    before: Parameter, position: int, old: list[Parameter], new: list[Parameter]
) -> Parameter | None:
    if before.kind in _STARS:
        return next((after for after in new if after.kind is before.kind), None)
    namesake = next((p for p in new if p.name == before.name and p.kind not in _STARS), None)
    is_private = before.name.startswith("_") and before.kind in POSITIONAL
    if namesake or not (is_private or before.kind is Parameter.POSITIONAL_ONLY):
        return namesake
    # Callers never wrote its name, so a parameter with a new name may take its place.
    after = new[position] if position < len(new) else None
    is_renamed = after and after.kind in POSITIONAL and all(p.name != after.name for p in old)
    return after if is_renamed else None


def _compare_passing(before: Parameter, after: Parameter, context: Context) -> Iterator[Finding]:
    label = _label(before)
    if before.kind in POSITIONAL and after.kind not in POSITIONAL:
        yield CALLERS, f"{label} is now keyword-only"
    if before.kind in _NAMED and after.kind not in _NAMED:
        yield CALLERS, f"{label} is now positional-only"
    elif before.kind is not after.kind and after.kind is Parameter.POSITIONAL_OR_KEYWORD:
        yield context.wider, f"{label} is no longer {before.kind.description}"


def _compare_defaults(before: Parameter, after: Parameter, context: Context) -> Iterator[Finding]:
    old, new = text_of(node_of(before.default)), text_of(node_of(after.default))
    if old and new:
        seen = context.seen.get(after.name, [])
        for effect, what in compare_values(old, new, seen, context, may_grow=False):
            yield effect, f"the default of {_label(before)} {what}"
    elif new:
        yield context.wider, f"{_label(before)} now has a default, {new}"
    elif old:
        yield CALLERS, f"{_label(before)} is now required"


def _label(parameter: Parameter) -> str:
    return f"parameter `{_STARS.get(parameter.kind, '')}{parameter.name}`"
