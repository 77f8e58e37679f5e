"""A function's parameters, as the run and as the source have them."""

import ast
import functools
import inspect
import sys
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from conformance.surface.syntax import Block, Definition, Function

VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
# Python 3.14 evaluates annotations on demand, and they may name what only type checkers import.
if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    live_signature = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)
    live_annotations = functools.partial(get_annotations, format=Format.FORWARDREF)
else:
    live_signature, live_annotations = inspect.signature, inspect.get_annotations


@dataclass(frozen=True)
class Written:
    """A parameter or a field as its source has it."""

    block: Block
    annotation: ast.expr | None = None
    default: ast.expr | None = None

    @property
    def place(self) -> tuple[str, int] | None:
        return (self.block.path, self.annotation.lineno) if self.annotation else None


def readable_signature(function: Any) -> inspect.Signature | None:
    try:
        return live_signature(function)
    except (ValueError, TypeError, AttributeError):
        return None


def signature_of(node: Function) -> inspect.Signature:
    """With nodes for defaults and annotations."""
    arguments = node.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = dict(zip(positional[::-1], arguments.defaults[::-1], strict=False))
    defaults |= {
        a: d for a, d in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if d
    }
    groups = {
        Parameter.POSITIONAL_ONLY: arguments.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: arguments.args,
        Parameter.VAR_POSITIONAL: [arguments.vararg] if arguments.vararg else [],
        Parameter.KEYWORD_ONLY: arguments.kwonlyargs,
        Parameter.VAR_KEYWORD: [arguments.kwarg] if arguments.kwarg else [],
    }
    empty = Parameter.empty
    parameters = [
        Parameter(a.arg, kind, default=defaults.get(a, empty), annotation=a.annotation or empty)
        for kind, group in groups.items()
        for a in group
    ]
    return inspect.Signature(parameters, return_annotation=node.returns or empty)


def without_private(parameters: list[Parameter]) -> list[Parameter]:
    """Drops each optional `_name` that no public argument has to get past."""
    kept: list[Parameter] = []
    for parameter in parameters[::-1]:
        is_private = parameter.name.startswith("_") and parameter.default is not Parameter.empty
        is_last = all(later.kind >= Parameter.KEYWORD_ONLY for later in kept)
        if not (is_private and is_last and parameter.kind is not Parameter.POSITIONAL_ONLY):
            kept.insert(0, parameter)
    return kept


def wrapping_layers(function: Any) -> list[Any]:
    """The function, then what it wraps, and so on."""
    layers = [function]
    while len(layers) < 32:
        if isinstance(function, functools.partial):
            function = function.func
        else:
            function = getattr(function, "__func__", None) or getattr(function, "__wrapped__", None)
        if function is None:
            break
        layers.append(function)
    return layers


def written_parameters(definition: Definition) -> dict[str, Written]:
    assert isinstance(definition.node, Function)
    return {"return": Written(definition.block, definition.node.returns)} | {
        name: Written(definition.block, node_of(each.annotation), node_of(each.default))
        for name, each in signature_of(definition.node).parameters.items()
    }


def node_of(value: object) -> ast.expr | None:
    return value if isinstance(value, ast.expr) else None
