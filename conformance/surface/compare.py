"""Every change between a pin and a package."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from conformance.surface.changes import Change, Effect, Finding, compare_types
from conformance.surface.classes import OPERATORS
from conformance.surface.compare_calls import as_operator, compare_functions, takes_the_calls_of
from conformance.surface.compare_values import compare_values
from conformance.surface.inheritance import with_inherited, without_inherited
from conformance.surface.merging import merged
from conformance.surface.model import (
    DUTIES,
    FLAGS,
    UNKNOWN_VALUE,
    Entries,
    Entry,
    Lineage,
    Surface,
    parent_of,
    parse_class,
    parse_signature,
    parse_variable,
    text_of,
)

CALLERS, IMPLEMENTERS, ADDITION = Effect.CALLERS, Effect.IMPLEMENTERS, Effect.ADDITION
_VARIABLES = {"attribute", "property"}
# For each flag: what gaining it means, then what losing it means.
_FLAG_CHANGES: dict[str, tuple[Finding, Finding]] = {
    "abstract": ((IMPLEMENTERS, "is now abstract"), (ADDITION, "is no longer abstract")),
    "required": ((IMPLEMENTERS, "is now required"), (ADDITION, "is no longer required")),
    "unimplemented": (
        (IMPLEMENTERS, "now only raises NotImplementedError"),
        (ADDITION, "no longer only raises NotImplementedError"),
    ),
    "final": ((IMPLEMENTERS, "is now final"), (ADDITION, "is no longer final")),
    "frozen": ((CALLERS, "is now frozen"), (IMPLEMENTERS, "is no longer frozen")),
    "ordered": ((ADDITION, "is now ordered"), (CALLERS, "is no longer ordered")),
    "unhashable": ((CALLERS, "is no longer hashable"), (ADDITION, "is now hashable")),
    "runtime-checkable": (
        (ADDITION, "is now runtime-checkable"),
        (CALLERS, "is no longer runtime-checkable"),
    ),
    "protocol": ((CALLERS, "is now a Protocol"), (IMPLEMENTERS, "is no longer a Protocol")),
    "typeddict": ((CALLERS, "is now a TypedDict"), (CALLERS, "is no longer a TypedDict")),
    "readonly": ((CALLERS, "has no setter any more"), (ADDITION, "now has a setter")),
    "deletable": ((ADDITION, "now has a deleter"), (CALLERS, "has no deleter any more")),
    "unimportable": (
        (CALLERS, "can no longer be imported by this name"),
        (ADDITION, "can now be imported by this name"),
    ),
    "async": ((CALLERS, "is now async"), (CALLERS, "is no longer async")),
    "generator": ((CALLERS, "is now a generator"), (CALLERS, "is no longer a generator")),
    "contextmanager": (
        (CALLERS, "now gives a context manager"),
        (CALLERS, "no longer gives a context manager"),
    ),
}
_FLAG_CHANGES_BY_KIND: dict[tuple[str, str], tuple[Finding, Finding]] = {
    ("class", "abstract"): (
        (CALLERS, "is now abstract, so it cannot be instantiated"),
        (ADDITION, "is no longer abstract"),
    ),
    ("key", "required"): ((CALLERS, "is now required"), (CALLERS, "may now be missing")),
}


def compare(pinned: Surface, current: Surface) -> list[Change]:
    new = with_inherited(without_inherited(current.entries)) | current.entries
    old = with_inherited(_rehoused(pinned.entries, new))
    lineage = dict(current.lineage)
    found = {
        name: list(dict.fromkeys(_compare(name, old, new, lineage)))
        for name in sorted(old.keys() | new.keys(), key=lambda name: (name.count("."), name))
        if not _follows_from_parent(name, old, new)
    }
    changes = []
    for name, findings in found.items():
        if own := [one for one in findings if not _is_inherited(name, one, new, found)]:
            own.sort(key=lambda finding: finding[0].rank)
            what = "; ".join(dict.fromkeys(what for _, what in own))
            changes.append(Change(own[0][0], name, what))
    return merged(changes, old, new)


def _rehoused(old: Entries, new: Entries) -> Entries:
    """Where the name that a class was listed under is gone, list it under one that remains."""
    for name in sorted(old):
        entry = old.get(name)
        if entry is None or entry.kind != "alias" or name not in new:
            continue
        home = entry.detail.removeprefix(" = ")
        if home in old and home not in new and new[name].kind == old[home].kind:
            mention = re.compile(rf"(?<![\w.]){re.escape(home)}(?!\w)")
            old = {
                mention.sub(name, key): replace(
                    value,
                    detail=mention.sub(name, value.detail),
                    overloads=tuple(mention.sub(name, text) for text in value.overloads),
                )
                for key, value in old.items()
                if key != name
            } | {home: Entry("alias", f" = {name}")}
    return old


def _follows_from_parent(name: str, old: Entries, new: Entries) -> bool:
    """A class that came or went is one change, not one for each member."""
    before, after = old.get(parent_of(name)), new.get(parent_of(name))
    if name.endswith(">") and (name in old) != (name in new):
        # A value's private class may go, as a sentinel's does, unless callers lose a member by it.
        members = (e for n, e in old.items() if parent_of(n) == name and not n.endswith("__"))
        is_value = before and after and "(" in after.detail and after.kind == "attribute"
        return before != after and not (is_value and any(e.kind != "member" for e in members))
    if before is None or after is None:
        return before is not after and (name in old) != (name in new)
    return not _are_alike(before, after) and (name in old) != (name in new)


def _is_inherited(
    name: str, finding: Finding, new: Entries, found: dict[str, list[Finding]]
) -> bool:
    """A change to a base is one change, not one for each subclass."""
    is_about_bases = finding[1].startswith(("new base", "is no longer a sub", "is still a sub"))
    owner = name if is_about_bases else parent_of(name.partition(".<")[0])
    if owner not in new or new[owner].kind != "class":
        return False
    bases = parse_class(new[owner].detail)[1]
    return any(finding in found.get(base + name.removeprefix(owner), ()) for base in bases)


def _are_alike(before: Entry, after: Entry) -> bool:
    return before.kind == after.kind or {before.kind, after.kind} == _VARIABLES


def _compare(name: str, old: Entries, new: Entries, lineage: Lineage) -> Iterator[Finding]:
    before, after = old.get(name), new.get(name)
    if before is None:
        yield _added(new[name])
    elif after is None:
        member = name.rpartition(".")[2]
        if member.startswith("_") and not member.endswith("__") and before.flags & DUTIES:
            yield ADDITION, "is no longer required"
        else:
            yield CALLERS, f"{before.kind} was removed"
    elif "borrowed" in after.flags and _is_served_by(name, before, after):
        return
    elif not _are_alike(before, after):
        yield CALLERS, f"was `{before}` and is now `{after}`"
    elif before != after:
        lineage["Self"] = lineage.get(parent_of(name), [])
        before, after = _without_manner(name, before, after, new)
        yield from _compare_flags(before, after)
        if before.kind == "class":
            yield from _compare_classes(before, after, lineage.get(name, []))
        elif before.kind == "def":
            if name.rpartition(".")[2] in OPERATORS - {"__call__"}:
                before, after = as_operator(before), as_operator(after)
            yield from _compare_binding(before, after)
            yield from compare_functions(before, after, _is_duty(before, after), lineage)
        else:
            yield from _compare_variables(name, before, after, lineage)


def _is_served_by(name: str, override: Entry, inherited: Entry) -> bool:
    changed = (inherited.flags ^ override.flags) & {"async", "contextmanager", "classmethod"}
    if override.kind != inherited.kind or changed or "readonly" in inherited.flags - override.flags:
        return False
    by_name = name.endswith(".__init__")  # A constructor stands in for no other class's.
    return override.kind != "def" or takes_the_calls_of(inherited.detail, override.detail, by_name)


def _without_manner(name: str, before: Entry, after: Entry, new: Entries) -> tuple[Entry, Entry]:
    """`yield` is one way to give an iterator or a context manager, where a type promises one."""
    signatures = [parse_signature(e.detail) if e.kind == "def" else None for e in (before, after)]
    was, now = (
        (text_of(node.returns) or "").partition("[")[0] if node else "" for node in signatures
    )
    ignored = set()
    # An Iterable may have been a list, which callers can go through twice.
    was_lazy = was in ("Generator", "Iterator") or (
        was == "Iterable" and "generator" in before.flags
    )
    if was_lazy or name.endswith((".__iter__", ".__reversed__", ".__await__")):
        ignored = {"generator"} if "contextmanager" not in before.flags ^ after.flags else set()
    enter = "__aenter__" if "async" in before.flags else "__enter__"
    is_context = (
        now.endswith("ContextManager")
        or {f"{now}.{enter}", f"{name}.<return>.{enter}"} & new.keys()
    )
    if "contextmanager" in before.flags - after.flags and is_context and "async" not in after.flags:
        ignored = {"contextmanager", "async"}
        before = replace(before, detail=before.detail.rpartition(" -> ")[0] or before.detail)
    return replace(before, flags=before.flags - ignored), replace(
        after, flags=after.flags - ignored
    )


def _added(entry: Entry) -> Finding:
    if entry.kind == "class" or not entry.flags & DUTIES:
        return ADDITION, f"new {entry}"
    return CALLERS if entry.kind == "key" else IMPLEMENTERS, f"new {entry}"


def _is_duty(before: Entry, after: Entry) -> bool:
    return before.kind != "key" and bool(before.flags & DUTIES and after.flags & DUTIES)


def _compare_flags(before: Entry, after: Entry) -> Iterator[Finding]:
    for flag in FLAGS:
        meanings = _FLAG_CHANGES_BY_KIND.get((after.kind, flag), _FLAG_CHANGES.get(flag))
        if meanings is None or (flag in before.flags) == (flag in after.flags):
            continue
        effect, what = meanings[flag in before.flags]
        if flag == "deletable" and before.kind != after.kind:
            continue
        if flag == "generator" and "contextmanager" in before.flags ^ after.flags:
            continue
        if after.kind != "class" and _is_duty(before, after):
            if flag == "async":
                yield IMPLEMENTERS, "implementations still have the old signature"
            elif flag in ("readonly", "deletable") and effect is ADDITION:
                effect = IMPLEMENTERS
        yield effect, what


def _compare_binding(before: Entry, after: Entry) -> Iterator[Finding]:
    old, new = (
        next(iter(entry.flags & {"classmethod", "staticmethod"}), "method")
        for entry in (before, after)
    )
    if old != new:
        # A staticmethod no longer learns which subclass it was called on.
        effect = ADDITION if new == "classmethod" else IMPLEMENTERS
        yield CALLERS if "method" in (old, new) else effect, f"was a {old} and is now a {new}"


def _compare_classes(before: Entry, after: Entry, ancestors: list[str]) -> Iterator[Finding]:
    old_parameters, old_bases = parse_class(before.detail)
    new_parameters, new_bases = parse_class(after.detail)
    if not old_parameters and new_parameters:
        yield ADDITION, f"is now generic in {new_parameters}"
    elif old_parameters != new_parameters:
        yield CALLERS, f"type parameters were {old_parameters} and are {new_parameters or 'gone'}"
    for base, arguments in old_bases.items():
        if base not in new_bases and base not in ancestors:
            yield CALLERS, f"is no longer a subclass of {base}"
        elif base not in new_bases:
            yield ADDITION, f"is still a subclass of {base}, but indirectly"
        elif arguments != new_bases[base]:
            what = f"base {base}{arguments} is now {base}{new_bases[base]}"
            yield CALLERS if arguments else ADDITION, what
    for base in new_bases:
        if base not in old_bases:
            yield ADDITION, f"new base {base}"
    if [b for b in old_bases if b in new_bases] != [b for b in new_bases if b in old_bases]:
        yield IMPLEMENTERS, f"the order of its bases is now {', '.join(new_bases)}"


def _compare_variables(
    name: str, before: Entry, after: Entry, lineage: Lineage
) -> Iterator[Finding]:
    old_type, old_value = parse_variable(before.detail)
    new_type, new_value = parse_variable(after.detail)
    is_duty = _is_duty(before, after)
    if before.kind != after.kind:
        yield ADDITION, f"is now {'a property' if after.kind == 'property' else 'an attribute'}"
    # What callers write to, as well as read, can become neither wider nor narrower.
    is_read_only = "readonly" in before.flags or (old_value and before.kind == "attribute")
    narrower = (IMPLEMENTERS if is_duty else ADDITION) if is_read_only else CALLERS
    yield from compare_types("the type", old_type, new_type, CALLERS, narrower, lineage)
    if old_value is None and new_value is not None:
        yield ADDITION, f"now has the value {new_value}"
    elif old_value and new_value and after.seen == {"": []} and new_value != UNKNOWN_VALUE:
        # A type alias, which has no value of the run. What uses it is compared by itself.
        types = (ast.parse(text, mode="eval").body for text in (old_value, new_value))
        yield from compare_types("the alias", next(types), next(types), ADDITION, CALLERS, lineage)
    elif old_value and new_value and before.kind != "alias":
        # A new item changes a named tuple's length, or how a pydantic model behaves.
        may_grow = before.kind == "attribute" and not name.endswith(("._fields", ".model_config"))
        yield from compare_values(old_value, new_value, after.seen.get("", []), lineage, may_grow)
    elif old_value != new_value:
        yield CALLERS, f"was {old_value} and is now {new_value or 'without a value on the class'}"
    if before.overloads != after.overloads and "readonly" not in before.flags | after.flags:
        setters = [
            Entry("def", entry.overloads[0] if entry.overloads else _setter(entry))
            for entry in (before, after)
        ]
        for effect, what in compare_functions(setters[0], setters[1], is_duty, lineage):
            yield effect, f"in the setter, {what}"


def _setter(entry: Entry) -> str:
    return f"(value{entry.detail if entry.kind == 'property' else ''}, /)"
