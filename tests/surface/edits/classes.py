"""Edits to classes and their members."""

from tests.surface.edits.parts import (
    ABSTRACT_RUN,
    ADDITION,
    CALLERS,
    DATACLASS,
    FAMILY,
    GETTER,
    IMPLEMENTERS,
    RUN,
    members,
)

CHANGES = {
    "class_removed": (f"class A:\n    {RUN}", "", (CALLERS, "A", "removed")),
    "function_to_class": ("def f(): ...", "class f: ...", (CALLERS, "f", "is now `class`")),
    "old_style_positional_only": members(
        "class A", "def f(self, __a: int): ...", "def f(self, a: int, /): ..."
    ),
    "method_removed": members("class A", RUN, "pass", (CALLERS, "A.run", "removed")),
    "method_added": members("class A", "pass", RUN, (ADDITION, "A.run", "new")),
    "operator_removed": members(
        "class A", "def __len__(self): ...", "pass", (CALLERS, "A.__len__", "")
    ),
    "made_unhashable": members(
        "class A",
        "pass",
        "def __eq__(self, other): ...",
        (CALLERS, "A", "hashable"),
        (ADDITION, "A.__eq__", "new"),
    ),
    "constructor_added": members(
        "class A", "pass", "def __init__(self, a): ...", (CALLERS, "A.__init__", "new required")
    ),
    "constructor_by_new": members(
        "class A",
        "def __new__(cls, a): ...",
        "def __new__(cls): ...",
        (CALLERS, "A.__init__", "`a`"),
    ),
    "exception_constructor": members(
        "class A(Exception)",
        "pass",
        "def __init__(self, code): ...",
        (CALLERS, "A.__init__", "code"),
    ),
    "instance_attribute": members(
        "class A",
        "def __init__(self): self.x = 1",
        "def __init__(self): self._x = 1",
        (CALLERS, "A.x", "removed"),
    ),
    "method_to_property": members(
        "class A", "def x(self): ...", GETTER, (CALLERS, "A.x", "property")
    ),
    "classmethod_to_method": members(
        "class A", f"@classmethod\n{RUN}", RUN, (CALLERS, "A.run", "method")
    ),
    "setter_removed": members(
        "class A", f"{GETTER}\n@x.setter\ndef x(self, v): ...", GETTER, (CALLERS, "A.x", "setter")
    ),
    "attribute_made_readonly": members(
        "class A",
        "def __init__(self): self.x = 1",
        GETTER,
        (CALLERS, "A.x", "setter"),
        (ADDITION, "A.x", "property"),
    ),
    "abstract_added": members(
        "class A(abc.ABC)",
        ABSTRACT_RUN,
        f"{ABSTRACT_RUN}\n@abc.abstractmethod\ndef stop(self): ...",
        (IMPLEMENTERS, "A.stop", "new abstract"),
    ),
    "private_abstract_added": members(
        "class A(abc.ABC)",
        ABSTRACT_RUN,
        f"{ABSTRACT_RUN}\n@abc.abstractmethod\ndef _go(self): ...",
        (IMPLEMENTERS, "A._go", "new abstract"),
    ),
    "made_abstract": members(
        "class A(abc.ABC)",
        RUN,
        ABSTRACT_RUN,
        (CALLERS, "A", "instantiated"),
        (IMPLEMENTERS, "A.run", "now abstract"),
    ),
    "made_provided": members(
        "class A(abc.ABC)", ABSTRACT_RUN, RUN, (ADDITION, "A", ""), (ADDITION, "A.run", "no longer")
    ),
    "made_unimplemented": members(
        "class A",
        RUN,
        "def run(self): raise NotImplementedError",
        (IMPLEMENTERS, "A.run", "raises"),
    ),
    "abstract_gains_option": members(
        "class A(abc.ABC)",
        ABSTRACT_RUN,
        "@abc.abstractmethod\ndef run(self, fast=False): ...",
        (IMPLEMENTERS, "A.run", "`fast`"),
    ),
    "foreign_duty_dropped": members(
        "class A(Sized)",
        "def __len__(self): ...",
        "pass",
        (CALLERS, "A", "instantiated"),
        (CALLERS, "A.__len__", "signature"),
        (IMPLEMENTERS, "A.__len__", "now abstract"),
    ),
    "protocol_method": members(
        "class A(Protocol)", "pass", RUN, (IMPLEMENTERS, "A.run", "required")
    ),
    "protocol_attribute": members(
        "class A(Protocol)", "pass", "x: int", (IMPLEMENTERS, "A.x", "required")
    ),
    "base_swapped": (
        "class A(KeyError): ...",
        "class A(ValueError): ...",
        (CALLERS, "A", "subclass of KeyError"),
        (ADDITION, "A", "ValueError"),
    ),
    "base_swapped_behind_private": (
        "class _B(KeyError): ...\nclass A(_B): ...",
        "class _B(OSError): ...\nclass A(_B): ...",
        (CALLERS, "A", "subclass of KeyError"),
        (ADDITION, "A", "OSError"),
    ),
    "base_refined": (
        "class A(Exception): ...",
        "class A(ValueError): ...",
        (ADDITION, "A", "indirectly"),
        (ADDITION, "A", "ValueError"),
    ),
    "base_kept_as_a_stand_in": (
        FAMILY.format("pass", "pass"),
        "class _M(type):\n    def __subclasscheck__(cls, other): return True\n"
        "class A(metaclass=_M): ...\nclass B: ...",
        (ADDITION, "B", "indirectly"),
    ),
    "private_base_loses_method": (
        f"class _B:\n    {RUN}\nclass A(_B): ...",
        "class _B: ...\nclass A(_B): ...",
        (CALLERS, "A.run", "removed"),
    ),
    "reported_once_for_a_family": (
        FAMILY.format(RUN, "pass"),
        FAMILY.format("pass", "pass"),
        (CALLERS, "A.run", "removed"),
    ),
    "moved_to_base": (
        FAMILY.format("pass", RUN),
        FAMILY.format(RUN, "pass"),
        (ADDITION, "A.run", "new"),
    ),
    "override_narrows": (
        FAMILY.format(RUN, "pass"),
        FAMILY.format(RUN, "def run(self, a): ..."),
        (CALLERS, "B.run", "`a`"),
    ),
    "nested_class": members(
        "class A", f"class B:\n    {RUN}", "class B: ...", (CALLERS, "A.B.run", "")
    ),
    "renamed_with_alias": ("class Z: ...", "class A: ...\nZ = A", (ADDITION, "A", "new alias")),
    "one_of_two_names_removed": (
        "class A: ...\nZ = A\ndef f(a: A): ...",
        "class Z: ...\ndef f(a: Z): ...",
        (CALLERS, "A", "removed"),
    ),
    "private_result_loses_method": (
        f"class _R:\n    {RUN}\ndef f() -> _R: ...",
        "class _R: ...\ndef f() -> _R: ...",
        (CALLERS, "f.<return>.run", "removed"),
    ),
    "private_result_exported": (
        f"class _R:\n    {RUN}\ndef f() -> _R: ...",
        f"class R:\n    {RUN}\ndef f() -> R: ...",
        (ADDITION, "R", "new class"),
    ),
    "private_instance_loses_method": (
        f"class _R:\n    {RUN}\nX = _R()",
        "class _R: ...\nX = _R()",
        (CALLERS, "X.<type>.run", "removed"),
    ),
    "private_protocol_grows": (
        "class _P(Protocol): ...\ndef f(a: _P): ...",
        f"class _P(Protocol):\n    {RUN}\ndef f(a: _P): ...",
        (IMPLEMENTERS, "f.<a>.run", "required"),
    ),
    "enum_renumbered": members(
        "class A(enum.Enum)",
        "X = enum.auto()",
        "W = enum.auto()\nX = enum.auto()",
        (CALLERS, "A.X", "is now 2"),
        (ADDITION, "A.W", "new member"),
    ),
    "field_required": members(
        DATACLASS,
        "x: int",
        "x: int\ny: int",
        (CALLERS, "A.__init__", "`y`"),
        (ADDITION, "A.y", "new"),
    ),
    "field_factory": members(
        DATACLASS,
        "x: Any = dataclasses.field(default_factory=list)",
        "x: Any = dataclasses.field(default_factory=set)",
        (CALLERS, "A.__init__", "set()"),
    ),
    "struct_default": members(
        "class A(msgspec.Struct)", "x: int = 1", "x: int = 2", (CALLERS, "A.__init__", "2")
    ),
    "struct_frozen": (
        "class A(msgspec.Struct): ...",
        "class A(msgspec.Struct, frozen=True): ...",
        (CALLERS, "A", "frozen"),
    ),
    "key_required": members(
        "class A(TypedDict)", "pass", "x: int", (CALLERS, "A.x", "new required")
    ),
    "key_optional": members(
        "class A(TypedDict)", "pass", "x: 'NotRequired[int]'", (ADDITION, "A.x", "new")
    ),
    "private_names": (
        "_X = 1\nclass A:\n    def _a(self): ...",
        "def _f(): ...\nclass A:\n    _b = 2",
    ),
    "private_base_renamed": (
        f"class _B:\n    {RUN}\nclass A(_B): ...",
        f"class _C:\n    {RUN}\nclass A(_C): ...",
    ),
    "identical_override": (FAMILY.format(RUN, "pass"), FAMILY.format(RUN, RUN)),
    "slots": (
        f"{DATACLASS}:\n    x: int = 1",
        "@dataclasses.dataclass(slots=True)\nclass A:\n    x: int = 1",
    ),
    "override_dropped": (FAMILY.format(RUN, RUN), FAMILY.format(RUN, "pass")),
    "foreign_override_dropped": members("class A(dict)", "def get(self, k, d=None): ...", "pass"),
    "hooks_dropped": members(
        "class A",
        "def __new__(cls, *a): ...\ndef __setattr__(self, k, v): ...\ndef __init__(self): ...",
        "pass",
    ),
    "equality_dropped": members(
        "class A", "def __eq__(self, other): ...\n__hash__ = id", "pass", (CALLERS, "A.__eq__", "")
    ),
    "foreign_constructor_dropped": members(
        "class A(OSError)", "def __init__(self, a, /): ...", "pass"
    ),
    "constructor_option_dropped": members(
        "class A(OSError)", "def __init__(self, a, b=1): ...", "pass", (CALLERS, "A.__init__", "b")
    ),
    "mixin_override_dropped": members(
        "class A(Mapping)", "def get(self, name, default=None) -> int: ...", "pass"
    ),
    "laxer_foreign_override_dropped": members(
        "class A(Mapping)", "def get(self): ...", "pass", (CALLERS, "A.get", "required")
    ),
    "wider_override_dropped": (
        FAMILY.format(RUN, "def run(self, fast=False): ..."),
        FAMILY.format(RUN, "pass"),
        (CALLERS, "B.run", "`fast` was removed"),
    ),
    "wider_foreign_override_dropped": members(
        "class A(dict)", "def get(self, k, *, strict=False): ...", "pass", (CALLERS, "A.get", "")
    ),
    "operand_renamed": members("class A", "def __add__(self, a): ...", "def __add__(self, b): ..."),
    "call_keyword_renamed": members(
        "class A", "def __call__(s, a): ...", "def __call__(s, b): ...", (CALLERS, "A.__call__", "")
    ),
    "constructor_dropped": members(
        "class A(Exception)",
        "def __init__(self, text): ...",
        "...",
        (CALLERS, "A.__init__", "text"),
    ),
    "async_override_dropped": members(
        "class A(dict)", "async def clear(self): ...", "...", (CALLERS, "A.clear", "async")
    ),
    "class_override_dropped": members(
        "class A(dict)",
        "@classmethod\ndef keys(cls): ...",
        "...",
        (CALLERS, "A.keys", "classmethod"),
    ),
    "needed_override_dropped": members(
        "import logging\nclass A(logging.Handler)",
        "def emit(self, record): ...",
        "...",
        (CALLERS, "A.emit", "removed"),
    ),
    "field_frozen": (
        "def Field(**_): ...\nclass A:\n    x: int = Field(frozen=False)",
        "def Field(**_): ...\nclass A:\n    x: int = Field(frozen=True)",
        (CALLERS, "A.x", "no setter"),
    ),
    "model_configured": members(
        "class A",
        "model_config = {}",
        "model_config = {'strict': True}",
        (CALLERS, "A.model_config", "strict"),
    ),
    "two_classes_merged": (
        f"class A:\n    {RUN}\nclass B:\n    {RUN}\n    x = 1",
        f"class A:\n    {RUN}\nB = A",
        (CALLERS, "B.x", "removed"),
    ),
    "override_changes_with_its_base": (
        *(FAMILY.format(*[f"def f(self, {name}): ..."] * 2) for name in "ab"),
        (CALLERS, "A.f", "`a`"),
        (CALLERS, "B.f", "`a`"),
    ),
    "assigned_special_method_removed": members(
        "class A", f"{RUN}\n__copy__ = run", RUN, (CALLERS, "A.__copy__", "removed")
    ),
    "no_longer_subscriptable": members(
        "class A",
        "__class_getitem__ = classmethod(type(list[int]))",
        "...",
        (CALLERS, "A.__class_getitem__", "removed"),
    ),
    "subscript_written_out": members(
        "class A",
        "__class_getitem__ = classmethod(type(list[int]))",
        "def __class_getitem__(cls, key): ...",
    ),
}
