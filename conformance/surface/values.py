"""Constants and defaults as text that is the same in every run."""

import ast
import copy
import enum
import hashlib
import math
import types
from collections import OrderedDict, defaultdict
from typing import Any

from conformance.surface.model import PRIVATE
from conformance.surface.names import Names, is_class, is_function, spelled
from conformance.surface.source import Block, Definition, Function, Imported, dotted_parts

_LONGEST = 240
_DEEPEST = 12
# What these compute depends on nothing but their arguments.
_PURE_MODULES = frozenset(
    {"collections", "copy", "dataclasses", "enum", "functools", "itertools", "math", "operator"}
    | {"re", "string", "textwrap", "types", "typing", "typing_extensions"}
)
_VOLATILE_NAMES = frozenset(
    {"__file__", "__path__", "__name__", "__doc__", "__import__", "dir", "hash", "id", "open"}
)


class _NotPlainError(Exception):
    """The value has no spelling that is known to stay the same."""


class Values:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.sources = names.sources

    def text(self, value: object, node: ast.expr | None, block: Block) -> str:
        """The value itself; or its expression, where it may depend on the time or the machine."""
        if node is not None and self._is_volatile(node, block, set()):
            return self.written(node, block)
        try:
            return _shortened(self._plain(value, 0, strict=node is not None))
        except _NotPlainError:
            assert node is not None
            return self.written(node, block)

    def written(self, node: ast.expr, block: Block) -> str:
        return _shortened(ast.unparse(self.expanded(node, block, ())))

    def expanded(self, node: ast.expr, block: Block, within: tuple[Definition, ...]) -> ast.expr:
        expanded: ast.expr = _Expander(self, node, block, within).visit(copy.deepcopy(node))
        return expanded

    def reference(self, found: Imported | Definition, attributes: list[str]) -> str:
        """The name of a class, a function, or something from another package."""
        if isinstance(found, Imported) and not self.sources.owns(found.module):
            return spelled(".".join([found.dotted, *attributes]))
        for taken in range(len(attributes), -1, -1):
            if home := self.names.home(self.names.lookup(found, attributes[:taken])):
                return ".".join([home, *attributes[taken:]])
        return ".".join([PRIVATE, *attributes])

    def _plain(self, value: Any, depth: int, strict: bool) -> str:
        def each(items: Any) -> list[str]:
            return [self._plain(item, depth + 1, strict) for item in items]

        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind is int and value.bit_length() > 4096:  # too long for `repr`
            return hex(value)
        if kind in (type(None), bool, int, float, complex, str, bytes, range):
            return repr(value)
        if value is ...:
            return "..."
        if issubclass(kind, enum.Enum):
            name = self.names.of(kind)
            is_named = str(value.name).isidentifier() and value.name not in (None, "None")
            return f"{name}.{value.name}" if is_named else f"{name}({each([value.value])[0]})"
        if is_class(value) or self.names.home(value):
            return self.names.of(value)
        if depth < _DEEPEST:
            if kind is list:
                return f"[{', '.join(each(value))}]"
            if kind is tuple:
                return f"({', '.join(each(value))}{',' * (len(value) == 1)})"
            if kind in (set, frozenset):
                items = f"{{{', '.join(sorted(each(value)))}}}" if value else ""
                return items if items and kind is set else f"{kind.__name__}({items})"
            if kind in (dict, OrderedDict, defaultdict, types.MappingProxyType):
                pairs = zip(each(value), each(value.values()), strict=True)
                return f"{{{', '.join(sorted(f'{key}: {item}' for key, item in pairs))}}}"
        if hasattr(kind, "__members__") and hasattr(kind, "__index__"):  # pybind11's enums
            return f"{self.names.of(kind)}({int(value)})"
        # A table of functions, filled after its definition, says more than that definition does.
        if strict and (depth == 0 or not is_function(value)):
            raise _NotPlainError
        return self.names.of(value) if is_function(value) else f"{self.names.of(kind)}(...)"

    def _is_volatile(self, root: ast.AST, block: Block, seen: set[Definition]) -> bool:
        called = {id(node.func) for node in ast.walk(root) if isinstance(node, ast.Call)}
        for node in ast.walk(root):
            if isinstance(node, ast.Import | ast.ImportFrom):
                return True
            if not isinstance(node, ast.Name | ast.Attribute) or not dotted_parts(node):
                continue
            found, _ = self.sources.resolve(node, block)
            if found is None and getattr(node, "id", "") in _VOLATILE_NAMES:
                return True
            if isinstance(found, Imported):
                top = found.module.partition(".")[0]
                if not self.sources.owns(top) and top not in _PURE_MODULES:
                    return True
            elif found and found not in seen:
                parts: list[ast.AST] = [found.value] if found.value else []
                if isinstance(found.node, Function) and id(node) in called:
                    parts = [*found.node.body]
                seen.update([found] if parts else [])
                if any(self._is_volatile(part, found.block, seen) for part in parts):
                    return True
        return False


class _Expander(ast.NodeTransformer):
    """Replaces the names that one file happens to use with what they stand for."""

    def __init__(
        self, values: Values, root: ast.expr, block: Block, within: tuple[Definition, ...]
    ) -> None:
        self.values, self.block, self.within = values, block, within
        self.local = {node.arg for node in ast.walk(root) if isinstance(node, ast.arg)} | {
            node.id
            for node in ast.walk(root)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }

    def visit_Attribute(self, node: ast.Attribute | ast.Name) -> ast.AST:
        parts = dotted_parts(node)
        if parts is None:
            return self.generic_visit(node)
        found, rest = self.values.sources.resolve(node, self.block)
        if found is None or parts[0] in self.local:
            return node
        if isinstance(found, Imported) or found.value is None:
            return ast.Name(self.values.reference(found, rest))
        if found in self.within or len(self.within) >= _DEEPEST:
            return ast.Constant(...)
        expanded = self.values.expanded(found.value, found.block, (*self.within, found))
        for attribute in rest:
            expanded = ast.Attribute(expanded, attribute)
        return expanded

    visit_Name = visit_Attribute

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        # Python versions quote f-strings differently.
        return ast.Call(ast.Name("fstring"), [self.visit(part) for part in node.values], [])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        parts = [self.visit(part) for part in (node.value, node.format_spec) if part]
        return ast.Call(ast.Name("format"), parts, [])


def ascii_text(text: str) -> str:
    """Which characters `repr` escapes depends on the interpreter's version of Unicode."""
    if text.isascii():
        return text
    tree = ast.parse(text, mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = _AsciiString(node.value)
    return ast.unparse(tree)


class _AsciiString(str):
    def __repr__(self) -> str:
        return ascii(str(self))


def _shortened(text: str) -> str:
    text = ascii_text(text)
    if len(text) <= _LONGEST:
        return text
    return f"long({text[:60]!a}, sha256='{hashlib.sha256(text.encode()).hexdigest()[:16]}')"
