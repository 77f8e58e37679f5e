"""Functions and methods as entries."""

import ast
import functools
import inspect
import re
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from conformance.surface.annotations import Annotations
from conformance.surface.compiled import documented_signatures
from conformance.surface.model import UNKNOWN_SIGNATURE, Entry, flags_of
from conformance.surface.source import Block, Definition, Function, last_name
from conformance.surface.values import Values

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class Written:
    """A parameter or a field as its source has it."""

    block: Block
    annotation: ast.expr | None = None
    default: ast.expr | None = None


@dataclass
class Described:
    entry: Entry
    # The package's classes that it mentions, by parameter; or under "return", or "type".
    classes: dict[str, list[type]] = field(default_factory=dict)


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


class Signatures:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.sources = values.sources

    def describe(
        self,
        function: Any,
        declared: Definition | None,
        block: Block,
        *,
        bound: bool = False,
        fields: dict[str, Written] | None = None,
    ) -> Described:
        """`bound` drops `self`. `fields` are what a generated constructor was made from."""
        layers = wrapping_layers(function)
        written = next(filter(None, map(self.sources.function, layers[::-1])), None)
        if declared and not isinstance(declared.node, Function):
            declared = None
        signature = _signature(function)
        documented = [] if written or declared or signature else documented_signatures(function)
        # A decorator without `functools.wraps`, or a compiled function with a stub.
        if declared and declared is not written and _says_nothing(signature):
            written, signature = declared, None
        elif declared and not written and not inspect.isfunction(layers[-1]):
            written = declared
        overloads = [self._from_source(one, bound).entry.detail for one in _overloads(written)]
        if signature is not None:
            parameters = _written_parameters(written) if written else fields or {}
            described = self._render(signature, parameters, written, block, bound)
        elif written and not written.is_decorated("overload"):
            described = self._from_source(written, bound)
        else:
            overloads += [self._from_docstring(text, block, bound) for text in documented]
            only = overloads.pop() if len(overloads) == 1 else UNKNOWN_SIGNATURE
            described = Described(Entry("def", only))
        is_generator = any(map(inspect.isasyncgenfunction, layers))
        flags = flags_of(
            generator=is_generator,
            **{
                "async": is_generator
                or any(map(inspect.iscoroutinefunction, layers))
                or (written and isinstance(written.node, ast.AsyncFunctionDef))
            },
        )
        entry = Entry("def", described.entry.detail, flags, tuple(sorted(set(overloads))))
        return Described(entry, described.classes)

    def _from_source(self, definition: Definition, bound: bool) -> Described:
        assert isinstance(definition.node, Function)
        signature = signature_of(definition.node)
        parameters = _written_parameters(definition)
        return self._render(signature, parameters, definition, definition.block, bound)

    def _from_docstring(self, text: str, block: Block, bound: bool) -> str:
        try:
            node = ast.parse(f"def _{text}: pass").body[0]
            assert isinstance(node, Function)
            first = next(iter(signature_of(node).parameters), "")
        except (SyntaxError, ValueError):
            return f"{UNKNOWN_SIGNATURE} documented as {text!a}"
        # These name types in full, whatever the module has imported.
        scope = Block(block.module, Block(block.module))
        definition = Definition("_", node, scope)
        return self._from_source(definition, bound and first in ("self", "cls")).entry.detail

    def _render(
        self,
        signature: inspect.Signature,
        parameters: dict[str, Written],
        definition: Definition | None,
        block: Block,
        bound: bool,
    ) -> Described:
        block = definition.block if definition else block
        annotations = Annotations(self.values, block, definition.node if definition else None)
        classes = {}

        def annotation(name: str, evaluated: object) -> object:
            written = parameters.get(name, Written(block))
            if written.annotation:
                text = annotations.written(written.annotation, written.block)
            elif evaluated is not Parameter.empty:
                text = annotations.evaluated(evaluated, block)
            else:
                return Parameter.empty
            classes[name], annotations.classes = annotations.classes, []
            return _Verbatim(text)

        def default(name: str, value: object) -> object:
            written = parameters.get(name, Written(block))
            if value is Parameter.empty:
                return value
            if written.default is not None and written.default is value:
                return _Verbatim(self.values.written(written.default, written.block))
            return _Verbatim(self.values.text(value, written.default, written.block))

        listed = [_unmangled(parameter) for parameter in signature.parameters.values()]
        if bound and listed and listed[0].kind in _POSITIONAL:
            del listed[0]
        # Before `/` existed, two underscores said that a leading parameter is positional-only.
        for index, parameter in enumerate(listed):
            if parameter.kind not in _POSITIONAL or not re.fullmatch("__.*[^_]", parameter.name):
                break
            listed[index] = parameter.replace(kind=Parameter.POSITIONAL_ONLY)
        listed.sort(key=lambda p: (p.kind, p.name if p.kind is Parameter.KEYWORD_ONLY else ""))
        rendered = [
            p.replace(
                annotation=annotation(p.name, p.annotation), default=default(p.name, p.default)
            )
            for p in listed
        ]
        result = annotation("return", signature.return_annotation)
        text = str(inspect.Signature(rendered, return_annotation=result))
        return Described(Entry("def", text), classes)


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


def is_unimplemented(definition: Definition | None) -> bool:
    """Whether all that it does is to raise NotImplementedError."""
    if definition is None or not isinstance(definition.node, Function):
        return False
    *preamble, last = definition.node.body
    is_plain = all(isinstance(node, ast.Expr | ast.Assign) for node in preamble)
    return is_plain and isinstance(last, ast.Raise) and last_name(last.exc) == "NotImplementedError"


def _unmangled(parameter: Parameter) -> Parameter:
    return parameter.replace(name=re.sub(r"^_[A-Z]\w*?(?=__\w*[^_]$)", "", parameter.name))


def _overloads(definition: Definition | None) -> list[Definition]:
    return definition.overloads if definition else []


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (ValueError, TypeError, AttributeError):
        return None


def _says_nothing(signature: inspect.Signature | None) -> bool:
    if signature is None:
        return True
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    return len(kinds) <= 3 and tuple(kinds[-2:]) == _VARIADIC


def _written_parameters(definition: Definition) -> dict[str, Written]:
    assert isinstance(definition.node, Function)

    def node(value: object) -> ast.expr | None:
        return value if isinstance(value, ast.expr) else None

    return {"return": Written(definition.block, definition.node.returns)} | {
        name: Written(definition.block, node(parameter.annotation), node(parameter.default))
        for name, parameter in signature_of(definition.node).parameters.items()
    }
