"""Whose method is it? The one place that tells the library's methods from overrides.

A call on a Layer spreads over the Layers below it in one loop, so depth, sharing and cycles are
harmless. A descendant with its own version of the method gets the call, and answers for all
below it.
"""

from collections.abc import Callable, Iterable
from typing import Any, Final, TypeVar

from reference.modules.kinds import Ledgers, Listing, Node
from reference.modules.walking import walk

DEFAULT: Final = "Module's or Optimizer's default"
INLINE: Final = "Layer's, which a walk does itself"
PASSES_ON: Final = "a wrapper's, which calls the inner module's"
OVERRIDE: Final = "the user's"

Class = TypeVar("Class", bound=type)

# By function, so that a method that is patched onto one of our classes is an override too.
_ROLES: dict[object, str] = {}


def methods_are(role: str) -> Callable[[Class], Class]:
    """Declare the role of the methods that a class of the library defines."""

    def declare(cls: Class) -> Class:
        members = (getattr(cls, name) for name in vars(cls))
        _ROLES.update(dict.fromkeys(filter(callable, members), role))
        return cls

    return declare


def role_of(module: object, method: str) -> str:
    """Tell whose `method` a module has."""
    return _ROLES.get(getattr(type(module), method, None), OVERRIDE)


class Plain(dict[type, bool]):
    """For the length of one walk: whether a class has Layer's own version of some methods."""

    def __init__(self, *methods: str) -> None:
        self._methods = methods

    def __missing__(self, cls: type) -> bool:
        plain = self[cls] = all(_ROLES.get(getattr(cls, name)) is INLINE for name in self._methods)
        return plain


def unwrap(module: Any, method: str) -> Any:
    """Give the module that a call of `method` ends up at, behind any number of wrappers."""
    while role_of(module, method) is PASSES_ON:
        module = module._inner
    return module


def unwrap_all(listing: Iterable[tuple[str, Node]], method: str) -> Listing:
    """Apply `unwrap` to a listing."""
    return [
        entry if isinstance(entry[1], Ledgers) else (entry[0], unwrap(entry[1], method))
        for entry in listing
    ]


def spread(
    root: Ledgers, method: str, also_own: Callable[[Ledgers], object] | None = None
) -> tuple[list[tuple[str, Any]], set[int]]:
    """List the modules that Layer's `method` reaches from `root`, under their prefixes.

    The set has the ids of those that must be called: they override it, or `also_own` says so.
    The others are plain Layers.
    """
    plain, delegates = Plain(method), set()

    def below(module: Any) -> Listing:
        if module is not root and (not plain[type(module)] or (also_own and also_own(module))):
            delegates.add(id(module))
            return ()
        children = module._modules
        return unwrap_all(children.items(), method) if children else ()

    return walk(root, below), delegates
