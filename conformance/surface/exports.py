"""Which modules of a package are public, and which of their names."""

import contextlib
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.surface.model import Scope, matches, parent_of
from conformance.surface.names import Names, child_name, is_class, is_function, is_standard
from conformance.surface.sources import star_gives
from conformance.surface.syntax import Block, Definition, Imported

_MISSING = object()
# Hears of each name whose code is about to run, and again with the error if that fails.
Announce = Callable[[str, BaseException | None], None]


@dataclass(frozen=True)
class Export:
    module: ModuleType
    attribute: str
    value: Any
    block: Block  # of the module
    binding: Imported | Definition | None  # in the module itself; through `import *` too
    origin: Imported | Definition | None  # at the end of all imports
    # False if the module has no `__all__`, and imports it for its own use.
    is_offered: bool = True

    @property
    def declared(self) -> Definition | None:
        return self.origin if isinstance(self.origin, Definition) else None


class Exports:
    """Imports the package."""

    def __init__(self, scope: Scope, names: Names, announce: Announce) -> None:
        self.scope, self.names, self.announce = scope, names, announce
        self.sources = names.sources
        self.modules: dict[str, ModuleType] = {}
        self.members: dict[str, Export] = {}
        self.notes: list[str] = []
        self.unlisted: set[str] = set()
        self.idle_patterns = set(scope.exclude)
        package = importlib.import_module(scope.package)
        for name in scope.only or [scope.package]:
            with self.attempt(name):
                if not self.excludes(name):
                    module = package if name == scope.package else self._find_module(name)
                    if module is not None:
                        self._add_module(name, module, ())

    def excludes(self, name: str) -> bool:
        patterns = {pattern for pattern in self.scope.exclude if matches(name, pattern)}
        self.idle_patterns -= patterns
        return bool(patterns)

    @contextlib.contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Goes on after a failure, so that one run names all that won't import."""
        self.announce(name, None)
        try:
            yield
        except BaseException as error:  # SystemExit too: the package must not choose our status
            self.announce(name, error)

    def _find_module(self, name: str) -> ModuleType | None:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
        found = getattr(self._find_module(parent_of(name)), name.rpartition(".")[2], None)
        return found if isinstance(found, ModuleType) else None

    def _add_module(self, name: str, module: ModuleType, within: tuple[ModuleType, ...]) -> None:
        if name in self.modules or self.excludes(name):
            return
        self.modules[name] = module
        if module in within:
            return
        within = (*within, module)
        submodules = [] if self.scope.only else _submodules(module)
        # The names come first: importing a submodule overwrites a function of the same name.
        for path, export in self._exports(name, module).items():
            is_module = issubclass(type(export.value), ModuleType)
            if (
                is_module
                and export.is_offered
                and self.sources.owns(vars(export.value)["__name__"])
            ):
                self._add_module(path, export.value, within)
            elif export.is_offered or not is_module:
                self.members[path] = export
        for attribute in submodules:
            path = f"{name}.{attribute}"
            if not self.excludes(path):
                with self.attempt(path):
                    submodule = importlib.import_module(f"{module.__name__}.{attribute}")
                    is_taken = path in self.members and self.members[path].is_offered
                    suffix = "(module)" * is_taken
                    self._add_module(path + suffix, submodule, within)

    def _exports(self, name: str, module: ModuleType) -> dict[str, Export]:
        declared = getattr(module, "__all__", None)
        if not isinstance(declared, list | tuple | set | frozenset):
            declared = None
        listed, candidates = set(map(str, declared or ())), self._lazy_names(module)
        if declared is None:
            candidates |= {*dir(module), *self.sources.block(module.__name__).bindings}
        else:  # `__getattr__` serves deprecated names, which stay out of `__all__` and still work.
            candidates -= {*vars(module), *(_submodules(module) if candidates else ())}
            self.unlisted |= {child_name(name, each) for each in vars(module).keys() - listed}
        found = {}
        for attribute in sorted({"__version__", *listed, *(c for c in candidates if c[:1] != "_")}):
            if self.excludes(path := child_name(name, attribute)):
                continue
            with self.attempt(path):
                value = getattr(module, attribute, _MISSING)
                if value is _MISSING and attribute in listed and hasattr(module, "__path__"):
                    value = self._find_submodule(module, attribute)
                if value is not _MISSING:
                    export = self._export(module, attribute, value)
                    is_offered = attribute in listed or self._is_offered(export)
                    found[path] = replace(export, is_offered=is_offered)
                    self.unlisted |= {path} if declared and attribute not in listed else set()
                elif attribute in listed:
                    self.notes.append(f"{path} is in __all__ and does not exist")
        return found

    def _export(self, module: ModuleType, name: str, value: object) -> Export:
        block = self.sources.block(module.__name__)
        origin = self.sources.find(module.__name__, name)
        stars = (Imported(star, name) for star in block.stars[::-1] if star_gives(star, name))
        return Export(
            module, name, value, block, block.bindings.get(name) or next(stars, None), origin
        )

    def _find_submodule(self, module: ModuleType, attribute: str) -> object:
        is_there = attribute in {found.name for found in pkgutil.iter_modules(module.__path__)}
        return importlib.import_module(f"{module.__name__}.{attribute}") if is_there else _MISSING

    def _is_offered(self, export: Export, within: tuple[str, ...] = ()) -> bool:
        """Without `__all__`: all but what the module merely imports for its own use."""
        name, value, binding = export.attribute, export.value, export.binding
        file = self.sources.file(export.module.__name__)
        is_code = is_class(value) or is_function(value)
        if file and isinstance(binding, Imported) and binding.explicit:
            return True
        if issubclass(type(value), ModuleType):
            real_name = vars(value).get("__name__", "")
            if real_name == f"{export.module.__name__}.{name}":
                # Whether a file is an attribute yet depends on the order of imports.
                return "__file__" not in vars(value) and "__path__" not in vars(value)
            if not self.sources.owns(real_name):
                return name not in vars(export.module)  # `__getattr__` serves it on purpose.
            return bool(file and file.is_package) and name in export.block.bindings
        if file is None:
            return not is_code or self.names.could_own(value)
        if not isinstance(binding, Imported):  # Code may set it, but a loop's variable is no API.
            return binding is not None or name not in file.block.values
        source, is_star = binding.module, name not in file.block.bindings
        if is_star and not self._star_offers(source, name, value, within):
            return False
        is_own = not self.sources.is_foreign(export.origin) or (is_code and self.names.owns(value))
        if file.is_package:  # it has only one reason to import from a library what it does not use
            return is_own or (name not in file.used and not is_standard(source))
        is_used = any(star_gives(source, n) for n in file.used) if is_star else name in file.used
        is_hidden = is_own and "._" in f".{source}"
        is_meant = is_star or is_hidden or (is_own and binding.excused)
        is_meant |= not file.block.functions and not file.classes
        return (is_star and is_hidden) or (
            is_meant and not is_used and (is_own or not is_standard(source))
        )

    def _star_offers(self, source: str, name: str, value: object, within: tuple[str, ...]) -> bool:
        """`from source import *` also brings along what `source` merely imports."""
        if "__all__" in vars(module := sys.modules[source]) or source in within:
            return True
        if self.sources.owns(source):
            return self._is_offered(self._export(module, name, value), (*within, source))
        is_named = (is_class(value) or is_function(value)) and hasattr(value, "__name__")
        home = str(getattr(value if is_named else type(value), "__module__", None))
        # An object that its class's module doesn't hold, such as a compiled pattern, was made here.
        is_made = not is_named and not hasattr(sys.modules.get(home), name)
        return is_made or home.partition(".")[0] in ("builtins", source.partition(".")[0])

    def _lazy_names(self, module: ModuleType) -> set[str]:
        """Names that a module's `__getattr__` may answer to: the words in it and in its tables."""
        function = vars(module).get("__getattr__")
        code = getattr(function, "__code__", None)
        if function is None or code is None:
            return set()
        tables = [*code.co_consts, *(function.__globals__.get(name) for name in code.co_names)]
        tables += [cell.cell_contents for cell in function.__closure__ or ()]
        return {word for word in _words(tables, depth=3) if word.isidentifier()}


def _words(value: object, depth: int) -> set[str]:
    if isinstance(value, str):
        return {value}
    if depth and isinstance(value, dict | list | tuple | set | frozenset):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return {word for item in items for word in _words(item, depth - 1)}
    return set()


def _submodules(module: ModuleType) -> list[str]:
    folders = list(vars(module).get("__path__", []))
    names = {found.name for found in pkgutil.iter_modules(folders)}
    # A folder of modules needs no __init__.py to be importable.
    for folder in map(Path, folders):
        children = folder.iterdir() if folder.is_dir() else ()
        names |= {child.name for child in children if child.is_dir() and any(child.rglob("*.py"))}
    return sorted(name for name in names if name.isidentifier() and not name.startswith("_"))
