"""What has changed between two entries of one name."""

import ast
from collections.abc import Container, Iterator
from dataclasses import replace

from conformance.surface.changes import ADDITION, CALLERS, IMPLEMENTERS, TYPES, Context, Finding
from conformance.surface.compare_calls import as_operator, compare_functions, takes_the_calls_of
from conformance.surface.compare_types import VARIABLE, canonical, compare_types, renumber
from conformance.surface.compare_values import compare_values
from conformance.surface.model import FLAGS, OPERATORS, PRIVATE, Entry, parse_variable

# For each flag: what gaining it means, and what losing it does.
_FLAG_EFFECTS = {
    **dict.fromkeys(("abstract", "required", "unimplemented", "final"), (IMPLEMENTERS, ADDITION)),
    **dict.fromkeys(("unhashable", "readonly", "unimportable", "lazy"), (CALLERS, ADDITION)),
    **dict.fromkeys(("ordered", "runtime-checkable", "deletable"), (ADDITION, CALLERS)),
    **dict.fromkeys(("frozen", "protocol"), (CALLERS, IMPLEMENTERS)),
    **dict.fromkeys(("typeddict", "async", "generator", "contextmanager"), (CALLERS, CALLERS)),
    "class abstract": (CALLERS, ADDITION),
    "key required": (CALLERS, CALLERS),
    "key readonly": (TYPES, ADDITION),
}
# Where "is now FLAG" and "is no longer FLAG" won't do.
_FLAG_WORDS = {
    "unimplemented": (
        "now only raises NotImplementedError",
        "no longer only raises NotImplementedError",
    ),
    "unhashable": ("is no longer hashable", "is now hashable"),
    "lazy": ("is now made by `type`, so `isinstance` refuses it", "is now a plain alias"),
    "protocol": ("is now a Protocol", "is no longer a Protocol"),
    "typeddict": ("is now a TypedDict", "is no longer a TypedDict"),
    "readonly": ("has no setter any more", "now has a setter"),
    "deletable": ("now has a deleter", "has no deleter any more"),
    "unimportable": ("can no longer be imported by this name", "can now be imported by this name"),
    "generator": ("is now a generator", "is no longer a generator"),
    "contextmanager": ("now gives a context manager", "no longer gives a context manager"),
    "class abstract": ("is now abstract, so it cannot be instantiated", "is no longer abstract"),
    "key required": ("is now required", "may now be missing"),
}


def compare_entries(
    name: str, before: Entry, after: Entry, context: Context, names: Container[str]
) -> Iterator[Finding]:
    """`name` is the one that it has now, among all the package's `names`."""
    ignored = {*context.unrecorded, *_implied_by_types(name, before, after, names)}
    if "contextmanager" in ignored - context.unrecorded:
        before = replace(before, detail=before.detail.rpartition(" -> ")[0] or before.detail)
    yield from _compare_flags(before, after, context, ignored)
    if before.kind == "class":
        yield from _compare_classes(before, after, context.lineage.get(name, []), context)
    elif before.kind == "def":
        if name.rpartition(".")[2] in OPERATORS - {"__call__"} | {"__class_getitem__"}:
            before, after = as_operator(before), as_operator(after)
        yield from _compare_binding(before, after)
        yield from compare_functions(before, after, context)
    else:
        yield from _compare_variables(name, before, after, context)
    if "attributes" not in ignored:
        if lost := [f".{a}" for a in before.attributes if a not in after.attributes]:
            yield CALLERS, f"no longer has {', '.join(lost)}"
        if gained := [f".{a}" for a in after.attributes if a not in before.attributes]:
            yield ADDITION, f"now has {', '.join(gained)}"


def is_served_by(name: str, override: Entry, inherited: Entry) -> bool:
    changed = (inherited.flags ^ override.flags) & {"async", "contextmanager", "classmethod"}
    if override.kind != inherited.kind or changed or "readonly" in inherited.flags - override.flags:
        return False
    by_name = name.endswith(".__init__")  # A constructor stands in for no other class's.
    return override.kind != "def" or takes_the_calls_of(inherited.detail, override.detail, by_name)


def _implied_by_types(name: str, before: Entry, after: Entry, names: Container[str]) -> set[str]:
    """`yield` is one way to give an iterator or a context manager, where a type promises one."""
    was, now = (each.detail.rpartition(") -> ")[2].partition("[")[0] for each in (before, after))
    enter = "__aenter__" if "async" in before.flags else "__enter__"
    is_context = now.endswith("ContextManager")
    is_context |= f"{now}.{enter}" in names or f"{name}.<return>.{enter}" in names
    if "contextmanager" in before.flags - after.flags and is_context and "async" not in after.flags:
        return {"contextmanager", "async"}
    # An Iterable may have been a list, which callers can go through twice.
    was_lazy = was in ("Generator", "Iterator", *["Iterable"] * ("generator" in before.flags))
    was_lazy |= name.endswith((".__iter__", ".__reversed__", ".__await__"))
    return {"generator"} if was_lazy or "contextmanager" in before.flags ^ after.flags else set()


