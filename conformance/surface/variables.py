"""Constants, fields and attributes as entries."""

import ast
from inspect import Parameter

from conformance.surface.annotations import TYPE_VARIABLES, Annotations
from conformance.surface.model import Entry
from conformance.surface.signatures import Described, Written
from conformance.surface.values import Values

ABSENT = Parameter.empty
# What these say of a name is a flag, not its type.
_QUALIFIERS = {
    "Final": "final",
    "ReadOnly": "readonly",
    "Required": "required",
    "NotRequired": "optional",
}


def describe_variable(
    values: Values, kind: str, written: Written, value: object = ABSENT, evaluated: object = ABSENT
) -> Described:
    """`evaluated` is the annotation to fall back on where the source has none."""
    annotations = Annotations(values, written.block)
    annotation = ""
    if written.annotation:
        annotation = annotations.written(written.annotation, written.block)
    elif evaluated is not ABSENT:
        annotation = annotations.evaluated(evaluated, written.block)
    flags = set()
    while (head := annotation.partition("[")[0]) in _QUALIFIERS:
        flags.add(_QUALIFIERS[head])
        annotation = annotation[len(head) + 1 : -1]
    text = ""
    if written.default and (annotation == "TypeAlias" or _is_type_alias(value, written.default)):
        annotation, text = "", annotations.written(written.default, written.block)
    elif written.default and type(value).__name__ in TYPE_VARIABLES:
        name = ast.copy_location(ast.Name(getattr(value, "__name__", "")), written.default)
        text = f"{type(value).__name__}({annotations.written(name, written.block)})"
    elif value is not ABSENT:
        text = values.text(value, written.default, written.block)
        if values.names.owns(type(value)) and type(value) not in annotations.classes:
            annotations.classes.insert(0, type(value))
    detail = (f": {annotation}" if annotation else "") + (f" = {text}" if text else "")
    return Described(Entry(kind, detail, frozenset(flags)), {"type": annotations.classes})


def _is_type_alias(value: object, node: ast.expr) -> bool:
    kind = type(value)
    is_typing = kind.__module__ in ("typing", "typing_extensions", "collections.abc")
    is_type = is_typing or kind.__name__ in ("GenericAlias", "UnionType")
    return is_type and not isinstance(node, ast.Call)
