"""Edits to a module: its source before, its source after, and what `check` must say of it.

That is given as an effect, a name within the module, and words that the name's finding contains.
"""

CALLERS, IMPLEMENTERS, ADDITION = "breaks callers", "breaks implementers", "addition"
PREAMBLE = """\
import abc, dataclasses, enum, functools, os, typing
from typing import *
import contextlib, msgspec
"""


def signature(old, new, *expected):
    return f"def f{old}: ...", f"def f{new}: ...", *((e, "f", words) for e, words in expected)


def members(head, old, new, *expected):
    def source(body):
        return f"{head}:\n" + "".join(f"    {line}\n" for line in body.split("\n"))

    return source(old), source(new), *expected


RUN = "def run(self): ..."
ABSTRACT_RUN = f"@abc.abstractmethod\n{RUN}"
GETTER = "@property\ndef x(self): ..."
DATACLASS = "@dataclasses.dataclass\nclass A"
OVERLOADS = "@overload\ndef f(x: int) -> int: ...\n@overload\ndef f(x: str) -> str: ...\n"
UNWRAPPED = "def _log(f):\n    return lambda *args, **kwargs: f(*args, **kwargs)\n@_log\n"
LAZY = "def __getattr__(name):\n    if name in {}:\n        return 1\n    raise AttributeError"
CONTEXT = "@contextlib.contextmanager\n"
FLAG = "try:\n    import {}\n    X = True\nexcept ImportError:\n    X = False\ndef f(a=X): ..."
BRANCH = "if {}:\n    X = 1\nelse:\n    X = 2"
FAMILY = "class A:\n    {}\nclass B(A):\n    {}"
MADE = """import collections
f = functools.partial(lambda a: a, a={0})
g = lambda a={0}: print(a)
A = collections.namedtuple("A", "x", defaults=[{0}])
E = enum.Enum("E", dict(X={0}))
"""

