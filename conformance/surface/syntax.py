"""What one source file says its names stand for.

Evaluated annotations and values vary with the versions of Python and of other libraries. What the
author wrote does not.
"""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import UnionType

Function = ast.FunctionDef | ast.AsyncFunctionDef
_Assigned = list[tuple[str, ast.expr | None]]


@dataclass(frozen=True)
class Imported:
    """A module, or a name in one."""

    module: str
    name: str = ""
    explicit: bool = False  # `import x as x`, the spelling of a deliberate re-export
    excused: bool = False  # a comment tells linters that it is unused on purpose

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module


@dataclass(eq=False)
class Definition:
    """A statement that binds a name."""

    name: str
    node: ast.stmt
    block: "Block"
    body: "Block | None" = None  # of a class

    @property
    def value(self) -> ast.expr | None:
        return getattr(self.node, "value", None)

    @property
    def place(self) -> tuple[str, int]:
        return self.block.path, self.node.lineno

    @property
    def mention(self) -> ast.Name:
        """Its name, as code at the end of the block would use it."""
        return ast.Name(self.name, ast.Load(), lineno=sys.maxsize)

    @property
    def overloads(self) -> list["Definition"]:
        siblings = self.block.functions.get(self.name, [])
        return [sibling for sibling in siblings if sibling.is_decorated("overload")]

    def is_decorated(self, name: str) -> bool:
        return any(last_name(node) == name for node in getattr(self.node, "decorator_list", []))


@dataclass(eq=False)
class Block:
    """The names that a module's or a class's body binds."""

    module: str
    outer: "Block | None" = None
    path: str = ""
    bindings: dict[str, Imported | Definition] = field(default_factory=dict)
    annotations: dict[str, ast.expr] = field(default_factory=dict)
    # Each value that a name may end up with, or be made from. None is one that no expression gives.
    values: dict[str, list[ast.expr | None]] = field(default_factory=dict)
    functions: dict[str, list[Definition]] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    owner: ast.ClassDef | None = None
    stub: "Block | None" = None  # the same class in a .pyi file
    maker: Definition | None = None  # of a class that a call makes, in place of a body

    def definition(self, name: str) -> Definition | None:
        found = self.bindings.get(name)
        return found if isinstance(found, Definition) else None


class SourceFile:
    def __init__(self, module: str, path: Path) -> None:
        text = path.read_bytes()
        tree = ast.parse(text)
        self.lines = text.splitlines()
        self.is_package = path.stem == "__init__"
        self.package = module if self.is_package else module.rpartition(".")[0]
        self.functions_by_line: dict[int, Definition] = {}
        self.classes: dict[str, list[Definition]] = {}
        self.block = Block(module, None, str(path))
        self._read(tree.body, self.block, "", conditional=False)
        self.used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        for node in ast.walk(tree):  # An annotation may be in quotes.
            if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
                self.used.update(re.findall(r"(?<![\w.])\w+", ast.unparse(annotation)))

    def _read(self, body: list[ast.stmt], block: Block, prefix: str, conditional: bool) -> None:
        for node in body:
            values = dict(_assignments(node))
            for name, binding in self._bindings(node, block, prefix):
                values.setdefault(name, None)
                # Of alternatives, the first stands, whichever of them this interpreter runs.
                if not conditional or name not in block.bindings:
                    block.bindings[name] = binding
            for name, value in values.items():
                is_read = any(getattr(n, "id", "") == name for n in ast.walk(value or ast.Pass()))
                if not conditional and not is_read:
                    block.values[name] = []
                block.values.setdefault(name, []).append(value)
            for name in node.names if isinstance(node, ast.Global) else ():
                self.block.values.setdefault(name, []).append(None)
            if not isinstance(node, Function | ast.ClassDef):
                self._read(list(_nested_statements(node)), block, prefix, conditional=True)

    def _bindings(
        self, node: ast.stmt, block: Block, prefix: str
    ) -> Iterator[tuple[str, Imported | Definition]]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                module = alias.name if alias.asname else top
                yield alias.asname or top, Imported(module, "", alias.asname == alias.name)
        elif isinstance(node, ast.ImportFrom):
            parts = self.package.split(".")
            base = parts[: len(parts) + 1 - node.level] if node.level else []
            module = ".".join(filter(None, [*base, node.module]))
            block.stars += [module] * (node.names[0].name == "*")
            for alias in (alias for alias in node.names if alias.name != "*"):
                lines = self.lines[node.lineno - 1] + self.lines[alias.lineno - 1]
                excused = re.search(rb"# *noqa(?!:)|F401", lines) is not None
                found = Imported(module, alias.name, alias.asname == alias.name, excused)
                yield alias.asname or alias.name, found
        elif isinstance(node, Function):
            definition = Definition(node.name, node, block)
            block.functions.setdefault(node.name, []).append(definition)
            first = node.decorator_list[0] if node.decorator_list else node
            self.functions_by_line[first.lineno] = definition
            local = Block(block.module, self.block, block.path)
            self._read(node.body, local, f"{prefix}{node.name}.<locals>.", conditional=False)
            yield node.name, definition
        elif isinstance(node, ast.ClassDef):
            body = Block(block.module, self.block, block.path, owner=node)
            definition = Definition(node.name, node, block, body)
            self.classes.setdefault(prefix + node.name, []).append(definition)
            self._read(node.body, body, f"{prefix}{node.name}.", conditional=False)
            yield node.name, definition
        elif not isinstance(node, ast.AugAssign):
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                block.annotations[node.target.id] = node.annotation
            if getattr(node, "value", None):
                yield from ((name, Definition(name, node, block)) for name, _ in _assignments(node))


