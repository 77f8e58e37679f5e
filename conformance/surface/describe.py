"""An imported package as a Surface."""

import inspect
import sys
from dataclasses import replace

from conformance.surface.classes import ClassReader
from conformance.surface.exports import Announce, Export, Exports
from conformance.surface.inheritance import without_inherited
from conformance.surface.model import (
    UNKNOWN_SIGNATURE,
    Entries,
    Entry,
    Lineage,
    Scope,
    Surface,
    abridged,
    flags_of,
    parent_of,
)
from conformance.surface.names import Names, child_name, is_class, is_function, spelled
from conformance.surface.signatures import Described, Signatures, Written
from conformance.surface.sources import Sources
from conformance.surface.syntax import Block, Definition, Function, Imported, dotted_parts
from conformance.surface.values import Values
from conformance.surface.variables import describe_variable


def describe(scope: Scope, pinned: dict[str, str], announce: Announce) -> Surface:
    """`pinned` has the kind of each name in the pin that the result will be compared with."""
    names = Names(Sources(scope), pinned)
    return _Describer(scope, names, Exports(scope, names, announce)).surface()


class _Describer:
    def __init__(self, scope: Scope, names: Names, exports: Exports) -> None:
        self.scope, self.names, self.exports = scope, names, exports
        self.sources = names.sources
        self.values = Values(names)
        self.signatures = Signatures(self.values)
        self.entries: Entries = {}
        self.lineage: Lineage = {}
        self.bodies: dict[type, Block] = {}
        self.pinned_members: dict[str, list[str]] = {}
        for name in names.pinned:
            self.pinned_members.setdefault(parent_of(name), []).append(name.rpartition(".")[2])

    def surface(self) -> Surface:
        modules = self.exports.modules
        self.names.settle(modules.items())
        for name, module in modules.items():
            if self._is_under_home(name):
                self.entries[name] = self._module(name, module)
        members = {n: e for n, e in self.exports.members.items() if self._is_under_home(n)}
        classes = self._settle(members)
        for name, export in members.items():
            if name not in classes:
                with self.exports.attempt(name):
                    self._add(name, self._export(export))
        for name, cls in classes.items():
            with self.exports.attempt(name):
                self._add_class(name, cls)
        for base, stand_in in classes.items():
            if self._answers_issubclass(stand_in):
                for name in (name for name, cls in classes.items() if _is_subclass(cls, stand_in)):
                    self.lineage.setdefault(name, []).append(base)
        notes = [*self.exports.notes, *_unread_signatures(without_inherited(self.entries))]
        notes += [
            f"--exclude {idle} matches nothing" for idle in sorted(self.exports.idle_patterns)
        ]
        top = vars(sys.modules[self.scope.package])
        location = next(iter(top.get("__path__", [])), top.get("__file__") or "")
        return Surface(self.scope, self.entries, self.lineage, tuple(notes), location)

    def _answers_issubclass(self, cls: type) -> bool:
        """A deprecated base may live on as a stand-in whose metaclass claims its old subclasses."""
        metaclasses = inspect.getmro(type(cls))
        return any(self.names.owns(m) and "__subclasscheck__" in vars(m) for m in metaclasses)

    def _is_under_home(self, name: str) -> bool:
        """What a module holds is listed under one of the module's names."""
        parent = parent_of(name)
        if parent not in self.exports.modules:
            return True
        is_home = self.names.home(self.exports.modules[parent]) == parent
        return is_home or self.names.home(self.exports.modules.get(name)) == name

    def _module(self, name: str, module: object) -> Entry:
        flags = flags_of(unimportable=name.replace("(module)", "") not in sys.modules)
        home = self.names.home(module)
        path = self.sources.block(vars(module)["__name__"]).path
        entry = Entry("module", "", flags, place=(path, 1) if path else None)
        return entry if home == name else Entry("alias", f" = {home}", flags)

    def _origin(self, export: Export) -> Imported | Definition | None:
        return self.sources.find(export.module.__name__, export.attribute)

    def _stub(self, export: Export) -> Definition | None:
        """Under this name; or, for a module with no stub, where it is defined."""
        stub = self.sources.stub(export.module.__name__, export.attribute)
        if stub is None and isinstance(origin := self._origin(export), Definition):
            return self.sources.stub(origin.block.module, origin.name)
        return stub

    def _is_own_code(self, export: Export) -> bool:
        origin, value = self._origin(export), export.value
        if isinstance(origin, Definition) and isinstance(origin.node, Function):
            return True
        if not is_class(value) and not is_function(value):
            return False
        is_found = (
            isinstance(origin, Definition) and origin.value and not dotted_parts(origin.value)
        )
        if (
            is_found
            and getattr(value, "__module__", "") == "builtins"
            and not self.sources.is_format_1
        ):
            return False  # such as `type({}.values())`, whose members vary with the interpreter
        is_foreign = isinstance(origin, Imported) and not self.sources.owns(origin.module)
        return self.names.owns(value) if is_foreign else self.names.could_own(value)

    def _is_borrowed(self, export: Export) -> bool:
        binding = self.sources.block(export.module.__name__).bindings.get(export.attribute)
        return isinstance(binding, Imported) and binding.module in self.exports.modules

    def _settle(self, members: dict[str, Export]) -> dict[str, type]:
        """Name the package's classes and functions, and return the classes by their homes."""
        code = {name: export for name, export in members.items() if self._is_own_code(export)}
        self.names.settle(
            [(name, export.value) for name, export in code.items() if callable(export.value)],
            {name for name, export in code.items() if self._is_borrowed(export)},
        )
        classes: dict[str, type] = {}
        fresh = {}
        for name, export in code.items():
            if isinstance(cls := export.value, type):
                origin = self._origin(export)
                written = origin if isinstance(origin, Definition) else None
                self.bodies[cls] = self.sources.class_body(cls, written)
                if stub := self._stub(export):
                    self.bodies[cls].stub = stub.body
                fresh[name] = cls
        while fresh:
            self.names.settle(fresh.items())
            housed = {name: cls for name, cls in fresh.items() if self.names.home(cls) == name}
            classes |= housed
            fresh = {
                child_name(name, attribute): nested
                for name, cls in housed.items()
                for attribute, nested in self._reader(cls).nested_classes().items()
                if not self.exports.excludes(child_name(name, attribute))
            }
        return classes

    def _reader(self, cls: type) -> ClassReader:
        return ClassReader(cls, self.signatures, self.bodies)

    def _export(self, export: Export) -> Described:
        origin, value = self._origin(export), export.value
        declared = origin if isinstance(origin, Definition) else None
        block = declared.block if declared else self.sources.block(export.module.__name__)
        if export.attribute.startswith("__version"):  # every release changes its value
            return Described(Entry("attribute"))
        if self._is_own_code(export) and is_class(value):
            return Described(Entry("alias", f" = {self.names.home(value)}"))
        if self._is_own_code(export):
            return self.signatures.describe(value, declared, block, stub=self._stub(export))
        if isinstance(origin, Imported) and not self.sources.owns(origin.module):
            return Described(Entry("alias", f" = {spelled(origin.dotted)}"))
        name = declared.name if declared else export.attribute
        stub = self.sources.block(export.module.__name__, stub=True)
        typed = self.sources.block(block.module, stub=True)
        if (
            stub.path.endswith(".pyi")
            and export.attribute in stub.annotations
            and not self.sources.is_format_1
        ):
            typed, name = stub, export.attribute
        written = Written(typed, typed.annotations.get(name))
        home = origin.module if isinstance(origin, Imported) else block.module
        is_compiled = self.sources.file(home) is None
        described = describe_variable(
            self.values, "attribute", written, value, declared, is_compiled=is_compiled
        )
        # Nobody may assign to another module's constant, marked `Final` or not.
        return Described(replace(described.entry, flags=frozenset()), described.classes)

    def _add_class(self, name: str, cls: type, *, is_named: bool = True) -> None:
        reader = self._reader(cls)
        self.entries[name] = reader.entry()
        self.lineage[name] = [self.names.of(base) for base in cls.__mro__]
        for attribute, described in reader.members().items():
            path = child_name(name, attribute)
            if described.entry == Entry("alias", f" = {path}") or self.exports.excludes(path):
                continue
            if is_named:
                self._add(path, described)
            elif attribute != "__init__":
                self.entries[path] = described.entry
        # An override may be dropped, if what it overrode takes its place.
        for attribute in self.pinned_members.get(name, []):
            entry = self.entries.get(f"{name}.{attribute}")
            if (not entry or "inherited" in entry.flags) and (spare := reader.borrowed(attribute)):
                self.entries[f"{name}.{attribute}"] = spare

    def _add(self, name: str, described: Described) -> None:
        """Callers rely on a private class that they are handed, or must imitate, all the same."""
        self.entries[name] = described.entry
        for place, classes in described.classes.items():
            for index, cls in enumerate(classes):
                path = f"{name}.<{place}{f'#{index + 1}' if index else ''}>"
                is_structural = vars(cls).get("_is_protocol") or hasattr(cls, "__required_keys__")
                is_result = place == ("return" if described.entry.kind == "def" else "type")
                is_private = self.names.home(cls) is None or path in self.names.pinned
                is_sentinel = len(getattr(cls, "_member_map_", ())) == 1
                if is_sentinel and path not in self.names.pinned:
                    continue
                if is_private and (is_result or is_structural) and not self.exports.excludes(path):
                    self._add_class(path, cls, is_named=False)


def _is_subclass(cls: type, base: type) -> bool:
    try:
        return issubclass(cls, base)
    except Exception:  # the package's own check, which may refuse
        return False


def _unread_signatures(entries: Entries) -> list[str]:
    unread = sorted(
        name
        for name, entry in entries.items()
        if entry.detail == UNKNOWN_SIGNATURE
        and not entry.overloads
        and not entry.flags & {"inherited", "borrowed"}
    )
    if not unread:
        return []
    return [
        f"no signature can be read for {abridged(unread)}, so only the name is pinned; "
        "a .pyi stub helps"
    ]
