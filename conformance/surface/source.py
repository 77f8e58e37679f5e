"""What the package's source says a name stands for.

Evaluated annotations and values vary with the versions of Python and of other libraries. What the
author wrote does not.
"""

import ast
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
    def annotation(self) -> ast.expr | None:
        return getattr(self.node, "annotation", None)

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
    bindings: dict[str, Imported | Definition] = field(default_factory=dict)
    annotations: dict[str, ast.expr] = field(default_factory=dict)
    functions: dict[str, list[Definition]] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)
    owner: ast.ClassDef | None = None


class SourceFile:
    def __init__(self, module: str, path: Path) -> None:
        self.tree = ast.parse(path.read_bytes())
        self.is_package = path.stem == "__init__"
        self.package = module if self.is_package else module.rpartition(".")[0]
        self.functions_by_line: dict[int, Definition] = {}
        self.classes: dict[str, list[Definition]] = {}
        self.block = Block(module)
        self._read(self.tree.body, self.block, "", conditional=False)
        self.used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}

    def _read(self, body: list[ast.stmt], block: Block, prefix: str, conditional: bool) -> None:
        for node in body:
            for name, binding in self._bindings(node, block, prefix):
                # Of alternatives, the first stands, whichever of them this interpreter runs.
                if not conditional or name not in block.bindings:
                    block.bindings[name] = binding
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
                    explicit = alias.asname == alias.name
                    yield alias.asname or alias.name, Imported(module, alias.name, explicit)
        elif isinstance(node, Function):
            definition = Definition(node.name, node, block)
            block.functions.setdefault(node.name, []).append(definition)
            first = node.decorator_list[0] if node.decorator_list else node
            self.functions_by_line[first.lineno] = definition
            local = Block(block.module, self.block)
            self._read(node.body, local, f"{prefix}{node.name}.<locals>.", conditional=False)
            yield node.name, definition
        elif isinstance(node, ast.ClassDef):
            body = Block(block.module, self.block, owner=node)
            definition = Definition(node.name, node, block, body)
            self.classes.setdefault(prefix + node.name, []).append(definition)
            self._read(node.body, body, f"{prefix}{node.name}.", conditional=False)
            yield node.name, definition
        else:
            for name in _assigned_names(node):
                if isinstance(node, ast.AnnAssign):
                    block.annotations[name] = node.annotation
                if getattr(node, "value", None):
                    yield name, Definition(name, node, block)


class Sources:
    """The source files of one top-level package."""

    def __init__(self, package: str) -> None:
        self.root = package.partition(".")[0]
        self._files: dict[tuple[str, str], SourceFile | None] = {}

    def owns(self, module: str) -> bool:
        # `_name` and `_name_core` are customary for the compiled half of `name`.
        top = module.partition(".")[0]
        return top == self.root or f"{top}_".startswith(f"_{self.root}_")

    def file(self, module: str, suffix: str = ".py") -> SourceFile | None:
        if (module, suffix) not in self._files:
            path = self._path(module, suffix) if self.owns(module) else None
            self._files[module, suffix] = SourceFile(module, path) if path else None
        return self._files[module, suffix]

    def block(self, module: str) -> Block:
        """A compiled module's stub stands in for its source."""
        file = self.file(module) or self.file(module, ".pyi")
        return file.block if file else Block(module)

    def function(self, function: object) -> Definition | None:
        code = getattr(function, "__code__", None)
        file = self.file(getattr(function, "__globals__", {}).get("__name__") or "")
        if not code or not file or code.co_filename.startswith("<"):
            return None
        found = file.functions_by_line.get(code.co_firstlineno)
        return found if found and code.co_name != "<lambda>" else None

    def class_body(self, cls: type, exported: Definition | None = None) -> Block:
        module = str(cls.__module__)
        file = self.file(module) or self.file(module, ".pyi")
        candidates = file.classes.get(cls.__qualname__, []) if file else []
        bodies = [found.body for found in [*candidates, exported] if found and found.body]
        # A class may be written twice under one name, or claim a module that it is not from.
        written = [found.block for found in map(self.function, _functions_in(cls)) if found]
        bodies += [block for block in written if block.owner and block.owner.name == cls.__name__]
        if not bodies and isinstance(found := self.find(module, cls.__name__), Definition):
            bodies = [found.body] if found.body else []
        return next((b for b in bodies if b in written), bodies[0] if bodies else Block(module))

    def find(
        self, module: str, name: str, seen: frozenset[tuple[str, str]] = frozenset()
    ) -> Imported | Definition | None:
        """Follow imports to a definition, a module, or a name from another package."""
        if not self.owns(module):
            return Imported(module, name)
        if (module, name) not in seen:
            seen |= {(module, name)}
            block = self.block(module)
            binding = block.bindings.get(name)
            if isinstance(binding, Imported) and binding.name:
                return self.find(binding.module, binding.name, seen) or binding
            if binding:
                return binding
            for star in block.stars[::-1]:
                if _star_gives(star, name):
                    return self.find(star, name, seen) or Imported(star, name)
        submodule = f"{module}.{name}"
        exists = submodule in sys.modules or self._path(submodule, ".py")
        return Imported(submodule) if exists else None

    def resolve(
        self, node: ast.expr, block: Block
    ) -> tuple[Imported | Definition | None, list[str]]:
        """What a dotted name starts with, and the attributes that are then taken of that."""
        first, *rest = dotted_parts(node) or [""]
        found = block.bindings.get(first) if block.outer else None
        # A method called `list`, or a field `date: date`, does not hide the type of that name.
        if not isinstance(found, Definition) or not _visible_from(found, node):
            found = self.find(block.module, first)
        while isinstance(found, Imported) and not found.name and rest and self.owns(found.module):
            attribute = rest.pop(0)
            found = self.find(found.module, attribute) or Imported(found.module, attribute)
        return found, rest

    def _path(self, module: str, suffix: str) -> Path | None:
        if file := getattr(sys.modules.get(module), "__dict__", {}).get("__file__"):
            paths = [Path(file).with_name(Path(file).name.partition(".")[0] + suffix)]
        else:
            top, *parts = module.split(".")
            folders = getattr(sys.modules.get(top), "__dict__", {}).get("__path__", [])
            stems = [Path(folder, *parts) for folder in folders]
            paths = [p for s in stems for p in (s / f"__init__{suffix}", s.with_suffix(suffix))]
        return next((path for path in paths if path.is_file()), None)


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


def _functions_in(cls: type) -> list[object]:
    return [value for value in vars(cls).values() if type(value) is type(last_name)]


def _visible_from(definition: Definition, use: ast.expr) -> bool:
    if isinstance(definition.node, ast.ClassDef):
        return True
    is_variable = not isinstance(definition.node, Function)
    return is_variable and (definition.node.end_lineno or 0) < use.lineno


def _star_gives(module: str, name: str) -> bool:
    namespace = getattr(sys.modules.get(module), "__dict__", {})
    if "__all__" in namespace:
        return name in namespace["__all__"]
    return name in namespace and not name.startswith("_")


def _nested_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from child.body


def _assigned_names(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, ast.AnnAssign):
        targets = [node.target]
    elif type(node).__name__ == "TypeAlias":  # the `type` statement of Python 3.12
        targets = [vars(node)["name"]]
    else:
        return []
    names = [name for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)]
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]
