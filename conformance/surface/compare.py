"""Every change between a pin and a package."""

import re
from collections.abc import Iterator
from dataclasses import replace

from conformance.surface.changes import Change, Effect, Finding, compare_types
from conformance.surface.compare_calls import compare_functions
from conformance.surface.inheritance import with_inherited
from conformance.surface.model import (
    DUTIES,
    FLAGS,
    Entries,
    Entry,
    Lineage,
    Surface,
    parent_of,
    parse_class,
    parse_variable,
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
    "generator": (
        (CALLERS, "is now an async generator"),
        (CALLERS, "is no longer an async generator"),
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
    new = with_inherited(current.entries)
    old = with_inherited(_rehoused(pinned.entries, new))
    changes = [
        Change(effect, name, what)
        for name in sorted(old.keys() | new.keys())
        if not _follows_from_parent(name, old, new)
        for effect, what in _compare(name, old, new, current.lineage)
    ]
    found = set(changes)
    changes = [change for change in changes if not _is_inherited(change, new, found)]
    return sorted(changes, key=lambda change: list(Effect).index(change.effect))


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
        return before != after
    if before is None or after is None:
        return before is not after and (name in old) != (name in new)
    return not _are_alike(before, after) and (name in old) != (name in new)


def _is_inherited(change: Change, new: Entries, found: set[Change]) -> bool:
    """A change to a base is one change, not one for each subclass."""
    owner = parent_of(change.name.partition(".<")[0])
    if owner not in new or new[owner].kind != "class":
        return False
    member = change.name.removeprefix(owner)
    bases = parse_class(new[owner].detail)[1]
    return any(replace(change, name=base + member) in found for base in bases)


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
    elif not _are_alike(before, after):
        yield CALLERS, f"was `{before}` and is now `{after}`"
    elif before != after:
        yield from _compare_flags(before, after)
        if before.kind == "class":
            yield from _compare_classes(before, after, lineage.get(name, []))
        elif before.kind == "def":
            yield from _compare_binding(before, after)
            yield from compare_functions(before, after, _is_duty(before, after), lineage)
        else:
            yield from _compare_variables(before, after, lineage)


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
        if after.kind != "class" and _is_duty(before, after):
            if flag == "async":
                yield IMPLEMENTERS, what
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


def _compare_variables(before: Entry, after: Entry, lineage: Lineage) -> Iterator[Finding]:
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
