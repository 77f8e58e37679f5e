"""Functions and methods as entries."""

import ast
import functools
import inspect
import re
from dataclasses import replace
from inspect import Parameter
from typing import Any

from conformance.surface.annotations import Annotations
from conformance.surface.compiled import documented_signatures
from conformance.surface.forwarding import with_forwarded
from conformance.surface.model import PLACEHOLDER, UNKNOWN_SIGNATURE, Entry
from conformance.surface.parameters import (
    POSITIONAL,
    VARIADIC,
    Written,
    readable_signature,
    signature_of,
    without_private,
    wrapping_layers,
    written_parameters,
)
from conformance.surface.syntax import Block, Definition, Function, last_name, own_nodes
from conformance.surface.values import Values

_MANGLING = re.compile(r"^_[A-Z]\w*?(?=__\w*[^_]$)")


class _Verbatim(str):
    __repr__ = str.__str__


class Signatures:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.sources, self.has_result = values.sources, True

    def describe(
        self,
        function: Any,
        declared: Definition | None,
        block: Block,
        cls: type | None = None,
        bound: bool = False,
        stub: Definition | None = None,
        fields: dict[str, Written] | None = None,
    ) -> Entry:
        """`bound` drops `self`. A constructor has `fields`, from which it may be generated."""
        is_run_dependent = self.values.is_run_dependent(declared)
        self.values.begin()
        self.has_result = fields is None
        layers = wrapping_layers(function)
        written = next(filter(None, map(self.sources.function, layers[::-1])), None)
        declared, stub = (
            d if d and isinstance(d.node, Function) else None for d in (declared, stub)
        )
        signature = readable_signature(function)
        documented = [] if written or declared or signature else documented_signatures(function)
        # A decorator without `functools.wraps`, or a compiled function with a stub.
        if declared and declared is not written and _says_nothing(signature):
            written, signature = declared, None
        elif declared and not written and not inspect.isfunction(layers[-1]):
            written = declared
        typed = stub or written
        overloads = [self._from_source(o, bound).detail for o in getattr(typed, "overloads", [])]
        if stub and stub.is_decorated("overload"):
            typed = written
        elif stub and _says_nothing(signature):
            signature = None
        if signature is not None:
            parameters = written_parameters(written) if written else fields or {}
            # A partial's keywords replace the defaults of the function's source.
            given = {k for f in layers if isinstance(f, functools.partial) for k in f.keywords}
            defaults = {name: one for name, one in parameters.items() if name not in given}
            if is_run_dependent:
                unknown = Written(block, default=ast.Constant(...))
                defaults = dict.fromkeys(signature.parameters, unknown) | defaults
            types = written_parameters(typed) if typed else parameters
            entry = self._render(signature, types, defaults, typed, block, bound)
            whole, more = with_forwarded(signature, written, cls, self.values.names, fields or {})
            if whole is not signature:
                full = self._render(whole, more | types, more | defaults, typed, block, bound)
                entry = replace(full, as_written=entry.detail)
        elif typed and not typed.is_decorated("overload"):
            entry = self._from_source(typed, bound)
        else:
            overloads += [self._from_docstring(text, block, bound) for text in documented]
            only = overloads.pop() if len(overloads) == 1 else UNKNOWN_SIGNATURE
            entry = Entry("def", only)
        entry = replace(
            self.values.finished(entry),
            flags=self._manner(layers, written),
            overloads=tuple(sorted(set(overloads))),
            place=located.place if (located := written or stub) else None,
            attributes=_attributes(function),
        )
        yields = "contextmanager" in entry.flags or entry.flags == {"generator"}
        return entry.marked(stub=stub, enforced=documented, yields=yields)

    def _manner(self, layers: list[Any], written: Definition | None) -> frozenset[str]:
        """What a call gives: a coroutine, a generator or a context manager."""
        yields = any(map(inspect.isasyncgenfunction, layers))
        awaits = any(map(inspect.iscoroutinefunction, layers))
        awaits |= isinstance(written and written.node, ast.AsyncFunctionDef)
        flags = frozenset(["async"] if yields or awaits else [])
        # The source tells what a decorator without `functools.wraps` hides.
        makers = [getattr(getattr(f, "__code__", None), "co_qualname", "") for f in layers]
        makers += map(last_name, getattr(written and written.node, "decorator_list", []))
        if any(re.match(r"(async)?contextmanager\b", maker) for maker in makers):
            return flags | {"contextmanager"}
        yields |= any(map(inspect.isgeneratorfunction, layers))
        nodes = own_nodes(written.node, Function | ast.Lambda) if written else ()
        yields |= any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes)
        yields |= not awaits and _returns_iterator(written)
        return flags | {"generator"} if yields else flags

    def _from_source(self, definition: Definition, bound: bool) -> Entry:
        assert isinstance(definition.node, Function)
        signature = signature_of(definition.node)
        parameters = written_parameters(definition)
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
        return self._from_source(definition, bound and first in ("self", "cls")).detail

    def _render(
        self,
        signature: inspect.Signature,
        types: dict[str, Written],
        defaults: dict[str, Written],
        definition: Definition | None,
        block: Block,
        bound: bool,
    ) -> Entry:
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
            text, seen[name] = self.values.pinned(value, written.default, written.block)
            if seen[name] and _is_placeholder(written.default, definition):
                seen[name].append(PLACEHOLDER)
            return _Verbatim(text)

        listed = [p.replace(name=_MANGLING.sub("", p.name)) for p in signature.parameters.values()]
        if bound and listed and listed[0].kind in POSITIONAL:
            del listed[0]
        # Before `/` existed, two underscores said that a leading parameter is positional-only.
        for index, parameter in enumerate(listed):
            if parameter.kind not in POSITIONAL or not re.fullmatch("__.*[^_]", parameter.name):
                break
            listed[index] = parameter.replace(kind=Parameter.POSITIONAL_ONLY)
        listed.sort(key=lambda p: (p.kind, p.name if p.kind is Parameter.KEYWORD_ONLY else ""))
        rendered = [
            p.replace(
                annotation=annotation(p.name, p.annotation), default=default(p.name, p.default)
            )
            for p in without_private(listed)
        ]
        result = (
            annotation("return", signature.return_annotation)
            if self.has_result
            else Parameter.empty
        )
        text = str(inspect.Signature(rendered, return_annotation=result))
        return Entry("def", text, seen=seen, classes=classes)