def dotted_parts(node: ast.expr) -> list[str] | None:
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Attribute) and (parts := dotted_parts(node.value)):
        return [*parts, node.attr]
    return None


def last_name(node: ast.expr | None) -> str:
    """`c`, of `a.b.c`, `a.b.c(…)` or `a.b.c[…]`."""
    if isinstance(node, ast.Call):
        return last_name(node.func)
    if isinstance(node, ast.Subscript):
        return last_name(node.value)
    return getattr(node, "attr", None) or getattr(node, "id", "")


def instance_attributes(body: Block) -> dict[str, ast.expr | None]:
    """What the methods assign on `self`, with any annotation."""
    found: dict[str, ast.expr | None] = {}
    for method in (each for _, methods in sorted(body.functions.items()) for each in methods):
        assert isinstance(method.node, Function)
        receiver = [each.arg for each in (*method.node.args.posonlyargs, *method.node.args.args)][
            :1
        ]
        for node in (
            () if method.is_decorated("staticmethod") else own_nodes(method.node, ast.ClassDef)
        ):
            match node.target if isinstance(node, ast.AnnAssign) else node:
                case ast.Attribute(ast.Name(holder), name, ast.Store()) if holder in receiver:
                    found[name] = found.get(name) or getattr(node, "annotation", None)
    return found


def own_nodes(node: ast.AST, closed: type | UnionType) -> Iterator[ast.AST]:
    """All beneath the node, but not within those of a `closed` kind."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, closed):
            yield from (child, *own_nodes(child, closed))


def _nested_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from child.body


def _assignments(node: ast.stmt) -> _Assigned:
    match node:
        case ast.Assign(targets, value):
            return [pair for target in targets for pair in _unpacked(target, value)]
        case ast.AugAssign(ast.Name(name), operator, value):
            earlier = ast.copy_location(ast.Name(name, ast.Load()), node)
            return [(name, ast.BinOp(earlier, operator, value))]
        case ast.AnnAssign(target, _, ast.expr()) | ast.For(target):
            return _unpacked(target, getattr(node, "value", None))
        case ast.With(items):
            return [pair for item in items for pair in _unpacked(item.optional_vars, None)]
    is_alias = type(node).__name__ == "TypeAlias"  # the `type` statement of Python 3.12
    return [(vars(node)["name"].id, vars(node)["value"])] if is_alias else []


def _unpacked(target: ast.expr | None, value: ast.expr | None) -> _Assigned:
    if isinstance(target, ast.Name):
        return [(target.id, value)]
    parts = getattr(target, "elts", [])
    if any(isinstance(part, ast.Starred) for part in parts):
        parts, value = (
            [part.value if isinstance(part, ast.Starred) else part for part in parts],
            None,
        )
    items = getattr(value, "elts", [])
    if len(items) != len(parts):
        items = [
            value and ast.Subscript(value, ast.Constant(i), ast.Load()) for i in range(len(parts))
        ]
    return [pair for each in zip(parts, items, strict=True) for pair in _unpacked(*each)]
