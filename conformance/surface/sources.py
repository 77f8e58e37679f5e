"""Following a name through the package's source files, to what it stands for."""

import ast
import sys
from pathlib import Path
from types import FunctionType
from typing import TypeGuard

from conformance.surface.syntax import (
    Block,
    Definition,
    Function,
    Imported,
    SourceFile,
    dotted_parts,
)


class Sources:
    """The source files of one top-level package."""

    def __init__(self, package: str) -> None:
        self.root = package.partition(".")[0]
        self._files: dict[tuple[str, str], SourceFile | None] = {}

    def owns(self, module: str) -> bool:
        # `_name` and `_name_core` are customary for the compiled half of `name`.
        top = module.partition(".")[0]
        return top == self.root or f"{top}_".startswith(f"_{self.root}_")

    def is_foreign(self, found: Imported | Definition | None) -> TypeGuard[Imported]:
        return isinstance(found, Imported) and not self.owns(found.module)

    def file(self, module: str, suffix: str = ".py") -> SourceFile | None:
        if (module, suffix) not in self._files:
            path = self._path(module, suffix) if self.owns(module) else None
            self._files[module, suffix] = SourceFile(module, path) if path else None
        return self._files[module, suffix]

    def block(self, module: str, stub: bool = False) -> Block:
        """A compiled module's stub stands in for its source. With `stub`, any module's does."""
        first, second = (".pyi", ".py") if stub else (".py", ".pyi")
        file = self.file(module, first) or self.file(module, second)
        return file.block if file else Block(module)

    def stub(self, module: str, name: str) -> Definition | None:
        """The function or class that a type checker finds under a name, if that is in a stub."""
        found = self.find(module, name, stub=True)
        if isinstance(found, Definition) and isinstance(found.value, ast.Name):
            found = self.resolve(found.value, found.block)[0]
        return found if isinstance(found, Definition) and found.block.path[-4:] == ".pyi" else None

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
        functions = (value for value in vars(cls).values() if type(value) is FunctionType)
        written = [found.block for found in map(self.function, functions) if found]
        bodies += [block for block in written if block.owner and block.owner.name == cls.__name__]
        if not bodies and isinstance(found := self.find(module, cls.__name__), Definition):
            bodies = [found.body] if found.body else []
        bodies.append(Block(module, maker=exported))
        body = next((b for b in bodies if b in written), bodies[0])
        if not body.stub and (stub := self.stub(module, cls.__qualname__.partition(".")[0])):
            body.stub = stub.body
            for name in cls.__qualname__.split(".")[1:]:
                nested = body.stub.definition(name) if body.stub else None
                body.stub = nested.body if nested else None
        return body

    def find(
        self, module: str, name: str, stub: bool = False, seen: tuple[str, ...] = ()
    ) -> Imported | Definition | None:
        """Follow imports to a definition, a module, or a name from another package."""
        if not self.owns(module):
            return Imported(module, name)
        if (dotted := f"{module}.{name}") not in seen:
            seen += (dotted,)
            block = self.block(module, stub)
            binding = block.bindings.get(name)
            if isinstance(binding, Imported) and binding.name:
                return self.find(binding.module, binding.name, stub, seen) or binding
            if binding:
                return binding
            for star in block.stars[::-1]:
                if star_gives(star, name):
                    return self.find(star, name, stub, seen) or Imported(star, name)
        return Imported(dotted) if dotted in sys.modules or self._path(dotted, ".py") else None

    def resolve(
        self, node: ast.expr, block: Block
    ) -> tuple[Imported | Definition | None, list[str]]:
        """What a dotted name starts with, and the attributes that are then taken of that."""
        first, *rest = dotted_parts(node) or [""]
        stub = block.path.endswith(".pyi")
        found = block.bindings.get(first) if block.outer else None
        # A method called `list`, or a field `date: date`, does not hide the type of that name.
        if not isinstance(found, Definition) or not _visible_from(found, node):
            found = self.find(block.module, first, stub=stub)
        while isinstance(found, Imported) and not found.name and rest and self.owns(found.module):
            name = rest.pop(0)
            found = self.find(found.module, name, stub) or Imported(found.module, name)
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


def _visible_from(definition: Definition, use: ast.expr) -> bool:
    if isinstance(definition.node, ast.ClassDef):
        return True
    is_variable = not isinstance(definition.node, Function)
    return is_variable and (definition.node.end_lineno or 0) < use.lineno


def star_gives(module: str, name: str) -> bool:
    namespace = getattr(sys.modules.get(module), "__dict__", {})
    if "__all__" in namespace:
        return name in namespace["__all__"]
    return name in namespace and not name.startswith("_")