def is_unimplemented(definition: Definition | None) -> bool:
    """Whether all that it does is to raise NotImplementedError."""
    if definition is None or not isinstance(definition.node, Function):
        return False
    *preamble, last = definition.node.body
    is_plain = all(isinstance(node, ast.Expr | ast.Assign) for node in preamble)
    return is_plain and isinstance(last, ast.Raise) and last_name(last.exc) == "NotImplementedError"


def _attributes(function: Any) -> tuple[str, ...]:
    """What decorators gave it. Those of a compiled function vary with its compiler."""
    if not inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
        return ()
    return tuple(name for name in dir(function) if name.isidentifier() and name[0] != "_")


def _is_placeholder(default: ast.expr | None, definition: Definition | None) -> bool:
    if definition is None or not isinstance(default, ast.Name) or default.id[0] != "_":
        return False
    tests = (node for node in ast.walk(definition.node) if isinstance(node, ast.Compare))
    return any(re.search(rf" is (not )?{default.id}$", ast.unparse(test)) for test in tests)


def _returns_iterator(definition: Definition | None) -> bool:
    """To its callers, such a function is a generator."""
    match getattr(definition and definition.node, "body", []):
        case [*_, ast.Return(ast.GeneratorExp())]:
            return True
        case [*_, ast.Return(ast.Call(ast.Name(name)))]:
            return name in ("enumerate", "filter", "iter", "map", "reversed", "zip")
    return False


def _says_nothing(signature: inspect.Signature | None) -> bool:
    kinds = [p.kind for p in signature.parameters.values()] if signature else VARIADIC
    return len(kinds) <= 3 and tuple(kinds[-2:]) == VARIADIC
