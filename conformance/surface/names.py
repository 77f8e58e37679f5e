"""What to call a class or a function, wherever it happens to be defined."""

import functools
import inspect
import re
import sys
from collections.abc import Container, Iterable
from urllib.parse import quote

from conformance.surface.model import PRIVATE
from conformance.surface.sources import Sources
from conformance.surface.syntax import Definition, Imported

_COLLECTIONS = ("ChainMap", "Counter", "OrderedDict")
_TYPING_SYNONYMS = {
    **{name: name.lower() for name in ("Dict", "FrozenSet", "List", "Set", "Tuple", "Type")},
    **{name: f"collections.{name}" for name in _COLLECTIONS},
    "AbstractSet": "Set",
    "AsyncContextManager": "contextlib.AbstractAsyncContextManager",
    "ContextManager": "contextlib.AbstractContextManager",
    "DefaultDict": "collections.defaultdict",
    "Deque": "collections.deque",
    "Match": "re.Match",
    "Pattern": "re.Pattern",
    "Text": "str",
}


class Names:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._homes: dict[int, tuple[str, object]] = {}

    def settle(
        self, candidates: Iterable[tuple[str, object]], borrowed: Container[str] = ()
    ) -> None:
        """Give each object one home among its public names; the others are aliases.

        That is the shortest. Of equally short names, those `borrowed` come last.
        """
        ranked = sorted(candidates, key=lambda c: (c[0].count("."), c[0] in borrowed, c[0]))
        for name, value in ranked:
            self._homes.setdefault(id(value), (name, value))

    def home(self, value: object) -> str | None:
        return self._homes[id(value)][0] if id(value) in self._homes else None

    def owns(self, value: object) -> bool:
        """Whether the package defines this class or function."""
        module = getattr(value, "__module__", None)
        if isinstance(module, str) and self.sources.owns(module):
            return True
        if module in sys.modules and module not in ("builtins", "abc", "types"):
            return False
        # Compiled and generated classes often name a module that has never heard of them.
        return is_class(value) and self.home(value) is not None

    def could_own(self, value: object) -> bool:
        """As `owns`, for something that the package is already known to export."""
        module = sys.modules.get(str(getattr(value, "__module__", None)))
        name = str(getattr(value, "__name__", ""))
        return self.owns(value) or all(
            value is not x for x in (getattr(module, name, 0), type(None))
        )

    def of(self, value: object) -> str:
        if value is type(None):
            return "None"
        return self.home(value) or (PRIVATE if self.owns(value) else _foreign_name(value))

    def lookup(self, found: Definition | Imported, attributes: Iterable[str] = ()) -> object:
        """The live object that a name of the package stands for, if its module was imported."""
        if isinstance(found, Imported):
            value: object = sys.modules.get(found.module)
            path = [found.name] if found.name else []
        else:
            value = sys.modules.get(found.block.module)
            path = [found.block.owner.name, found.name] if found.block.owner else [found.name]
        try:
            return functools.reduce(getattr, [*path, *attributes], value)
        except Exception:  # a lazy attribute may raise anything
            return None


def is_class(value: object) -> bool:
    """`isinstance` would wake a lazy proxy, and believe it."""
    return issubclass(type(value), type)


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def is_function(value: object) -> bool:
    if is_class(value) or not callable(value):
        return False
    if inspect.getattr_static(value, "__wrapped__", None) is None:
        return type(value).__name__ in _FUNCTION_TYPES
    try:
        getattr(value, "__name__", None)
    except Exception:  # a proxy that stands for nothing yet, such as Flask's `request`
        return False
    return True


_FUNCTION_TYPES = (
    *("function", "method", "partial", "builtin_function_or_method", "builtin_method"),
    *("classmethod_descriptor", "method_descriptor", "wrapper_descriptor", "instancemethod"),
    *("cython_function_or_method", "fused_cython_function", "nb_func", "nb_method"),
)


def spelled(dotted: str) -> str:
    """One spelling for `typing.List` and `list`, `typing_extensions.Self` and `typing.Self`."""
    module, _, name = dotted.rpartition(".")
    if module in ("typing", "typing_extensions"):
        return _TYPING_SYNONYMS.get(name, name)
    return name if module in ("builtins", "collections.abc") else dotted


def child_name(parent: str, name: str) -> str:
    """Keys of a TypedDict and members of an enum can be any text."""
    safe = name if name.isidentifier() else quote(name, safe="").replace(".", "%2E") or "%"
    return f"{parent}.{safe}"


def _foreign_name(value: object) -> str:
    """By the shortest path: `pathlib.Path` is `pathlib._local.Path` in Python 3.13 alone."""
    module = str(getattr(value, "__module__", None) or "builtins")
    name = str(getattr(value, "__qualname__", None) or getattr(value, "__name__", ""))
    parts = module.split(".")
    prefixes = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
    # `_io` serves `io`, and since Python 3.14 `_py_warnings` serves `warnings`.
    served = [module.lstrip("_"), re.sub("^_py_?", "", module)]
    for prefix in [*served, *prefixes] if module.startswith("_") else prefixes:
        if getattr(sys.modules.get(prefix), "__dict__", {}).get(name) is value:
            return spelled(f"{prefix}.{name}")
    dotted = f"{module}.{name}"
    return spelled(dotted) if all(map(str.isidentifier, dotted.split("."))) else "..."
