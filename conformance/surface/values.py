"""Constants and defaults as the source gives them, since that is the same in every run."""

import ast
import contextlib
import copy
import enum
import functools
import hashlib
import math
import re
import types
from collections import OrderedDict, defaultdict
from dataclasses import dataclass, replace
from typing import Any

from conformance.surface.model import PRIVATE, STRING, UNKNOWN_VALUE, Entry, Place
from conformance.surface.names import Names, is_class, is_function, spelled
from conformance.surface.syntax import Block, Definition, Imported, dotted_parts

_DEEPEST = 12
_LONGEST = 20_000
_UNFOLDED = (ast.Attribute, ast.Constant, ast.Lambda, ast.Name)
_VERSION = re.compile(r"_*version(_?(info|tuple|str|string|major|minor|micro|patch))?_*", re.I)
_PURE_FUNCTIONS = (bool, bytes, chr, dict, enumerate, float, format, frozenset, int, len, list, max)
_PURE: dict[str, object] = {
    f.__name__: f for f in (*_PURE_FUNCTIONS, min, ord, range, set, sorted, str, tuple, zip)
}
_PURE["fstring"] = lambda *parts: "".join(parts)


class _VersionError(Exception):
    """The value comes from the package's version, which every release changes."""


class Values:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.sources = names.sources
        # Since `begin`: each alias or constant that was written out, and the marks of the entry.
        self.followed: list[Place] = []
        self.marks: set[str] = set()

    def begin(self) -> None:
        self.followed, self.marks = [], set()

    def finished(self, entry: Entry) -> Entry:
        return replace(entry, uses=tuple(dict.fromkeys(self.followed)), marks=frozenset(self.marks))

    def pinned(self, value: object, node: ast.expr | None, block: Block) -> tuple[str, list[str]]:
        """The text to pin; then what the value came to, and other ways to write it."""
        seen = [_shortened(self._plain(value, 0), _LONGEST), self.live(value)]
        if node is None:
            return seen[0], seen
        try:
            given = self._folded(_Expander(self, block, True).expanded(node))
        except _VersionError:
            return UNKNOWN_VALUE, []
        return _shortened(ast.unparse(given), _LONGEST), [*seen, self.written(node, block)]

    def is_run_dependent(self, maker: Definition | None) -> bool:
        """Whether what makes a function or a class, such as `partial(…)`, is given a result."""
        if maker is None or maker.value is None:
            return False
        source = copy.deepcopy(maker.value)
        for node in ast.walk(source):
            if isinstance(node, ast.Lambda):  # Its body runs later.
                node.body = ast.Constant(None)
        try:
            made = _Expander(self, maker.block, True).expanded(source)
        except _VersionError:
            return True
        parts = (self._folded(part) for part in ast.iter_child_nodes(made))
        return any(isinstance(n, ast.Call | ast.Subscript) for p in parts for n in ast.walk(p))

    def live(self, value: object) -> str:
        """For part of an annotation that has no source."""
        return _shortened(self._plain(value, 0))

    def written(self, node: ast.expr, block: Block) -> str:
        """For part of an annotation."""
        return _shortened(ast.unparse(_Expander(self, block, False).expanded(node)))

    def reference(self, found: Imported | Definition, attributes: list[str]) -> str:
        """The name of a class, a function, or something from another package."""
        if self.sources.is_foreign(found):
            return spelled(".".join([found.dotted, *attributes]))
        for taken in range(len(attributes), -1, -1):
            if home := self.names.home(self.names.lookup(found, attributes[:taken])):
                return ".".join([home, *attributes[taken:]])
        return ".".join([PRIVATE, *attributes])

    def _folded(self, node: ast.AST) -> ast.AST:
        """Works out what is made of literals alone, so that `2 * 60` is `120`."""
        names = [child for child in ast.walk(node) if isinstance(child, ast.Name)]
        local = {name.id for name in names if isinstance(getattr(name, "ctx", 0), ast.Store)}
        is_literal = all(name.id in _PURE or name.id in local for name in names)
        if is_literal and isinstance(node, ast.expr) and not isinstance(node, _UNFOLDED):
            with contextlib.suppress(Exception):  # such as a slice, which is no value by itself
                text = self._plain(eval(ast.unparse(node), {"__builtins__": _PURE}), 0)
                if not text.endswith("(...)"):
                    return ast.parse(text, mode="eval").body
        for field, child in ast.iter_fields(node):
            if isinstance(child, list):
                child[:] = [item and self._folded(item) for item in child]
            elif isinstance(child, ast.AST):
                setattr(node, field, self._folded(child))
        return node

    def _plain(self, value: Any, depth: int) -> str:
        def each(items: Any) -> list[str]:
            return [self._plain(item, depth + 1) for item in items]

        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind is int and value.bit_length() > 4096:  # too long for `repr`
            return hex(value)
        if kind in (type(None), bool, int, float, complex, str, bytes, range) or value is ...:
            return "..." if value is ... else repr(value)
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
        return self.names.of(value) if is_function(value) else f"{self.names.of(kind)}(...)"


