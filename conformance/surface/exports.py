"""Which modules of a package are public, and which of their names."""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from conformance.surface.model import Scope, parent_of
from conformance.surface.names import Names, child_name, is_class, is_function
from conformance.surface.source import Imported

_MISSING = object()


@dataclass(frozen=True)
class Export:
    module: ModuleType
    attribute: str
    value: object


class Exports:
    """Imports the package. `announce` hears of each step that runs the package's code."""

    def __init__(self, scope: Scope, names: Names, announce: Callable[[str], None]) -> None:
        self.scope, self.names, self.announce = scope, names, announce
        self.sources = names.sources
        self.modules: dict[str, ModuleType] = {}
        self.members: dict[str, Export] = {}
        self.notes: list[str] = []
        package = self._import(scope.package)
        for name in scope.only or [scope.package]:
            module = package if name == scope.package else self._find_module(name)
            if module is not None:
                self._add_module(name, module, ())

    def _import(self, name: str) -> ModuleType:
        self.announce(name)
        return importlib.import_module(name)

    def _find_module(self, name: str) -> ModuleType | None:
        try:
            return self._import(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
        found = getattr(self._find_module(parent_of(name)), name.rpartition(".")[2], None)
        return found if isinstance(found, ModuleType) else None

    def _add_module(self, name: str, module: ModuleType, within: tuple[ModuleType, ...]) -> None:
        if name in self.modules or self.scope.excludes(name):
            return
        self.modules[name] = module
        if module in within:
            return
        within = (*within, module)
        submodules = [] if self.scope.only else _submodules(module)
        # The names come first: importing a submodule overwrites a function of the same name.
        for attribute, value in self._public_names(name, module).items():
            path = child_name(name, attribute)
            if issubclass(type(value), ModuleType) and self.sources.owns(vars(value)["__name__"]):
                assert isinstance(value, ModuleType)
                self._add_module(path, value, within)
            else:
                self.members[path] = Export(module, attribute, value)
        for attribute in submodules:
            path = f"{name}.{attribute}"
            if not self.scope.excludes(path):
                submodule = self._import(f"{module.__name__}.{attribute}")
                self._add_module(
                    f"{path}(module)" if path in self.members else path, submodule, within
                )

    def _public_names(self, name: str, module: ModuleType) -> dict[str, object]:
        self.announce(name)
        declared = getattr(module, "__all__", None)
        if not isinstance(declared, list | tuple | set | frozenset):
            declared = None
        candidates = {*dir(module), *self._lazy_names(module)} if declared is None else declared
        found = {}
        for attribute in sorted(map(str, candidates)):
            path = child_name(name, attribute)
            is_private = attribute.startswith("_") and attribute != "__version__"
            if self.scope.excludes(path) or (declared is None and is_private):
                continue
            self.announce(path)
            value = getattr(module, attribute, _MISSING)
            if value is _MISSING and declared is not None and hasattr(module, "__path__"):
                value = self._find_submodule(module, attribute)
            if value is _MISSING:
                if declared is not None:
                    self.notes.append(f"{path} is in __all__ and does not exist")
            elif declared is not None or self._is_offered(module, attribute, value):
                found[attribute] = value
        return found

    def _find_submodule(self, module: ModuleType, attribute: str) -> object:
        is_there = attribute in {found.name for found in pkgutil.iter_modules(module.__path__)}
        return self._import(f"{module.__name__}.{attribute}") if is_there else _MISSING

    def _is_offered(self, module: ModuleType, attribute: str, value: object) -> bool:
        """Without `__all__`: all but what the module merely imports for its own use."""
        file = self.sources.file(module.__name__)
        binding = file.block.bindings.get(attribute) if file else None
        origin = self.sources.find(module.__name__, attribute)
        if isinstance(binding, Imported) and binding.explicit:
            return True
        if issubclass(type(value), ModuleType):
            real_name = vars(value).get("__name__", "")
            if real_name == f"{module.__name__}.{attribute}":
                # Whether a file is an attribute yet depends on the order of imports.
                return "__file__" not in vars(value) and "__path__" not in vars(value)
            return self.sources.owns(real_name) and bool(file and file.is_package and binding)
        if not isinstance(origin, Imported) or self.sources.owns(origin.module):
            is_code = is_class(value) or is_function(value)
            return bool(file) or not is_code or self.names.could_own(value)
        if (is_class(value) or is_function(value)) and self.names.owns(value):
            return True
        # An `__init__.py` has only one reason to import from a library what it does not use.
        if file is None or not file.is_package or attribute in file.used:
            return False
        source = binding.module if isinstance(binding, Imported) else origin.module
        is_direct = bool(binding) or origin.module in file.block.stars
        return is_direct and source.partition(".")[0] not in sys.stdlib_module_names

    def _lazy_names(self, module: ModuleType) -> set[str]:
        """Names that a module's `__getattr__` may answer to: the words in it and in its tables."""
        function = vars(module).get("__getattr__")
        code = getattr(function, "__code__", None)
        if function is None or code is None:
            return set()
        tables = [*code.co_consts, *(function.__globals__.get(name) for name in code.co_names)]
        tables += [cell.cell_contents for cell in function.__closure__ or ()]
        words = _words(tables, depth=3) | set(self.sources.block(module.__name__).bindings)
        return {word for word in words if word.isidentifier()}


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
