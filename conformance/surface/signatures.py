"""Functions and methods as entries."""

import ast
import functools
import inspect
import re
import sys
from dataclasses import dataclass, field, replace
from inspect import Parameter
from typing import Any

from conformance.surface.annotations import Annotations
from conformance.surface.compiled import documented_signatures
from conformance.surface.model import PLACEHOLDER, UNKNOWN_SIGNATURE, Entry, flags_of
from conformance.surface.syntax import Block, Definition, Function, last_name
from conformance.surface.values import Values

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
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
        stub: Definition | None = None,
    ) -> Described:
        """`bound` drops `self`. `fields` are what a generated constructor was made from."""
        is_run_dependent = self.values.is_run_dependent(declared)
        self.values.followed = []
        layers = wrapping_layers(function)
        written = next(filter(None, map(self.sources.function, layers[::-1])), None)
        if declared and not isinstance(declared.node, Function):
            declared = None
        if stub and not isinstance(stub.node, Function):
            stub = None
        signature = _signature(function)
        documented = [] if written or declared or signature else documented_signatures(function)
        # A decorator without `functools.wraps`, or a compiled function with a stub.
        if declared and declared is not written and _says_nothing(signature):
            written, signature = declared, None
        elif declared and not written and not inspect.isfunction(layers[-1]):
            written = declared
        typed = stub or written
        overloads = [self._from_source(one, bound).entry.detail for one in _overloads(typed)]
        if stub and stub.is_decorated("overload"):
            typed = written
        elif stub and _says_nothing(signature):
            signature = None
        if signature is not None:
            parameters = _written_parameters(written) if written else fields or {}
            # A partial's keywords replace the defaults of the function's source.
            given = {k for f in layers if isinstance(f, functools.partial) for k in f.keywords}
            defaults = {name: one for name, one in parameters.items() if name not in given}
            if is_run_dependent:
                unknown = Written(block, default=ast.Constant(...))
                defaults = dict.fromkeys(signature.parameters, unknown) | defaults
            types = _written_parameters(typed) if typed else parameters
            described = self._render(signature, types, defaults, typed, block, bound)
        elif typed and not typed.is_decorated("overload"):
            described = self._from_source(typed, bound)
        else:
            overloads += [self._from_docstring(text, block, bound) for text in documented]
            only = overloads.pop() if len(overloads) == 1 else UNKNOWN_SIGNATURE
            described = Described(Entry("def", only))
        entry = replace(
            described.entry,
            flags=self._manner(layers, written),
            overloads=tuple(sorted(set(overloads))),
            place=located.place if (located := written or stub) else None,
            uses=tuple(dict.fromkeys(self.values.followed)),
        )
        return Described(entry, described.classes)

    def _manner(self, layers: list[Any], written: Definition | None) -> frozenset[str]:
        """What a call gives: a coroutine, a generator or a context manager."""
        yields = any(map(inspect.isasyncgenfunction, layers))
        awaits = any(map(inspect.iscoroutinefunction, layers))
        awaits |= isinstance(written and written.node, ast.AsyncFunctionDef)
        flags = flags_of(generator=yields, **{"async": yields or awaits})
        if self.sources.is_format_1:
            return flags
        # The source tells what a decorator without `functools.wraps` hides.
        makers = [getattr(getattr(f, "__code__", None), "co_qualname", "") for f in layers]
        makers += map(last_name, getattr(written and written.node, "decorator_list", []))
        if any(re.match(r"(async)?contextmanager\b", maker) for maker in makers):
            return flags - {"generator"} | {"contextmanager"}
        yields |= any(map(inspect.isgeneratorfunction, layers))
        yields |= written is not None and _yields(written.node)
        return flags | flags_of(generator=yields or (not awaits and _returns_iterator(written)))

    def _from_source(self, definition: Definition, bound: bool) -> Described:
        assert isinstance(definition.node, Function)
        signature = signature_of(definition.node)
        parameters = _written_parameters(definition)
        return self._render(signature, parameters, parameters, definition, definition.block, bound)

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
        types: dict[str, Written],
        defaults: dict[str, Written],
        definition: Definition | None,
        block: Block,
        bound: bool,
    ) -> Described:
        block = definition.block if definition else block
        annotations = Annotations(self.values, block, definition.node if definition else None)
        classes, seen = {}, {}

        def annotation(name: str, evaluated: object) -> object:
            written = types.get(name, Written(block))
            if written.annotation:
                text = annotations.written(written.annotation, written.block)
            elif evaluated is not Parameter.empty:
                text = annotations.evaluated(evaluated, block)
            else:
                return Parameter.empty
            classes[name], annotations.classes = annotations.classes, []
            return _Verbatim(text)

        def default(name: str, value: object) -> object:
            written = defaults.get(name, Written(block))
            if value is Parameter.empty:
                return value
            if written.default and written.default is value and self.sources.is_format_1:
                return _Verbatim(self.values.written(written.default, written.block))
            text, seen[name] = self.values.pinned(value, written.default, written.block)
            if seen[name] and _is_placeholder(written.default, definition):
                seen[name].append(PLACEHOLDER)
            return _Verbatim(text)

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
            for p in without_private(listed)
        ]
        result = annotation("return", signature.return_annotation)
        text = str(inspect.Signature(rendered, return_annotation=result))
        return Described(Entry("def", text, seen=seen), classes)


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


def is_unimplemented(definition: Definition | None) -> bool:
    """Whether all that it does is to raise NotImplementedError."""
    if definition is None or not isinstance(definition.node, Function):
        return False
    *preamble, last = definition.node.body
    is_plain = all(isinstance(node, ast.Expr | ast.Assign) for node in preamble)
    return is_plain and isinstance(last, ast.Raise) and last_name(last.exc) == "NotImplementedError"


def _is_placeholder(default: ast.expr | None, definition: Definition | None) -> bool:
    if definition is None or not isinstance(default, ast.Name) or default.id[0] != "_":
        return False
    tests = (node for node in ast.walk(definition.node) if isinstance(node, ast.Compare))
    return any(re.search(rf" is (not )?{default.id}$", ast.unparse(test)) for test in tests)


def _yields(node: ast.AST) -> bool:
    own = (c for c in ast.iter_child_nodes(node) if not isinstance(c, Function | ast.Lambda))
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, own))


def _returns_iterator(definition: Definition | None) -> bool:
    """To its callers, such a function is a generator."""
    match getattr(definition and definition.node, "body", []):
        case [*_, ast.Return(ast.GeneratorExp())]:
            return True
        case [*_, ast.Return(ast.Call(ast.Name(name)))]:
            return name in ("enumerate", "filter", "iter", "map", "reversed", "zip")
    return False


def _unmangled(parameter: Parameter) -> Parameter:
    return parameter.replace(name=re.sub(r"^_[A-Z]\w*?(?=__\w*[^_]$)", "", parameter.name))


def _overloads(definition: Definition | None) -> list[Definition]:
    return definition.overloads if definition else []


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return live_signature(function)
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
