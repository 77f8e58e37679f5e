"""Constants, fields and attributes as entries."""

import ast
from dataclasses import replace
from inspect import Parameter

from conformance.surface.annotations import TYPE_VARIABLES, Annotations
from conformance.surface.model import UNKNOWN_VALUE, Entry, is_choice
from conformance.surface.parameters import Written
from conformance.surface.syntax import Definition
from conformance.surface.values import Values

ABSENT = Parameter.empty
# What these say of a name is a flag, not its type.
_QUALIFIERS = ("Final", "ReadOnly", "Required", "NotRequired")


def describe_variable(
    values: Values,
    written: Written,
    value: object = ABSENT,
    declared: Definition | None = None,
    *,
    evaluated: object = ABSENT,
    is_compiled: bool = False,
) -> Entry:
    """`evaluated` is the annotation to fall back on where the source has none."""
    values.begin()
    annotations = Annotations(values, written.block)
    annotation = ""
    if written.annotation:
        annotation = annotations.written(written.annotation, written.block)
    elif evaluated is not ABSENT:
        annotation = annotations.evaluated(evaluated, written.block)
    flags = set()
    while (head := annotation.partition("[")[0]) in _QUALIFIERS:
        flags.add(head.lower())
        annotation = annotation[len(head) + 1 : -1]
    text, seen = "", list[str]()
    node, block = (declared.value, declared.block) if declared else (None, written.block)
    if declared and node and (annotation == "TypeAlias" or _is_type_alias(value, node)):
        is_generic = getattr(declared.node, "type_params", None)
        annotation, text = "", annotations.written(declared.mention if is_generic else node, block)
        values.marks.add("type")
        flags |= {"lazy"} if type(value).__name__ == "TypeAliasType" else set()
    elif node and type(value).__name__ in TYPE_VARIABLES:
        name = ast.copy_location(ast.Name(getattr(value, "__name__", "")), node)
        text = f"{type(value).__name__}({annotations.written(name, block)})"
        values.marks.add("type")
    elif value is not ABSENT:
        # What a Python module sets in some other way than by assignment comes from the run.
        source = declared.mention if declared else ast.Constant(...)
        text, seen = values.pinned(value, None if is_compiled else source, block)
        if declared and (text == UNKNOWN_VALUE or is_choice(text)):
            values.marks.add("chosen")  # Its class may depend on the machine.
        elif values.names.owns(cls := type(value)) and cls not in annotations.classes:
            annotations.classes.insert(0, cls)
    detail = (f": {annotation}" if annotation else "") + (f" = {text}" if text else "")
    values.marks |= {"stub"} if written.block.path.endswith(".pyi") else set()
    place = declared.place if declared else written.place
    entry = Entry("attribute", detail, frozenset(flags), place=place, seen={"": seen})
    return values.finished(replace(entry, classes={"type": annotations.classes}))


def _is_type_alias(value: object, node: ast.expr) -> bool:
    is_type = type(value).__module__ in ("typing", "typing_extensions", "collections.abc")
    is_type |= type(value).__name__ in ("GenericAlias", "UnionType")
    return is_type and not isinstance(node, ast.Call)