@dataclass
class _Expander(ast.NodeTransformer):
    """Replaces the names that one file happens to use with what they stand for."""

    values: Values
    block: Block
    # For a value, and not for a type: follow class attributes too, and list every branch.
    is_value: bool
    within: tuple[Definition, ...] = ()

    def expanded(self, root: ast.expr) -> ast.expr:
        stored = (
            n for n in ast.walk(root) if isinstance(getattr(n, "ctx", n), ast.Store | ast.arg)
        )
        self.local = {getattr(node, "arg", None) or getattr(node, "id", "") for node in stored}
        expanded: ast.expr = self.visit(copy.deepcopy(root))
        return expanded

    def visit_Attribute(self, node: ast.Attribute | ast.Name) -> ast.AST:
        if (parts := dotted_parts(node)) is None:
            return self.generic_visit(node)
        found, rest = self.values.sources.resolve(node, self.block)
        if found is None or parts[0] in self.local:
            return node
        value = found.value if isinstance(found, Definition) else None
        if isinstance(found, Definition) and self.is_value:
            found, value, rest = self._given(found, rest)
        if isinstance(found, Imported) or value is None:
            return ast.Name(self.values.reference(found, rest))
        if found in self.within or len(self.within) >= _DEEPEST:
            return ast.Constant(...)
        expanded = replace(self, block=found.block, within=(*self.within, found)).expanded(value)
        self.values.followed.append(found.place)
        return functools.reduce(ast.Attribute, rest, expanded)

    visit_Name = visit_Attribute

    def _given(
        self, found: Definition, rest: list[str]
    ) -> tuple[Definition, ast.expr | None, list[str]]:
        names = self.values.names
        if found.body and rest and not isinstance(names.lookup(found), enum.EnumType):
            member = found.body.definition(rest[0])
            found, rest = (member, rest[1:]) if member and member.value else (found, rest)
        if found.value and _is_version(found):
            raise _VersionError
        value = found.value and either(found.block.values[found.name])
        is_named = isinstance(value, ast.Call) and names.home(names.lookup(found))
        return found, None if is_named else value, rest

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        # Python versions quote f-strings differently.
        return ast.Call(ast.Name("fstring"), [self.visit(part) for part in node.values], [])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        if self.is_value and node.conversion not in (-1, ord("s")):
            node.value = ast.Call(ast.Name("repr", ast.Load(), lineno=0), [node.value], [])
        parts = [self.visit(part) for part in (node.value, node.format_spec) if part]
        return ast.Call(ast.Name("format"), parts, [])


def either(branches: list[ast.expr | None]) -> ast.expr:
    """The conditions are left out: they are behaviour, and often ask about the machine."""
    given: list[ast.expr] = [*filter(None, branches)] or [ast.Constant(...)]
    choice = ast.Call(ast.Name("either", ast.Load(), lineno=0), given, [])
    return choice if given[1:] else given[0]


def _is_version(found: Definition) -> bool:
    """By its name, unless it is a bare number such as a protocol's; or `__version__` uses it."""
    is_number = isinstance(getattr(found.value, "value", None), int)
    if _VERSION.fullmatch(found.name) and not (is_number and found.name.lower() == "version"):
        return found.block.owner is None
    sources = filter(None, found.block.values.get("__version__", []))
    parts = (part for node in sources for part in ast.walk(node))
    return any(part is found.value or getattr(part, "id", "") == found.name for part in parts)


def ascii_text(text: str) -> str:
    """Which characters `repr` escapes depends on the interpreter's version of Unicode."""
    return re.sub(STRING, lambda found: found[0].encode("ascii", "backslashreplace").decode(), text)


def _shortened(text: str, longest: int = 240) -> str:
    text = ascii_text(text)
    if len(text) <= longest:
        return text
    return f"long({text[:60]!a}, sha256='{hashlib.sha256(text.encode()).hexdigest()[:16]}')"
