"""Edits to annotations."""

from tests.surface.edits.parts import (
    ADDITION,
    CALLERS,
    FAMILY,
    GETTER,
    OVERLOADS,
    RUN,
    TYPES,
    VARIABLES,
    members,
    signature,
)

CHANGES = {
    "type_narrowed": signature("(a: int | None)", "(a: int)", (TYPES, "is now int")),
    "type_widened": signature("(a: Literal[1])", "(a: Literal[1, 2])", (ADDITION, "1, 2")),
    "type_generalised": signature("(a: list[int])", "(a: Sequence[float])", (ADDITION, "Sequence")),
    "type_specialised": signature("(a: Mapping[str, int])", "(a: dict[str, int])", (TYPES, "dict")),
    "items_changed": signature("(a: list[int])", "(a: Sequence[str])", (TYPES, "Sequence")),
    "result_is_a_subclass": (
        FAMILY.format("pass", "pass") + "\ndef f() -> A: ...",
        FAMILY.format("pass", "pass") + "\ndef f() -> B: ...",
        (ADDITION, "f", "result"),
    ),
    "spelling_of_bounds": (
        "T = TypeVar('T', bound=List[int])",
        "T = TypeVar('T', bound='list[int]')",
    ),
    "result_widened": signature("() -> int", "() -> Optional[int]", (TYPES, "int | None")),
    "result_narrowed": signature("() -> int | None", "() -> int", (ADDITION, "result")),
    "private_alias_changed": (
        "_T = int\ndef f(a: _T): ...",
        "_T = str\ndef f(a: _T): ...",
        (TYPES, "f", "now str"),
    ),
    "bound_changed": (
        "_T = TypeVar('_T')\ndef f(a: _T): ...",
        "_T = TypeVar('_T', bound=int)\ndef f(a: _T): ...",
        (TYPES, "f", "T1(int)"),
    ),
    "overload_removed": (
        OVERLOADS + "@overload\ndef f(x: bytes): ...\ndef f(x): ...",
        OVERLOADS + "def f(x): ...",
        (TYPES, "f", "(x: bytes)"),
    ),
    "setter_narrowed": members(
        "class A",
        f"{GETTER}\n@x.setter\ndef x(self, v: int | str): ...",
        f"{GETTER}\n@x.setter\ndef x(self, v: int): ...",
        (TYPES, "A.x", "setter"),
    ),
    "class_made_final": ("class A: ...", "@final\nclass A: ...", (TYPES, "A", "final")),
    "method_made_final": members("class A", RUN, f"@final\n{RUN}", (TYPES, "A.run", "final")),
    "property_made_final": members("class A", GETTER, f"@final\n{GETTER}", (TYPES, "A.x", "final")),
    "base_argument": (
        "class A(list[int]): ...",
        "class A(list[str]): ...",
        (TYPES, "A", "list[str]"),
    ),
    "private_result_swapped": (
        "class _R: ...\ndef f() -> _R: ...",
        "def f() -> os.PathLike: ...",
        (TYPES, "f", "os.PathLike"),
    ),
    "public_result_swapped": (
        "class A: ...\ndef f() -> A: ...",
        "class A: ...\nclass _R: ...\ndef f() -> _R: ...",
        (TYPES, "f", "_private"),
    ),
    "spelling_of_types": signature(
        "(a: Optional[List[int]]) -> 'Union[str, int]'", "(a: None | list[int]) -> int | str"
    ),
    "spelling_of_imports": (
        "import pathlib as p\ndef f(a: p.Path): ...",
        "if TYPE_CHECKING:\n    from pathlib import Path\ndef f(a: 'Path'): ...",
    ),
    "type_variable_renamed": (
        "_T = TypeVar('_T')\ndef f(a: _T): ...",
        "_U = TypeVar('_U')\ndef f(a: _U): ...",
    ),
    "items_widened": signature(
        "(a: tuple[int, str], b: Mapping[str, int], c: str, d: int)",
        "(a: tuple[int | str, ...], b: Mapping[str, float], c: Iterable[str], d: SupportsIndex)",
        (ADDITION, "`d`"),
    ),
    "list_items_widened": signature("(a: list[int])", "(a: list[float])", (TYPES, "float")),
    "tuple_lengthened": signature("(a: tuple[int])", "(a: tuple[int, int])", (TYPES, "int, int")),
    "tuple_fixed": signature("(a: tuple[int, ...])", "(a: tuple[Any, Any])", (TYPES, "Any")),
    "callback_may_give_more": signature(
        "(a: Callable[[int], str])", "(a: Callable[[int], str | None])", (ADDITION, "None")
    ),
    "callback_must_take_more": signature(
        "(a: Callable[[int], str])", "(a: Callable[[int | None], str])", (TYPES, "None")
    ),
    "result_is_self": members(
        "class A", "def f(self) -> 'A': ...", "def f(self) -> Self: ...", (ADDITION, "A.f", "Self")
    ),
    "result_was_another_class": (
        "class B: ...\nclass A:\n    def f(self) -> B: ...",
        "class B: ...\nclass A:\n    def f(self) -> Self: ...",
        (TYPES, "A.f", "Self"),
    ),
    "alias_widened": (
        "X = int | str\ndef f(a: X): ...",
        "X = int | str | None\ndef f(a: X): ...",
        (ADDITION, "X", "(also lib.alias_widened.f)"),
    ),
    "alias_of_a_result_widened": (
        "X = int | str\ndef f() -> list[X]: ...",
        "X = int | str | None\ndef f() -> list[X]: ...",
        (TYPES, "X", "(also lib.alias_of_a_result_widened.f)"),
    ),
    "alias_narrowed": ("X = int | str", "X = list[int] | str", (TYPES, "X", "list")),
    "class_made_generic": (
        f"{VARIABLES}class A:\n    def f(self, a: _T) -> _T: ...",
        f"{VARIABLES}class A(Generic[_U]):\n    def f(self, a: _T) -> _T: ...",
        (ADDITION, "A", "generic"),
    ),
    "variable_used_before_another": (
        f"{VARIABLES}def f(a, b: _T) -> _T: ...",
        f"{VARIABLES}def f(a: _U, b: _T) -> _T: ...",
        (ADDITION, "f", "`a` is now annotated"),
    ),
    "result_of_another_variable": (
        *(f"{VARIABLES}def f(a: _T, b: _U) -> {result}: ..." for result in ("_T", "_U")),
        (TYPES, "f", "the result was T1 and is now T2"),
    ),
    "class_variables_swapped": (
        *(
            f"{VARIABLES}class A(Generic[{order}]):\n    def f(self) -> _T: ..."
            for order in ("_T, _U", "_U, _T")
        ),
        (TYPES, "A.f", "T2"),
    ),
    "class_needs_another_argument": (
        *(f"{VARIABLES}class A(Generic[{given}]): ..." for given in ("_T", "_T, _U")),
        (CALLERS, "A", "[T1, T2]"),
    ),
    "callable_mended": signature("(a: callable)", "(a: Callable)", (ADDITION, "Callable")),
    "any_mended": signature("() -> 'dict[str, any]'", "() -> dict[str, int]", (ADDITION, "int")),
    "foreign_function_mended": (
        *(f"import numpy\ndef f(a: numpy.{name}): ..." for name in ("array", "ndarray")),
        (ADDITION, "f", "ndarray"),
    ),
    "annotation_removed": signature("(a: int)", "(a)", (TYPES, "no longer annotated")),
    "type_and_name_changed": signature("(a: int, b)", "(a: str, c)", (CALLERS, "`b`")),
    "validated_field_narrowed": members(
        "class A(msgspec.Struct)",
        "x: int | None",
        "x: int",
        (CALLERS, "A.x", "int"),
        (CALLERS, "A.__init__", "int"),
    ),
    "alias_no_longer_generic": (
        *(f"{VARIABLES}X = list[{item}]" for item in ("_T", "int")),
        (CALLERS, "X", "no type arguments"),
    ),
    "any_spelt_out": signature(
        "(a: dict) -> dict[Any, Any]", "(a: dict[Any, Any]) -> dict", (ADDITION, "Any")
    ),
}
