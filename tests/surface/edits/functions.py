"""Edits to functions, and to the names of a module."""

from tests.surface.edits.parts import (
    ADDITION,
    CALLERS,
    CONTEXT,
    HIDDEN,
    IMPLEMENTERS,
    LAZY,
    RUN,
    UNWRAPPED,
    changed,
    members,
    renamed,
    signature,
)

CHANGES = {
    "function_removed": ("def f(): ...", "", (CALLERS, "f", "removed")),
    "function_added": ("", "def f(): ...", (ADDITION, "f", "new def()")),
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
    "protocol_made_async": members(
        "class A(Protocol)",
        RUN,
        f"async {RUN}",
        (CALLERS, "A.run", "async"),
        (IMPLEMENTERS, "A.run", "async"),
    ),
    "docstring_and_body": ("def f():\n    'Old.'", "def f():\n    'New.'\n    return 1"),
    "imports_for_own_use": ("import json\nfrom pathlib import Path", "from math import *"),
    "names_that_callers_never_write": signature("(a, /, *args)", "(b, /, *rest)"),
    "private_keyword": signature("(a, _cache=None, *, _depth=0)", "(a, *, _level=1)"),
    "private_parameter_renamed": signature("(_a, b)", "(_c, b)"),
    "private_parameter_in_the_way": signature("(_a=1, b=2)", "(b=2)", (CALLERS, "`b` moved")),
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
    "singledispatch_removed": (
        "@functools.singledispatch\ndef f(a): ...",
        "def f(a): ...",
        (CALLERS, "f", ".register"),
    ),
    "singledispatch_added": (
        "def f(a): ...",
        "@functools.singledispatch\ndef f(a): ...",
        (ADDITION, "f", ".register"),
    ),
    "singledispatchmethod_removed": members(
        "class A",
        "@functools.singledispatchmethod\ndef f(self, a): ...",
        "def f(self, a): ...",
        (CALLERS, "A.f", ".register"),
    ),
    "cache_removed": (
        "@functools.cache\ndef f(): ...",
        "def f(): ...",
        (CALLERS, "f", ".cache_clear"),
    ),
    "function_attribute_removed": ("def f(): ...\nf.x = 1", "def f(): ...", (CALLERS, "f", ".x")),
    "forwarded_to_a_private_base": renamed(
        HIDDEN + "class A(_B):\n    def __init__(self, **kw): super().__init__(**kw)", "A.__init__"
    ),
    "forwarded_by_the_name_of_the_base": renamed(
        HIDDEN + "class A(_B):\n    def __init__(self, x, **kw): _B.__init__(self, **kw)",
        "A.__init__",
    ),
    "forwarded_twice": renamed(
        HIDDEN + "class _C(_B):\n    def __init__(self, *a, **kw): super().__init__(*a, **kw)\n"
        "class A(_C):\n    def __init__(self, **kw): super().__init__(**kw)",
        "A.__init__",
    ),
    "forwarded_after_a_pop": renamed(
        HIDDEN + "def f(**kw):\n    kw.pop('x', 0)\n    return _B(**kw)", "f"
    ),
    "forwarded_to_a_function": renamed("def _g(a, {}=1): ...\ndef f(**kw): _g(0, **kw)", "f"),
    "forwarded_to_a_method": renamed(
        "class A:\n    def _g(self, {}=1): ...\n    def f(self, **kw): self._g(**kw)", "A.f"
    ),
    "forwarded_to_a_dataclass": renamed(
        "@dataclasses.dataclass\nclass _B:\n    {}: int = 1\ndef f(**kw): _B(**kw)", "f"
    ),
    "forwarded_positions_swapped": (
        *(f"def _g({p}): ...\ndef f(*args, **kw): _g(*args, **kw)" for p in ("a, b", "b, a")),
        (CALLERS, "f", "moved"),
    ),
    "renamed_where_the_caller_gives_it": tuple(
        f"def _g({name}, b=1): ...\ndef f(**kw): _g(0, **kw)" for name in "xy"
    ),
    "forwarding_spelt_out": (
        "def _g(a=1): ...\ndef f(**kw): _g(**kw)",
        "def _g(a=1): ...\ndef f(*, a=1): _g(a)",
    ),
    "default_set_before_forwarding": changed(
        "def _g(a=0): ...\ndef f(**kw):\n    kw.setdefault('a', {})\n    _g(**kw)", "f"
    ),
}