CHANGES = {
    "function_removed": ("def f(): ...", "", (CALLERS, "f", "removed")),
    "function_added": ("", "def f(): ...", (ADDITION, "f", "new def()")),
    "class_removed": (f"class A:\n    {RUN}", "", (CALLERS, "A", "removed")),
    "function_to_class": ("def f(): ...", "class f: ...", (CALLERS, "f", "is now `class`")),
    "dropped_from_all": (
        "__all__ = ['X']\nX = 1",
        "__all__ = []\nX = 1",
        (CALLERS, "X", "removed"),
    ),
    "left_in_all": ("__all__ = ['X']\nX = 1", "__all__ = ['X']", (CALLERS, "X", "removed")),
    "underscore_in_all": (
        "__all__ = ['_X']\n_X = 1",
        "__all__ = ['_X']\n_X = 2",
        (CALLERS, "_X", "is now 2"),
    ),
    "lazy_name_removed": (
        LAZY.format("('X', 'Y')"),
        LAZY.format("('X',)"),
        (CALLERS, "Y", "removed"),
    ),
    "reexport_swapped": (
        "from json import loads as loads",
        "from pickle import loads as loads",
        (CALLERS, "loads", "pickle.loads"),
    ),
    "constant": ("_N = 2\nX = _N * 30", "_N = 3\nX = _N * 30", (CALLERS, "X", "was 60")),
    "long_constant": ("X = [*range(999), 1]", "X = [*range(999), 2]", (CALLERS, "X", "998, 2]")),
    "constant_from_environment": (
        "X = os.getenv('A', 'a')",
        "X = os.getenv('A', 'b')",
        (CALLERS, "X", "'b'"),
    ),
    "table_filled_later": ("X = {}\nX['a'] = 1", "X = {}"),
    "parameter_removed": signature("(a, b)", "(a)", (CALLERS, "`b` was removed")),
    "parameter_required": signature("(a)", "(a, *, b)", (CALLERS, "new required")),
    "parameter_optional": signature("(a)", "(a, b=1)", (ADDITION, "new optional")),
    "parameter_renamed": signature("(a=1)", "(b=1)", (CALLERS, "removed"), (ADDITION, "`b`")),
    "parameters_swapped": signature(
        "(a, b)", "(b, a)", (CALLERS, "`a` moved"), (CALLERS, "1 more")
    ),
    "keyword_only": signature("(a)", "(*, a)", (CALLERS, "keyword-only")),
    "positional_only": signature("(a)", "(a, /)", (CALLERS, "positional-only")),
    "before_varargs": signature("(*args)", "(a=1, *args)", (CALLERS, "*args")),
    "kwargs_removed": signature("(**kw)", "()", (CALLERS, "`**kw` was removed")),
    "default_changed": signature("(a=1)", "(a=True)", (CALLERS, "was 1 and is now True")),
    "default_removed": signature("(a=None)", "(a)", (CALLERS, "now required")),
    "default_added": signature("(a)", "(a=1)", (ADDITION, "default")),
    "type_narrowed": signature("(a: int | None)", "(a: int)", (CALLERS, "is now int")),
    "type_widened": signature("(a: Literal[1])", "(a: Literal[1, 2])", (ADDITION, "1, 2")),
    "type_generalised": signature("(a: list[int])", "(a: Sequence[float])", (ADDITION, "Sequence")),
    "type_specialised": signature(
        "(a: Mapping[str, int])", "(a: dict[str, int])", (CALLERS, "dict")
    ),
    "items_changed": signature("(a: list[int])", "(a: Sequence[str])", (CALLERS, "Sequence")),
    "result_is_a_subclass": (
        FAMILY.format("pass", "pass") + "\ndef f() -> A: ...",
        FAMILY.format("pass", "pass") + "\ndef f() -> B: ...",
        (ADDITION, "f", "result"),
    ),
    "old_style_positional_only": members(
        "class A", "def f(self, __a: int): ...", "def f(self, a: int, /): ..."
    ),
    "spelling_of_bounds": (
        "T = TypeVar('T', bound=List[int])",
        "T = TypeVar('T', bound='list[int]')",
    ),
    "result_widened": signature("() -> int", "() -> Optional[int]", (CALLERS, "int | None")),
    "result_narrowed": signature("() -> int | None", "() -> int", (ADDITION, "result")),
    "private_alias_changed": (
        "_T = int\ndef f(a: _T): ...",
        "_T = str\ndef f(a: _T): ...",
        (CALLERS, "f", "now str"),
    ),
    "bound_changed": (
        "_T = TypeVar('_T')\ndef f(a: _T): ...",
        "_T = TypeVar('_T', bound=int)\ndef f(a: _T): ...",
        (CALLERS, "f", "T1(int)"),
    ),
    "made_async": ("def f(): ...", "async def f(): ...", (CALLERS, "f", "now async")),
    "made_sync": ("async def f(): ...", "def f(): ...", (CALLERS, "f", "no longer async")),
    "made_async_generator": (
        "async def f(): ...",
        "async def f(): yield",
        (CALLERS, "f", "generator"),
    ),
    "behind_wraps": (
        "@functools.cache\ndef f(a): ...",
        "@functools.cache\ndef f(): ...",
        (CALLERS, "f", "`a`"),
    ),
    "behind_bare_decorator": (
        UNWRAPPED + "def f(a): ...",
        UNWRAPPED + "def f(): ...",
        (CALLERS, "f", "`a`"),
    ),
    "overload_removed": (
        OVERLOADS + "@overload\ndef f(x: bytes): ...\ndef f(x): ...",
        OVERLOADS + "def f(x): ...",
        (CALLERS, "f", "(x: bytes)"),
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
    "setter_narrowed": members(
        "class A",
        f"{GETTER}\n@x.setter\ndef x(self, v: int | str): ...",
        f"{GETTER}\n@x.setter\ndef x(self, v: int): ...",
        (CALLERS, "A.x", "setter"),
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
    "protocol_made_async": members(
        "class A(Protocol)",
        RUN,
        f"async {RUN}",
        (CALLERS, "A.run", "async"),
        (IMPLEMENTERS, "A.run", "async"),
    ),
    "class_made_final": ("class A: ...", "@final\nclass A: ...", (IMPLEMENTERS, "A", "final")),
    "method_made_final": members(
        "class A", RUN, f"@final\n{RUN}", (IMPLEMENTERS, "A.run", "final")
    ),
    "property_made_final": members(
        "class A", GETTER, f"@final\n{GETTER}", (IMPLEMENTERS, "A.x", "final")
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
    "base_argument": (
        "class A(list[int]): ...",
        "class A(list[str]): ...",
        (CALLERS, "A", "list[str]"),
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
        (ADDITION, "f", "public type"),
    ),
    "private_result_swapped": (
        "class _R: ...\ndef f() -> _R: ...",
        "def f() -> os.PathLike: ...",
        (CALLERS, "f", "os.PathLike"),
    ),
    "public_result_swapped": (
        "class A: ...\ndef f() -> A: ...",
        "class A: ...\nclass _R: ...\ndef f() -> _R: ...",
        (CALLERS, "f", "_private"),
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
    "named_tuple_grows": members(
        "class A(NamedTuple)",
        "x: int",
        "x: int\ny: int = 0",
        (CALLERS, "A._fields", "'y'"),
        (ADDITION, "A.__init__", "`y`"),
        (ADDITION, "A.y", "new"),
    ),
    "key_required": members(
        "class A(TypedDict)", "pass", "x: int", (CALLERS, "A.x", "new required")
    ),
    "key_optional": members(
        "class A(TypedDict)", "pass", "x: 'NotRequired[int]'", (ADDITION, "A.x", "new")
    ),
    "docstring_and_body": ("def f():\n    'Old.'", "def f():\n    'New.'\n    return 1"),
    "private_names": (
        "_X = 1\nclass A:\n    def _a(self): ...",
        "def _f(): ...\nclass A:\n    _b = 2",
    ),
    "private_base_renamed": (
        f"class _B:\n    {RUN}\nclass A(_B): ...",
        f"class _C:\n    {RUN}\nclass A(_C): ...",
    ),
    "order": ("X = {1, 2}\ndef f(*, a, b): ...", "def f(*, b, a): ...\nX = {2, 1}"),
    "imports_for_own_use": ("import json\nfrom pathlib import Path", "from math import *"),
    "spelling_of_types": signature(
        "(a: Optional[List[int]]) -> 'Union[str, int]'", "(a: None | list[int]) -> int | str"
    ),
    "spelling_of_imports": (
        "import pathlib as p\ndef f(a: p.Path): ...",
        "if TYPE_CHECKING:\n    from pathlib import Path\ndef f(a: 'Path'): ...",
    ),
    "spelling_of_values": ("X = 120\ndef f(a=120): ...", "X = 2 * 60\ndef f(a=X): ..."),
    "type_variable_renamed": (
        "_T = TypeVar('_T')\ndef f(a: _T): ...",
        "_U = TypeVar('_U')\ndef f(a: _U): ...",
    ),
    "names_that_callers_never_write": signature("(a, /, *args)", "(b, /, *rest)"),
    "version": ("__version__ = '1'", "__version__ = '2'"),
    "identical_override": (FAMILY.format(RUN, "pass"), FAMILY.format(RUN, RUN)),
    "slots": (
        f"{DATACLASS}:\n    x: int = 1",
        "@dataclasses.dataclass(slots=True)\nclass A:\n    x: int = 1",
    ),
    # Values of the run or the machine
    "address": ("X = str(object())\ndef f(a=X): ...",) * 2,
    "optional_import": (FLAG.format("json"), FLAG.format("not_installed")),
    "branch": (BRANCH.format("os.environ.get('PATH')"), BRANCH.format("os.environ.get('UNSET')")),
    "overwritten": ("X = 1\nif os.getpid():\n    X = 2", "X = 1\nif not os.getpid():\n    X = 2"),
    "set_by_a_function": ("X = 0\ndef _set():\n    global X\n    X = os.getpid()\n_set()",) * 2,
    "appended_to": ("X = []\nX.append(os.getpid())\ndef f(a=X): ...",) * 2,
    "class_attribute_of_the_run": ("class A:\n    x = os.getpid()",) * 2,
    "member_of_the_run": ("class A(enum.Enum):\n    X = os.getpid()",) * 2,
    "from_the_version": tuple(
        f"__version__ = '{version}'\nVERSION = __version__\nAGENT = f'lib/{{VERSION}}'\n"
        "def f(agent='lib ' + __version__): ..."
        for version in ("1.0", "1.1")
    ),
    "protocol_number": ("VERSION = 1", "VERSION = 2", (CALLERS, "VERSION", "was 1")),
    "literal_now_computed": ("X = 'a'", "X = os.sep", (CALLERS, "X", "was 'a'")),
    "table_now_computed": (
        "import hashlib\nX = {'md5': hashlib.md5}",
        "import hashlib\nX = {name: getattr(hashlib, name) for name in ['md5']}",
        (ADDITION, "X", "getattr"),
    ),
    # Other edits that break nobody
    "tuple_grows": ("X = ('a', 'c')", "X = ('a', 'b', 'c')", (ADDITION, "X", "'b'")),
    "set_grows": ("X = frozenset({1})", "X = frozenset({1, 2})", (ADDITION, "X", "2")),
    "table_grows": ("X = {'a': 1}", "X = {'a': 1, 'b': 2}", (ADDITION, "X", "'b'")),
    "tuple_shrinks": ("X = ('a', 'b')", "X = ('a',)", (CALLERS, "X", "'b'")),
    "table_changes": ("X = {'a': 1}", "X = {'a': 2, 'b': 2}", (CALLERS, "X", "'b'")),
    "default_grows": signature("(a=(1,))", "(a=(1, 2))", (CALLERS, "default")),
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
    "private_keyword": signature("(a, _cache=None, *, _depth=0)", "(a, *, _level=1)"),
    "private_parameter_renamed": signature("(_a, b)", "(_c, b)"),
    "private_parameter_in_the_way": signature("(_a=1, b=2)", "(b=2)", (CALLERS, "`b` moved")),
    "sentinel": (
        "_NONE = object()\ndef f(a=_NONE): ...",
        "class _Unset: ...\n_UNSET = _Unset()\ndef f(a=_UNSET): ...",
    ),
    "sentinel_enum": (
        "class _A: ...\nX = _A()\ndef f(a=X): ...",
        "class _B(enum.Enum):\n    X = 0\nX = _B.X\ndef f(a=X): ...",
        (ADDITION, "X.<type>", "new base"),
        (ADDITION, "X.<type>.X", "new member"),
    ),
    "sentinel_of_another_package": (
        "_NONE = object()\ndef f(a=_NONE): return a is _NONE",
        "_NONE = cast(Any, contextlib.ExitStack())\ndef f(a=_NONE): return a is not _NONE",
    ),
    "sentinel_made_none": (
        "_NONE = object()\ndef f(a=_NONE): ...",
        "def f(a=None): ...",
        (CALLERS, "f", "None"),
    ),
    "default_worked_out_later": signature("(a=os.getcwd())", "(a=None)", (ADDITION, "None")),
    "class_of_a_value_exported": (
        "class _A: ...\nX = _A(), 1",
        "class A: ...\nX = A(), 1",
        (ADDITION, "A", "new class"),
        (ADDITION, "X", "A()"),
    ),
    "default_made_a_sentinel": (
        "_NONE = object()\ndef f(a=1): ...",
        "_NONE = object()\ndef f(a=_NONE): ...",
        (CALLERS, "f", "default"),
    ),
    # What a call gives
    "context_manager_removed": (
        CONTEXT + "def f() -> Iterator[int]: yield",
        "def f() -> Iterator[int]: yield",
        (CALLERS, "f", "no longer gives a context manager"),
    ),
    "async_context_manager_removed": members(
        "class A",
        "@contextlib.asynccontextmanager\nasync def f(self): yield",
        "async def f(self): yield",
        (CALLERS, "A.f", "no longer gives a context manager"),
    ),
    "context_manager_added": (
        "def f(): yield",
        CONTEXT + "def f(): yield",
        (CALLERS, "f", "now gives a context manager"),
    ),
    "context_manager_by_class": (
        CONTEXT + "def f(): yield",
        "def f() -> ContextManager[None]: ...",
        (ADDITION, "f", "annotated"),
    ),
    "made_generator": ("def f(): return [1]", "def f(): yield 1", (CALLERS, "f", "generator")),
    "iterable_made_generator": (
        "def f() -> Iterable[int]: return [1]",
        "def f() -> Iterable[int]: yield 1",
        (CALLERS, "f", "generator"),
    ),
    "generator_made_list": ("def f(): yield 1", "def f(): return [1]", (CALLERS, "f", "generator")),
    "iterator_made_generator": ("def f(a): return iter(a)", "def f(a): yield from a"),
    "generator_delegates": (
        "def f() -> Iterator[int]: yield 1",
        "def _g(): yield 1\ndef f() -> Iterator[int]: return _g()",
    ),
    "hidden_generator": (
        UNWRAPPED + "def f(): return []",
        UNWRAPPED + "def f(): yield",
        (CALLERS, "f", "generator"),
    ),
    "hidden_context_manager": (
        UNWRAPPED + CONTEXT + "def f(): yield",
        UNWRAPPED + "def f(): yield",
        (CALLERS, "f", "context manager"),
    ),
    "cached_generator": members(
        "class A",
        "@functools.cached_property\ndef x(self): return []",
        "@functools.cached_property\ndef x(self): yield",
        (CALLERS, "A.x", "generator"),
    ),
    "delegating_context_manager_removed": (
        CONTEXT + "def f(g): return g()",
        "def f(g): return g()",
        (CALLERS, "f", "context manager"),
    ),
    "generator_run_in_a_context": (
        "def f(): yield",
        CONTEXT + "def _c(): yield\n@_c()\ndef f(): yield",
    ),
    "inner_generator": ("def f(): ...", "def f():\n    def g(): yield"),
    "generator_made_zip": ("def f(a): yield from zip(a, a)", "def f(a): return zip(a, a)"),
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
    "made_from_the_run": (MADE.format("os.getpid()"),) * 2,
    "made_from_a_literal": (
        MADE.format("-1"),
        MADE.format("2 * 60"),
        *((CALLERS, name, "120") for name in ("f", "g", "A.__init__", "E.X")),
    ),
    "version_with_two_names": ("__version__ = X = '1'", "__version__ = X = '2'"),
    "unpacked_tuple_grown": (
        "_X = (os.sep,)\nX = (*_X, 1)",
        "_X = (os.sep, 2)\nX = (*_X, 1)",
        (ADDITION, "X", "2"),
    ),
    "empty_frozenset_grown": ("X = frozenset()", "X = frozenset({1})", (ADDITION, "X", "1")),
    # Types within types
    "items_widened": signature(
        "(a: tuple[int, str], b: Mapping[str, int], c: str, d: int)",
        "(a: tuple[int | str, ...], b: Mapping[str, float], c: Iterable[str], d: SupportsIndex)",
        (ADDITION, "`d`"),
    ),
    "list_items_widened": signature("(a: list[int])", "(a: list[float])", (CALLERS, "float")),
    "tuple_lengthened": signature("(a: tuple[int])", "(a: tuple[int, int])", (CALLERS, "int, int")),
    "tuple_fixed": signature("(a: tuple[int, ...])", "(a: tuple[Any, Any])", (CALLERS, "Any")),
    "callback_may_give_more": signature(
        "(a: Callable[[int], str])", "(a: Callable[[int], str | None])", (ADDITION, "None")
    ),
    "callback_must_take_more": signature(
        "(a: Callable[[int], str])", "(a: Callable[[int | None], str])", (CALLERS, "None")
    ),
    "result_is_self": members(
        "class A", "def f(self) -> 'A': ...", "def f(self) -> Self: ...", (ADDITION, "A.f", "Self")
    ),
    "result_was_another_class": (
        "class B: ...\nclass A:\n    def f(self) -> B: ...",
        "class B: ...\nclass A:\n    def f(self) -> Self: ...",
        (CALLERS, "A.f", "Self"),
    ),
    # One edit, one finding
    "alias_widened": (
        "X = int | str\ndef f(a: X): ...",
        "X = int | str | None\ndef f(a: X): ...",
        (ADDITION, "X", "(also lib.alias_widened.f)"),
    ),
    "alias_of_a_result_widened": (
        "X = int | str\ndef f() -> list[X]: ...",
        "X = int | str | None\ndef f() -> list[X]: ...",
        (CALLERS, "X", "(also lib.alias_of_a_result_widened.f)"),
    ),
    "alias_narrowed": ("X = int | str", "X = list[int] | str", (CALLERS, "X", "list")),
    "shared_default": (
        "X = 1\ndef f(a=X): ...\ndef g(a=1): ...\ndef h(a=X, b=0): ...",
        "X = 2\ndef f(a=X): ...\ndef g(a=2): ...\ndef h(b=0, a=X): ...",
        (CALLERS, "X", "(also lib.shared_default.f)"),
        (CALLERS, "g", "default"),
        (CALLERS, "h", "moved"),
    ),
}