def _compare_flags(
    before: Entry, after: Entry, context: Context, ignored: set[str]
) -> Iterator[Finding]:
    ignored |= {"deletable"} if before.kind != after.kind else set()
    for flag in (
        f for f in FLAGS if f in _FLAG_EFFECTS and f in (before.flags ^ after.flags) - ignored
    ):
        key, is_lost = f"{after.kind} {flag}", flag in before.flags
        effect = _FLAG_EFFECTS.get(key, _FLAG_EFFECTS[flag])[is_lost]
        words = _FLAG_WORDS.get(flag, (f"is now {flag}", f"is no longer {flag}"))
        what = _FLAG_WORDS.get(key, words)[is_lost]
        if context.is_duty and flag == "async":
            yield IMPLEMENTERS, "implementations still have the old signature"
        elif flag in ("readonly", "deletable") and effect is ADDITION:
            effect = context.wider
        yield from context.of_types(effect, what) if flag == "final" else [(effect, what)]


def _compare_binding(before: Entry, after: Entry) -> Iterator[Finding]:
    bindings = {"classmethod", "staticmethod"}
    old, new = (min(entry.flags & bindings, default="method") for entry in (before, after))
    if old != new:
        # A staticmethod no longer learns which subclass it was called on.
        effect = ADDITION if new == "classmethod" else IMPLEMENTERS
        yield CALLERS if "method" in (old, new) else effect, f"was a {old} and is now a {new}"


def _compare_classes(
    before: Entry, after: Entry, ancestors: list[str], context: Context
) -> Iterator[Finding]:
    was, now, old_bases, new_bases = before.variables, after.variables, before.bases, after.bases
    new_bases.pop(PRIVATE, None)
    if now and not was:
        yield ADDITION, f"is now generic in [{', '.join(now)}]"
    elif was != now:
        what = f"type parameters were [{', '.join(was)}] and are "
        what += f"[{', '.join(now)}]" if now else "gone"
        # A subscript with too many or too few arguments raises.
        if len(now) < len(was) or any("default=" not in each for each in now[len(was) :]):
            yield CALLERS, what
        else:
            yield from context.of_types(ADDITION if now[: len(was)] == was else CALLERS, what)
    for base, arguments in old_bases.items():
        if base not in new_bases and base not in ancestors:
            yield CALLERS, f"is no longer a subclass of {base}"
        elif base not in new_bases:
            yield ADDITION, f"is still a subclass of {base}, but indirectly"
        elif canonical(ast.parse(arguments)) != canonical(ast.parse(new_bases[base])):
            what = f"base {base}{arguments} is now {base}{new_bases[base]}"
            yield from context.of_types(CALLERS if arguments else ADDITION, what)
    yield from ((ADDITION, f"new base {base}") for base in new_bases if base not in old_bases)
    if [b for b in old_bases if b in new_bases] != [b for b in new_bases if b in old_bases]:
        yield IMPLEMENTERS, f"the order of its bases is now {', '.join(new_bases)}"


def _compare_variables(
    name: str, before: Entry, after: Entry, context: Context
) -> Iterator[Finding]:
    old_type, old_value = parse_variable(before.detail)
    new_type, new_value = parse_variable(after.detail)
    if before.kind != after.kind:
        yield ADDITION, f"is now {'a property' if after.kind == 'property' else 'an attribute'}"
    # What callers write to, as well as read, can become neither wider nor narrower.
    is_read_only = "readonly" in before.flags or (old_value and before.kind == "attribute")
    narrower = context.wider if is_read_only else CALLERS
    renumber([(old_type, new_type)], context)
    yield from compare_types("the type", old_type, new_type, CALLERS, narrower, context)
    if old_value is None and new_value is not None:
        yield ADDITION, f"now has the value {new_value}"
    elif old_value and new_value and "type" in after.marks:
        if VARIABLE.search(old_value) and not VARIABLE.search(new_value):
            yield CALLERS, "takes no type arguments any more"
        types = (ast.parse(text, mode="eval").body for text in (old_value, new_value))
        yield from compare_types("the alias", next(types), next(types), ADDITION, CALLERS, context)
    elif old_value and new_value and before.kind != "alias":
        # A new item changes a named tuple's length, or how a pydantic model behaves.
        may_grow = before.kind == "attribute" and not name.endswith(("._fields", ".model_config"))
        yield from compare_values(old_value, new_value, after.seen.get("", []), context, may_grow)
    elif old_value != new_value:
        yield CALLERS, f"was {old_value} and is now {new_value or 'without a value on the class'}"
    if before.overloads != after.overloads and "readonly" not in before.flags | after.flags:
        for effect, what in compare_functions(_setter(before), _setter(after), context):
            yield effect, f"in the setter, {what}"


def _setter(entry: Entry) -> Entry:
    plain = f"(value{entry.detail if entry.kind == 'property' else ''}, /)"
    return Entry("def", next(iter(entry.overloads), plain))
