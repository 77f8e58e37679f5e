"""An imported package as a Surface."""

import ast
import contextlib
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
from conformance.surface.parameters import Written
from conformance.surface.signatures import Signatures
from conformance.surface.sources import Sources, star_gives
from conformance.surface.syntax import Block, Definition, Function, Imported, dotted_parts
from conformance.surface.values import Values, either
from conformance.surface.variables import describe_variable


def describe(scope: Scope, announce: Announce) -> Surface:
    names = Names(Sources(scope.package))
    return _Describer(scope, names, Exports(scope, names, announce)).surface()


class _Describer:
    def __init__(self, scope: Scope, names: Names, exports: Exports) -> None:
        self.scope, self.names, self.exports = scope, names, exports
        self.sources = names.sources
        self.values = Values(names)
        self.signatures = Signatures(self.values)
        self.entries: Entries = {}
        self.unpinned: Entries = {}
        self.homes: dict[str, str] = {}
        self.lineage: Lineage = {}
        self.bodies: dict[type, Block] = {}
        self.foreign_bases: set[type] = set()

    def surface(self) -> Surface:
        modules = self.exports.modules
        self.names.settle(modules.items())
        for name, module in modules.items():
            table = self.entries if self._is_under_home(name) else self.unpinned
            table[name] = self._module(name, module)
            self.homes[name] = self.names.home(module) or name
        members = {n: e for n, e in self.exports.members.items() if self._is_under_home(n)}
        offered = {name: export for name, export in members.items() if export.is_offered}
        used = {n: e for n, e in members.items() if not e.is_offered and n not in modules}
        reachable = {(e.module.__name__, e.attribute) for e in self.exports.members.values()}
        imported = {n: e for n, e in used.items() if self._is_only_way_to(e, reachable)}
        classes = self._settle(offered) | self._settle(imported)
        for name, export in (offered | imported).items():
            with self.exports.attempt(name):
                if name not in classes:
                    self._add(name, self._export(export))
                if self._is_own_code(export):
                    self.homes[name] = self.names.home(export.value) or name
        for name, cls in classes.items():
            with self.exports.attempt(name):
                self._add_class(name, cls)
        for name in imported.keys() & self.entries.keys():
            is_own_class = is_class(imported[name].value) and name in self.homes
            if not is_own_class and not self._fallback(imported[name]):
                # It may be a mere helper, so the name is pinned and no more.
                self.unpinned[name] = self.entries[name]
                self.entries[name] = Entry("import", place=self.entries[name].place)
            self.entries[name] = self.entries[name].marked(used_import=True)
        self._add_mere_imports(
            {n: e for n, e in used.items() if n not in imported}, offered | imported
        )
        for base, stand_in in classes.items():
            if self._answers_issubclass(stand_in):
                for name in (name for name, cls in classes.items() if _is_subclass(cls, stand_in)):
                    self.lineage.setdefault(name, []).append(base)
        entries, unpinned = self._without_reader_state()
        notes = [*self.exports.notes, *_unread_signatures(without_inherited(entries))]
        notes += [f"--exclude {p} matches nothing" for p in sorted(self.exports.idle_patterns)]
        top = vars(sys.modules[self.scope.package])
        location = str(next(iter(top.get("__path__", [])), top.get("__file__") or ""))
        return Surface(
            self.scope, entries, {}, self.lineage, self.homes, unpinned, (*notes,), location
        )

    def _without_reader_state(self) -> tuple[Entries, Entries]:
        entries, unpinned = dict[str, Entry](), dict[str, Entry]()
        for name, entry in self.entries.items():
            owner = self.entries[name.partition(".<")[0]]
            is_helpers = owner.kind == "import" and owner is not entry
            (unpinned if is_helpers else entries)[name] = replace(entry, classes={})
        return entries, unpinned | {n: replace(e, classes={}) for n, e in self.unpinned.items()}

    def _is_only_way_to(self, export: Export, reachable: set[tuple[str, str]]) -> bool:
        """Whether it comes from a private module, or is a constant if the import fails."""
        block = self.sources.block(export.module.__name__)
        binding = block.bindings.get(export.attribute)
        if not isinstance(binding, Imported):
            stars = (star for star in block.stars[::-1] if star_gives(star, export.attribute))
            binding = Imported(next(stars, ""), export.attribute)
        origin = self._origin(export)
        is_own = origin is not None and not (
            isinstance(origin, Imported) and not self.sources.owns(origin.module)
        )
        is_hidden = (
            self.sources.owns(binding.module) and (binding.module, binding.name) not in reachable
        )
        return (is_own and is_hidden) or self._fallback(export) is not None

    def _fallback(self, export: Export) -> ast.expr | None:
        """The values of a name that is imported in one branch, and is a constant in another."""
        block = self.sources.block(export.module.__name__)
        values = block.values.get(export.attribute, [])
        is_constant = any(isinstance(v, ast.Constant) and v.value is not None for v in values)
        imported = ast.Name(export.attribute, ast.Load(), lineno=0)
        is_imported = isinstance(block.bindings.get(export.attribute), Imported)
        return either([v or imported for v in values]) if is_constant and is_imported else None

    def _add_mere_imports(self, mere: dict[str, Export], pinned: dict[str, Export]) -> None:
        """A name that an earlier pin has holds while it works, as when its class has moved."""
        by_origin = {self._origin(export): name for name, export in pinned.items()}
        for name, export in mere.items():
            origin = self._origin(export)
            if isinstance(origin, Definition) and origin in by_origin:
                self.homes[name] = self.homes.get(by_origin[origin], by_origin[origin])
            else:
                with contextlib.suppress(Exception):
                    self.unpinned[name] = self._export(export)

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
        if isinstance(origin, Definition) and _is_builtin(export, origin):
            return False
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

    def _export(self, export: Export) -> Entry:
        origin, value = self._origin(export), export.value
        declared = origin if isinstance(origin, Definition) else None
        own = self.sources.block(export.module.__name__)
        block = declared.block if declared else own
        if export.attribute.startswith("__version"):  # every release changes its value
            return Entry("attribute")
        if self._is_own_code(export) and is_class(value):
            return Entry("alias", f" = {self.names.home(value)}")
        if self._is_own_code(export):
            return self.signatures.describe(value, declared, block, stub=self._stub(export))
        if fallback := self._fallback(export):
            text, seen = self.values.pinned(value, fallback, own)
            return Entry("attribute", f" = {text}", seen={"": seen}).marked(fallback=True)
        if isinstance(origin, Imported) and not self.sources.owns(origin.module):
            return Entry("alias", f" = {spelled(origin.dotted)}").marked(re_export=True)
        name = declared.name if declared else export.attribute
        typed = self.sources.block(export.module.__name__, stub=True)
        if typed.path.endswith(".pyi") and export.attribute in typed.annotations:
            name = export.attribute
        else:
            typed = self.sources.block(block.module, stub=True)
        home = origin.module if isinstance(origin, Imported) else block.module
        entry = describe_variable(
            self.values, "attribute", Written(typed, typed.annotations.get(name)), value, declared,
            is_compiled=self.sources.file(home) is None,
        )  # fmt: skip
        # Nobody may assign to another module's constant, marked `Final` or not.
        return replace(entry, flags=frozenset()).marked(
            stub=typed.path.endswith(".pyi"),
            foreign_code=declared and _is_builtin(export, declared),
        )

    def _add_class(self, name: str, cls: type, *, is_named: bool = True) -> None:
        reader = self._reader(cls)
        self.entries[name] = reader.entry()
        self.lineage[name] = [self.names.of(base) for base in cls.__mro__]
        for attribute, entry in reader.members().items():
            path = child_name(name, attribute)
            if entry == Entry("alias", f" = {path}") or self.exports.excludes(path):
                continue
            if entry.kind == "alias":
                self.homes[path] = entry.detail.removeprefix(" = ")
            if is_named:
                self._add(path, entry)
            elif attribute != "__init__":
                self.entries[path] = entry
        # An override may be dropped, if what it overrode takes its place.
        for base in set(cls.__mro__) - reader.own.keys() - self.foreign_bases:
            self.foreign_bases.add(base)
            members = reader.foreign_members(base)
            self.unpinned |= {f"{self.names.of(base)}.{n}": entry for n, entry in members.items()}

    def _add(self, name: str, entry: Entry) -> None:
        """Callers rely on a private class that they are handed, or must imitate, all the same."""
        self.entries[name] = entry
        for place, classes in entry.classes.items():
            for index, cls in enumerate(classes):
                path = f"{name}.<{place}{f'#{index + 1}' if index else ''}>"
                is_structural = vars(cls).get("_is_protocol") or hasattr(cls, "__required_keys__")
                is_result = place == ("return" if entry.kind == "def" else "type")
                is_sentinel = len(getattr(cls, "_member_map_", ())) == 1
                if not (is_result or is_structural) or is_sentinel or self.exports.excludes(path):
                    continue
                if home := self.names.home(cls):
                    self.homes[path] = home
                else:
                    self._add_class(path, cls, is_named=False)


def _is_builtin(export: Export, origin: Definition) -> bool:
    """Such as `type({}.values())`, whose members vary with the interpreter."""
    is_code = is_class(export.value) or is_function(export.value)
    is_found = is_code and origin.value and not dotted_parts(origin.value)
    return bool(is_found) and getattr(export.value, "__module__", "") == "builtins"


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
        and "inherited" not in entry.flags
    )
    if not unread:
        return []
    return [
        f"no signature can be read for {abridged(unread)}, so only the name is pinned; "
        "a .pyi stub helps"
    ]
