"""Special methods that make a module hard to tell from others, for `walk.identity`."""

from typing import Any

_MEMBERS: dict[str | None, dict[str, Any]] = {
    "equal": {"__eq__": lambda self, other: True, "__hash__": lambda self: 0},
    "unhashable": {"__eq__": lambda self, other: self is other, "__hash__": None},
    "falsy": {"__len__": lambda self: 0},
}


def with_trait(base: type, trait: str | None) -> Any:
    """`base`, or a subclass whose instances are all equal, or unhashable, or falsy."""
    members = _MEMBERS.get(trait)
    return base if members is None else type(base)(base.__name__, (base,), dict(members))
