"""An imported package as a Surface."""

import ast
import contextlib
import inspect
import sys
from dataclasses import replace

from conformance.surface.classes import ClassReader
from conformance.surface.exports import Announce, Export, Exports
from conformance.surface.inheritance import without_inherited
from conformance.surface.model import UNKNOWN_SIGNATURE, Entries, Entry, Scope, Surface, abridged
from conformance.surface.names import Names, child_name, is_class, is_function, spelled
from conformance.surface.parameters import Written
from conformance.surface.signatures import Signatures
from conformance.surface.sources import Sources
from conformance.surface.syntax import Block, Definition, Function, Imported, dotted_parts
from conformance.surface.values import Values, either
from conformance.surface.variables import describe_variable


class PackageReader:
    def __init__(self, scope: Scope, announce: Announce) -> None:
        self.sources = Sources(scope.package)
        self.names = Names(self.sources)
        self.exports = Exports(scope, self.names, announce)
        self.values = Values(self.names)
        self.signatures = Signatures(self.values)
        top = vars(sys.modules[scope.package])
        location = str(next(iter(top.get("__path__", [])), top.get("__file__") or ""))
        notes, unlisted = self.exports.notes, self.exports.unlisted
        self.made = Surface(scope, {}, unlisted=unlisted, notes=notes, location=location)
        self.bodies: dict[type, Block] = {}
        self.foreign_bases: set[type] = set()

    def surface(self) -> Surface:
        made, modules, members = self.made, self.exports.modules, self.exports.members
        self.names.settle(modules.items())
        for name, module in modules.items():
            table = made.entries if self._is_under_home(name) else made.unpinned
            table[name] = self._module(name, module)
        reachable = {Imported(e.module.__name__, e.attribute).dotted for e in members.values()}
        members = {name: each for name, each in members.items() if self._is_under_home(name)}
        offered = {name: each for name, each in members.items() if each.is_offered}
        used = {n: e for n, e in members.items() if not e.is_offered and n not in modules}
        imported = {n: e for n, e in used.items() if self._is_only_way_to(e, reachable)}
        classes = self._settle(offered) | self._settle(imported)
        for name, export in (offered | imported).items():
            with self.exports.attempt(name):
                if name not in classes:
                    self._add_export(name, export)
        for name, cls in classes.items():
            with self.exports.attempt(name):
                self._add_class(made.entries, name, cls)
            self._add_claimed_subclasses(name, cls, classes)
        for name in (imported.keys() | made.unlisted) & made.entries.keys():
            made.entries[name] = made.entries[name].marked(implied=True)
        # A name that an earlier pin has holds while it works, as when its class has moved.
        by_origin = {export.declared: name for name, export in (offered | imported).items()}
        for name in used.keys() - imported.keys():
            if used[name].declared and (other := by_origin.get(used[name].declared)):
                made.homes[name] = made.homes.get(other, other)
            else:
                with contextlib.suppress(Exception):
                    made.unpinned[name] = replace(self._export(used[name]), classes={})
        made.notes.extend(_unread_signatures(without_inherited(made.entries)))
        made.notes.extend(
            f"--exclude {p} matches nothing" for p in sorted(self.exports.idle_patterns)
        )
        return made

    def _is_under_home(self, name: str) -> bool:
        """What a module holds is listed under one of the module's names."""
        parent, modules = name.rpartition(".")[0], self.exports.modules
        is_home = parent not in modules or self.names.home(modules[parent]) == parent
        return is_home or self.names.home(modules.get(name)) == name

    def _module(self, name: str, module: object) -> Entry:
        home = self.made.homes[name] = self.names.home(module) or name
        path = self.sources.block(vars(module)["__name__"]).path
        entry = Entry("module", place=(path, 1) if path else None)
        entry = entry if home == name else Entry("alias", f" = {home}")
        return entry.flagged(unimportable=name.replace("(module)", "") not in sys.modules)

    def _is_only_way_to(self, export: Export, reachable: set[str]) -> bool:
        """Whether it comes from a private module, or is a constant if the import fails."""
        is_own = export.origin and not self.sources.is_foreign(export.origin)
        is_hidden = isinstance(export.binding, Imported) and export.binding.dotted not in reachable
        return bool((is_own and is_hidden) or _fallback(export))

    def _add_export(self, name: str, export: Export) -> None:
        entry, table = self._export(export), self.made.entries
        is_own_code = self._is_own_code(export)
        if is_own_code:
            self.made.homes[name] = self.names.home(export.value) or name
        if not (export.is_offered or _fallback(export) or (is_own_code and entry.kind == "alias")):
            # It may be a mere helper, so the name is pinned and no more.
            table[name], table = Entry("import", place=entry.place), self.made.unpinned
        self._add(table, name, entry)

    def _add_claimed_subclasses(self, name: str, base: type, classes: dict[str, type]) -> None:
        """A deprecated base may live on as a stand-in whose metaclass claims its old subclasses."""
        if any(
            self.names.owns(m) and "__subclasscheck__" in vars(m)
            for m in inspect.getmro(type(base))
        ):
            for other, cls in classes.items():
                with contextlib.suppress(Exception):  # the package's own check, which may refuse
                    self.made.lineage.setdefault(other, []).extend([name] * issubclass(cls, base))

    def _stub(self, export: Export) -> Definition | None:
        """Under this name; or, for a module with no stub, where it is defined."""
        stub = self.sources.stub(export.module.__name__, export.attribute)
        declared = export.declared
        return stub or (declared and self.sources.stub(declared.block.module, declared.name))

    def _is_own_code(self, export: Export) -> bool:
        if export.declared and isinstance(export.declared.node, Function):
            return True
        if not (is_class(export.value) or is_function(export.value)) or _is_builtin(export):
            return False
        is_foreign = self.sources.is_foreign(export.origin)
        return (self.names.owns if is_foreign else self.names.could_own)(export.value)

    def _settle(self, members: dict[str, Export]) -> dict[str, type]:
        """Name the package's classes and functions, and return the classes by their homes."""
        code = {name: export for name, export in members.items() if self._is_own_code(export)}
        sources = {n: e.block.bindings.get(e.attribute) for n, e in code.items()}
        self.names.settle(
            [(name, export.value) for name, export in code.items() if callable(export.value)],
            {n for n, s in sources.items() if getattr(s, "module", "") in self.exports.modules},
        )
        classes: dict[str, type] = {}
        fresh = {name: export.value for name, export in code.items() if is_class(export.value)}
        for name, cls in fresh.items():
            self.bodies[cls] = self.sources.class_body(cls, code[name].declared)
            if stub := self._stub(code[name]):
                self.bodies[cls].stub = stub.body
        while fresh:
            self.names.settle(fresh.items())
            housed = {name: cls for name, cls in fresh.items() if self.names.home(cls) == name}
            classes |= housed
            fresh = {
                child_name(name, attribute): nested
                for name, cls in housed.items()
                for attribute, nested in ClassReader(cls, self.signatures, self.bodies)
                .nested()
                .items()
                if not self.exports.excludes(child_name(name, attribute))
            }
        return classes

    def _export(self, export: Export) -> Entry:
        origin, value, declared = export.origin, export.value, export.declared
        block = declared.block if declared else export.block
        if export.attribute.startswith("__version"):  # every release changes its value
            return Entry("attribute").marked(version=True)
        if self._is_own_code(export) and is_class(value):
            return Entry("alias", f" = {self.names.home(value)}")
        if self._is_own_code(export):
            return self.signatures.describe(value, declared, block, stub=self._stub(export))
        if fallback := _fallback(export):
            text, seen = self.values.pinned(value, fallback, export.block)
            return Entry("attribute", f" = {text}", seen={"": seen}).marked(fallback=True)
        if self.sources.is_foreign(origin):
            return Entry("alias", f" = {spelled(origin.dotted)}").marked(re_export=True)
        name, typed = export.attribute, self.sources.block(export.module.__name__, stub=True)
        if not typed.path.endswith(".pyi") or name not in typed.annotations:
            name, typed = (
                declared.name if declared else name,
                self.sources.block(block.module, True),
            )
        is_compiled = self.sources.file(getattr(origin, "module", block.module)) is None
        written = Written(typed, typed.annotations.get(name))
        entry = describe_variable(self.values, written, value, declared, is_compiled=is_compiled)
        # Nobody may assign to another module's constant, marked `Final` or not.
        entry = replace(entry, flags=entry.flags & {"lazy"})
        return entry.marked(foreign_code=_is_builtin(export), implied=inspect.ismodule(value))

    def _add_class(self, table: Entries, name: str, cls: type) -> None:
        reader = ClassReader(cls, self.signatures, self.bodies)
        table[name] = reader.entry()
        self.made.lineage.setdefault(name, [])[:0] = map(self.names.of, cls.__mro__)
        for attribute, entry in reader.members().items():
            path = child_name(name, attribute)
            if entry == Entry("alias", f" = {path}") or self.exports.excludes(path):
                continue
            if entry.target:
                self.made.homes[path] = entry.target
            if not path.endswith(">.__init__"):
                self._add(table, path, entry)
        # An override may be dropped, if what it overrode takes its place.
        for base in set(cls.__mro__) - reader.own.keys() - self.foreign_bases:
            self.foreign_bases.add(base)
            for member, entry in reader.foreign_members(base).items():
                self.made.unpinned[f"{self.names.of(base)}.{member}"] = replace(entry, classes={})

    def _add(self, table: Entries, name: str, entry: Entry) -> None:
        """Callers rely on a private class that they are handed, or must imitate, all the same."""
        table[name] = replace(entry, classes={})
        for place, classes in entry.classes.items() if "<" not in name else ():
            for index, cls in enumerate(classes):
                path = f"{name}.<{place}{f'#{index + 1}' if index else ''}>"
                is_structural = vars(cls).get("_is_protocol") or hasattr(cls, "__required_keys__")
                is_result = place == ("return" if entry.kind == "def" else "type")
                is_sentinel = len(getattr(cls, "_member_map_", ())) == 1
                if not (is_result or is_structural) or is_sentinel or self.exports.excludes(path):
                    continue
                if home := self.names.home(cls):
                    self.made.homes[path] = home
                else:
                    self._add_class(table, path, cls)


def _fallback(export: Export) -> ast.expr | None:
    """The values of a name that is imported in one branch, and is a constant in another."""
    values = export.block.values.get(export.attribute, [])
    is_constant = any(isinstance(v, ast.Constant) and v.value is not None for v in values)
    if not is_constant or not isinstance(export.binding, Imported):
        return None
    return either([each or ast.Name(export.attribute, ast.Load(), lineno=0) for each in values])


def _is_builtin(export: Export) -> bool:
    """Such as `type({}.values())`, whose members vary with the interpreter."""
    node = export.declared and export.declared.value
    is_found = (
        node and not dotted_parts(node) and (is_class(export.value) or is_function(export.value))
    )
    return bool(is_found) and getattr(export.value, "__module__", "") == "builtins"


def _unread_signatures(entries: Entries) -> list[str]:
    unread = sorted(
        n for n, e in entries.items() if e.detail == UNKNOWN_SIGNATURE and not e.overloads
    )
    unread = [name for name in unread if "inherited" not in entries[name].flags]
    note = f"no signature can be read for {abridged(unread)}, so only the name is pinned"
    return [f"{note}; a .pyi stub helps"] if unread else []
