"""Classes and their members as entries."""

import ast
import contextlib
import enum
import functools
import inspect
import types
import typing
from dataclasses import replace
from typing import Any

from conformance.surface.annotations import Annotations
from conformance.surface.compiled import is_readonly
from conformance.surface.model import OPERATORS, UNKNOWN_SIGNATURE, Entries, Entry, parse_signature
from conformance.surface.names import is_class, is_function
from conformance.surface.parameters import Written, live_annotations, live_signature
from conformance.surface.signatures import Signatures, is_unimplemented
from conformance.surface.syntax import Block, Definition, Function, instance_attributes, last_name
from conformance.surface.values import either
from conformance.surface.variables import ABSENT, describe_variable

_HOUSEKEEPING = "init post_init del repr str hash dir sizeof getstate setstate reduce reduce_ex"
_UNPINNED = frozenset(f"__{name}__" for name in _HOUSEKEEPING.split())
_HOOKS = ("__new__", "__getattribute__", "__setattr__", "__delattr__")
_VALIDATORS = ("__pydantic_validator__", "__struct_config__")
_SUBCLASSABLE = 1 << 10


class ClassReader:
    """Reads one class, with all that it inherits from other classes of the package."""

    def __init__(self, cls: type, signatures: Signatures, bodies: dict[type, Block]) -> None:
        self.cls, self.signatures = cls, signatures
        self.values, self.sources = signatures.values, signatures.sources
        self.names = self.values.names
        self.own = {
            base: bodies.get(base) or self.sources.class_body(base)
            for base in cls.__mro__
            if base is cls or self.names.owns(base)
        }
        self.body = self.own[cls]
        self.is_protocol = bool(vars(cls).get("_is_protocol"))
        self.is_typeddict = issubclass(cls, dict) and hasattr(cls, "__required_keys__")
        self.abstract: frozenset[str] = vars(cls).get("__abstractmethods__", frozenset())
        self.fields = self._fields()
        self.is_validated = any(hasattr(cls, name) for name in _VALIDATORS)

    def entry(self) -> Entry:
        cls = self.cls
        options = getattr(cls, "__dataclass_params__", getattr(cls, "__struct_config__", None))
        config = inspect.getattr_static(cls, "model_config", None)  # pydantic's
        is_frozen = getattr(cls.__setattr__, "__name__", "") == "_frozen_setattrs"  # attrs'
        is_frozen |= isinstance(config, dict) and bool(config.get("frozen"))
        is_sealed = not cls.__flags__ & _SUBCLASSABLE
        self.values.begin()
        parameters = Annotations(self.values, self.body).class_parameters(self.body)
        bases = [] if self.is_typeddict else self._bases()
        detail = f"[{', '.join(parameters)}]" if parameters else ""
        detail += f"({', '.join(bases)})" if bases else ""
        place = (self.body.path, self.body.owner.lineno) if self.body.owner else None
        entry = self.values.finished(Entry("class", detail, place=place))
        return entry.marked(frozen_by_hook=is_frozen, enforced=is_sealed).flagged(
            abstract=self.abstract and not self.is_protocol,
            final=vars(cls).get("__final__") or is_sealed,
            frozen=getattr(options, "frozen", is_frozen),
            ordered=getattr(options, "order", False),
            unhashable=cls.__hash__ is None and not self.is_typeddict,
            protocol=self.is_protocol,
            runtime_checkable=self.is_protocol and getattr(cls, "_is_runtime_protocol", False),
            typeddict=self.is_typeddict,
        )

    def members(self) -> Entries:
        if self.is_typeddict:
            return {name: self._key(name) for name in self._evaluated}
        found = {name: self._member(name) for name in sorted(self._member_names())}
        members = {name: entry for name, entry in found.items() if entry}
        if issubclass(self.cls, enum.Enum):
            unknown = ast.Constant(...) if self.values.is_run_dependent(self.body.maker) else None
            for name, member in self.cls.__members__.items():
                declared = self.body.definition(name)
                node = either(self.body.values[name]) if declared else unknown
                node = node if self._has_source(self.cls) else None
                text, seen = self.values.pinned(member.value, node, self.body)
                text = seen[0] if "auto()" in text else text
                place = declared.place if declared else None
                members[name] = Entry("member", f" = {text}", place=place, seen={"": seen})
        elif not self.is_protocol:
            members["__init__"] = self._constructor()
        return members

    def foreign_members(self, base: type) -> Entries:
        """What a base from another package supplies. An entry of no kind is no stand-in."""
        members = {}
        for name, value in vars(base).items():
            with contextlib.suppress(Exception):  # It is asked for only if an override goes.
                if not _passes_on(value) and (name[0] != "_" or name.endswith("__")):
                    members[name] = Entry("")
                    names = getattr(getattr(value, "__code__", None), "co_names", ())
                    is_duty = getattr(
                        value, "__isabstractmethod__", names == ("NotImplementedError",)
                    )
                    if is_duty or (base is object and name not in _HOOKS):
                        continue
                    found = self._method(value, None, None, Block(""))
                    if name == "__init__" and isinstance(value, types.WrapperDescriptorType):
                        found = Entry("def", "(*args)")  # whatever it claims to take
                    members[name] = found or self._property(value, name, Block("")) or Entry("")
        return members

    def nested(self) -> dict[str, type]:
        found = {name: self._find(name)[1] for name in self._member_names()}
        return {n: each for n, each in found.items() if is_class(each) and self.names.owns(each)}

    def _has_source(self, cls: type) -> bool:
        return self.sources.file(self.own[cls].module) is not None

    def _stub(self, name: str) -> Block:
        """The stub in which a type checker finds a member, or an empty one."""
        stubs = (body.stub for body in self.own.values() if body.stub)
        return next((s for s in stubs if name in s.bindings or name in s.annotations), Block(""))

    def _bases(self) -> list[str]:
        """All public ancestors, up to the first of other packages: theirs vary by version."""
        arguments: dict[type, str] = {}
        for base, body in self.own.items():
            nodes = body.owner.bases if body.owner else []
            for node, alias in zip(nodes, vars(base).get("__orig_bases__", ()), strict=False):
                if isinstance(node, ast.Subscript) and (origin := typing.get_origin(alias)):
                    text = Annotations(self.values, body).written(node.slice, body)
                    is_list = isinstance(node.slice, ast.Tuple) and node.slice.elts
                    arguments.setdefault(origin, f"[{text[1:-1] if is_list else text}]")
        direct = {parent for base in self.own for parent in base.__bases__}
        return [
            self.names.of(base) + arguments.get(base, "")
            for base in self.cls.__mro__[1:-1]
            if (self.names.home(base) if base in self.own else base in direct)
            and self.names.of(base) not in ("Generic", "Protocol", "...")
            and not base.__module__.startswith("pybind11_builtins")
        ]

    def _fields(self) -> dict[str, Written]:
        """What the class bodies annotate. A TypedDict's bases are known only to its source."""
        bodies = list(self.own.values())
        for body in bodies if self.is_typeddict else ():
            for node in body.owner.bases if body.owner else []:
                head = node.value if isinstance(node, ast.Subscript) else node
                found, _ = self.sources.resolve(head, body)
                if isinstance(found, Definition) and found.body and found.body not in bodies:
                    bodies.append(found.body)
        return {
            name: Written(body, annotation, _field_default(body.definition(name)))
            for body in bodies[::-1]
            for name, annotation in body.annotations.items()
        }

    def _annotated(self, name: str) -> Written:
        stub = self._stub(name)
        if name in stub.annotations:
            return Written(stub, stub.annotations[name])
        return self.fields.get(name) or self._assigned.get(name) or Written(self.body)

    @functools.cached_property
    def _assigned(self) -> dict[str, Written]:
        assigned: dict[str, Written] = {}
        for body in list(self.own.values())[::-1]:
            for name, annotation in instance_attributes(body).items():
                if annotation or name not in assigned:
                    assigned[name] = Written(body, annotation)
        return assigned

    @functools.cached_property
    def _evaluated(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for base in list(self.own)[::-1]:
            with contextlib.suppress(ValueError):  # its `__annotations__` is a descriptor
                found |= live_annotations(base)
        return found

    def _member_names(self) -> set[str]:
        names = {name for base in self.own for name in vars(base) if isinstance(name, str)}
        names |= {*self.fields, *self._assigned, *self._evaluated}
        names -= set(getattr(self.cls, "_member_map_", ()))
        return {name for name in names if self._is_public(name)} | self.abstract

    def _is_public(self, name: str) -> bool:
        if not name.startswith("_"):
            return True
        holder, value = self._find(name)
        is_written = holder in self.own and name in self.own[holder].functions
        if name == "_fields":  # a longer named tuple breaks those who unpack it
            return issubclass(self.cls, tuple)
        if name == "__new__":  # alone, it is the constructor
            return is_written and self._initializer() in self.own
        if self.is_protocol and name != "__init__" and (is_written or name in self.fields):
            return True
        if name in _UNPINNED or not name.endswith("__") or not name.startswith("__"):
            return False
        is_operator = name in OPERATORS and not issubclass(self.cls, enum.Enum)
        is_assigned = holder in self.own and name in self.own[holder].bindings
        is_assigned &= is_function(value) or type(value) is classmethod
        return (is_written or is_assigned or is_operator) and value is not None

    def _find(self, name: str) -> tuple[type | None, Any]:
        found = ((base, vars(base)[name]) for base in self.cls.__mro__ if name in vars(base))
        return next(found, (None, ABSENT))

    def _member(self, name: str) -> Entry | None:
        holder, value = self._find(name)
        if holder and holder not in self.own:
            duty = Entry("def", UNKNOWN_SIGNATURE).flagged(abstract=True, inherited=True)
            return duty if name in self.abstract else None
        body = self.own[holder] if holder else self.body
        declared = body.definition(name)
        if is_class(value) and self.names.home(value):
            return Entry("alias", f" = {self.names.home(value)}")
        entry = (
            self._method(value, declared, self._stub(name).definition(name), body)
            or self._property(value, name, body)
            or self._attribute(value, name, declared, holder or self.cls)
        )
        definitions = body.functions.get(name, [])
        if name == "__class_getitem__" and not definitions:  # GenericAlias's varies by version.
            entry = Entry("def", "(item, /)").flagged(classmethod=True)
        is_special = name.startswith("__") and name not in OPERATORS
        entry = entry.marked(implied=is_special and not definitions).flagged(
            abstract=name in self.abstract
            or any(d.is_decorated("abstractmethod") for d in definitions),
            required=self.is_protocol,
            final=any(definition.is_decorated("final") for definition in definitions),
        )
        if entry.flags & {"abstract", "required"} or not definitions:
            return entry
        primary = definitions[0] if entry.kind == "property" else definitions[-1]
        return entry.flagged(unimplemented=is_unimplemented(primary))

    def _method(
        self, value: Any, declared: Definition | None, stub: Definition | None, body: Block
    ) -> Entry | None:
        if isinstance(value, functools.singledispatchmethod):
            entry = self._method(value.func, declared, stub, body)
            return entry and replace(entry, attributes=("register",))
        if isinstance(value, functools.partialmethod):
            value = value.__get__(None, self.cls)
        kind = type(value)
        is_static = kind in (staticmethod, types.BuiltinFunctionType)
        is_on_class = kind in (classmethod, types.ClassMethodDescriptorType)
        function = value.__func__ if kind in (staticmethod, classmethod) else value
        is_decorated = callable(function) and declared and isinstance(declared.node, Function)
        if not is_function(function) and not is_decorated:
            return None
        # Such as `threading.Lock`, which is a function in one Python and a class in the next.
        is_foreign = kind is types.BuiltinFunctionType and not self.names.owns(value)
        if is_foreign and declared and declared.value:
            return None
        bound = not is_static and hasattr(kind, "__get__")
        entry = self.signatures.describe(function, declared, body, self.cls, bound, stub)
        return entry.flagged(staticmethod=is_static, classmethod=is_on_class)

    def _property(self, value: Any, name: str, body: Block) -> Entry | None:
        getter, stub = next(iter(body.functions.get(name, [])), None), self._stub(name)
        stub_getter, stub_setter, *_ = [*stub.functions.get(name, []), None, None]
        if isinstance(value, property | types.DynamicClassAttribute):
            entry = self.signatures.describe(value.fget, None, body, bound=True, stub=stub_getter)
            entry = entry.flagged(readonly=value.fset is None, deletable=value.fdel)
        elif isinstance(value, types.GetSetDescriptorType) or (
            getter and hasattr(type(value), "__get__")
        ):
            entry = self.signatures.describe(None, getter, body, stub=stub_getter)
            entry = entry.flagged(readonly=is_readonly(value))
        else:
            return None
        signature = parse_signature(entry.detail)
        result = f": {ast.unparse(signature.returns)}" if signature and signature.returns else ""
        if name in stub.annotations:
            result = f": {Annotations(self.values, stub).written(stub.annotations[name], stub)}"
        setters = []
        if (setter := getattr(value, "fset", None)) and self.sources.function(setter):
            taken = self.signatures.describe(setter, None, body, bound=True, stub=stub_setter)
            node = parse_signature(taken.detail)
            arguments = [*node.args.posonlyargs, *node.args.args][:1] if node else []
            setters = [f": {ast.unparse(a.annotation)}" for a in arguments if a.annotation]
        overloads = tuple(f"(value{each}, /)" for each in setters if each != result)
        entry = replace(entry, kind="property", detail=result, overloads=overloads, attributes=())
        entry = replace(entry, classes={"type": entry.classes.get("return", [])})
        return entry.marked(stub=name in stub.annotations or stub_setter)

    def _attribute(self, value: Any, name: str, declared: Definition | None, holder: type) -> Entry:
        written, evaluated = self._annotated(name), self._evaluated.get(name, ABSENT)
        is_slot = isinstance(value, types.MemberDescriptorType) or is_readonly(value)
        is_field = name in getattr(self.cls, "__dataclass_fields__", {})
        # A field's default is pinned with the constructor.
        is_absent = is_slot or (is_field and name in live_signature(self.cls).parameters)
        entry = describe_variable(
            self.values, written, ABSENT if is_absent else value, None if is_absent else declared,
            evaluated=evaluated, is_compiled=name == "_fields" or not self._has_source(holder),
        )  # fmt: skip
        is_frozen = declared and declared.value and _is_frozen_field(declared.value)
        is_foreign = isinstance(value, types.BuiltinFunctionType)
        entry = entry.marked(
            frozen_by_hook=is_frozen, enforced=self.is_validated, foreign_code=is_foreign
        )
        return entry.flagged(readonly=is_readonly(value) or is_frozen)

    def _key(self, name: str) -> Entry:
        written, evaluated = self._annotated(name), self._evaluated[name]
        entry = describe_variable(self.values, written, evaluated=evaluated)
        # Under `from __future__ import annotations` the class does not see `NotRequired`.
        required = name in vars(self.cls)["__required_keys__"] and "notrequired" not in entry.flags
        return replace(entry, kind="key", flags=entry.flags - {"notrequired"}).flagged(
            required=required
        )

    def _initializer(self) -> type:
        """The class whose `__init__` runs."""
        found = ((base, vars(base).get("__init__", object.__init__)) for base in self.cls.__mro__)
        return next((b for b, f in found if f is not object.__init__ and not _passes_on(f)), object)

    def _constructor(self) -> Entry:
        initializer, (allocator, new) = self._initializer(), self._find("__new__")
        holder = initializer if initializer in self.own else allocator
        function = (
            vars(initializer)["__init__"]
            if holder is initializer
            else getattr(new, "__func__", new)
        )
        is_generated = isinstance(getattr(self.cls, "__signature__", None), inspect.Signature)
        # attrs takes a field with no annotation.
        names = [*self.fields, *(field.name for field in getattr(self.cls, "__attrs_attrs__", ()))]
        fields = {
            _parameter_name(field): Written(body, None, _field_default(field))
            for body in list(self.own.values())[::-1]
            for field in map(body.definition, names)
            if field
        }
        stub = self._stub("__init__").definition("__init__")
        describe = functools.partial(
            self.signatures.describe, cls=self.cls, fields=fields | self.fields, stub=stub
        )
        if is_generated and not (holder in self.own and self.sources.function(function)):
            entry = describe(self.cls, None, self.body)
        elif holder not in self.own:
            is_plain = initializer is object and allocator is object
            return Entry("def", "()" if is_plain else UNKNOWN_SIGNATURE).flagged(
                inherited=not is_plain
            )
        else:
            body = self.own[holder]
            declared = body.definition("__init__") or body.definition("__new__")
            is_slot = isinstance(function, types.WrapperDescriptorType | types.BuiltinFunctionType)
            if is_slot and not declared:
                entry = describe(holder, None, body)
            else:
                entry = describe(function, declared or body.maker, body, bound=True)
        return entry.flagged(abstract="__init__" in self.abstract).marked(
            enforced=self.is_validated
        )


def _passes_on(function: object) -> bool:
    """Protocols have an `__init__` that only calls the next one."""
    return str(getattr(function, "__name__", "")).startswith("_no_init")


def _field_default(definition: Definition | None) -> ast.expr | None:
    """Looks into `field(default=…)`, as dataclasses, attrs, msgspec and pydantic have it."""
    node = definition.value if definition else None
    if node is None or (options := _field_options(node)) is None:
        return node
    if factory := options.get("default_factory") or options.get("factory"):
        return ast.copy_location(ast.Call(factory, [], []), node)
    return options.get("default")


def _field_options(node: ast.expr | None) -> dict[str | None, ast.expr] | None:
    if not isinstance(node, ast.Call) or last_name(node).lower() not in ("field", "ib", "attrib"):
        return None
    options = {keyword.arg: keyword.value for keyword in node.keywords}
    return {"default": node.args[0], **options} if node.args else options


def _parameter_name(field: Definition) -> str:
    """Its alias; or, as attrs has it, its name with no leading underscore."""
    alias = (_field_options(field.value) or {}).get("alias")
    return str(alias.value) if isinstance(alias, ast.Constant) else field.name.lstrip("_")


def _is_frozen_field(node: ast.expr) -> bool:
    options = _field_options(node) or {}
    is_frozen = getattr(options.get("frozen"), "value", None) is True
    return is_frozen or last_name(options.get("on_setattr")) == "frozen"
