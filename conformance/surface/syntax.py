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

Function = ast.FunctionDef | ast.AsyncFunctionDef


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
            for alias in node.names:
                if alias.name == "*":
                    block.stars.append(module)
                else:
                    lines = self.lines[node.lineno - 1] + self.lines[alias.lineno - 1]
                    explicit = alias.asname == alias.name
                    excused = re.search(rb"# *noqa(?!:)|F401", lines) is not None
                    yield (
                        alias.asname or alias.name,
                        Imported(module, alias.name, explicit, excused),
                    )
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
    for _, methods in sorted(body.functions.items()):
        for method in methods:
            assert isinstance(method.node, Function)
            receiver = [*method.node.args.posonlyargs, *method.node.args.args][:1]
            if not receiver or method.is_decorated("staticmethod"):
                continue
            for node in _walk_outside_classes(method.node):
                target = node.target if isinstance(node, ast.AnnAssign) else node
                if (
                    isinstance(target, ast.Attribute)
                    and isinstance(target.ctx, ast.Store)
                    and dotted_parts(target.value) == [receiver[0].arg]
                ):
                    found[target.attr] = found.get(target.attr) or getattr(node, "annotation", None)
    return found


def _walk_outside_classes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.ClassDef):
            yield child
            yield from _walk_outside_classes(child)


def _nested_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from child.body


def _assignments(node: ast.stmt) -> Iterator[tuple[str, ast.expr | None]]:
    value = getattr(node, "value", None)
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield from _unpacked(target, value)
    elif isinstance(node, ast.AnnAssign) and value:
        yield from _unpacked(node.target, value)
    elif type(node).__name__ == "TypeAlias":  # the `type` statement of Python 3.12
        yield vars(node)["name"].id, value
    elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        earlier = ast.copy_location(ast.Name(node.target.id, ast.Load()), node)
        yield node.target.id, ast.BinOp(earlier, node.op, node.value)
    elif isinstance(node, ast.For):
        yield from _unpacked(node.target, None)
    elif isinstance(node, ast.With):
        for item in node.items:
            yield from _unpacked(item.optional_vars, None)


def _unpacked(
    target: ast.expr | None, value: ast.expr | None
) -> Iterator[tuple[str, ast.expr | None]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Starred):
        yield from _unpacked(target.value, None)
    elif isinstance(target, ast.Tuple | ast.List):
        if any(isinstance(part, ast.Starred) for part in target.elts):
            value = None
        items = getattr(value, "elts", [])
        for index, part in enumerate(target.elts):
            item = value and ast.Subscript(value, ast.Constant(index), ast.Load())
            yield from _unpacked(part, items[index] if len(items) == len(target.elts) else item)
