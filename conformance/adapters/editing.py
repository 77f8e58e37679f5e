"""Edits of a container, in the words that Python's own lists and dicts have for them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from conformance.adapters.errors import Unsupported

_METHODS = {
    "append": "append",
    "insert": "insert",
    "put": "__setitem__",
    "delete": "__delitem__",
    "discard": "__delitem__",
    "pop": "pop",
    "move_to_end": "__getitem__",  # Whoever stores an OrderedDict counts on getting one back.
}


def edit_in_place(members: Any, action: str, key: Any, item: Any) -> None:
    if not hasattr(members, _METHODS[action]):
        raise Unsupported(f"a {type(members).__name__} has no {_METHODS[action]}", moot=True)
    match action:
        case "append":
            members.append(item)
        case "insert":
            members.insert(key, item)
        case "put":
            members[key] = item
        case "delete" | "discard":
            if action == "delete" or key in members:
                del members[key]
        case "pop":
            members.pop(key)
        case "move_to_end":
            members.move_to_end(key)


def assign_at(
    root: Any, path: Sequence[Any], old: Any, new: Any, is_container: Callable[[Any], bool]
) -> None:
    """root.a[0].b = new"""

    def step(holder: Any, name: Any) -> Any:
        return holder[name] if is_container(holder) else getattr(holder, name)

    parent = reduce(step, path[:-1], root)
    if is_container(parent):
        edit_in_place(parent, "put", path[-1], new)
    elif old is None:
        raise Unsupported("an assignment may give any name a module", moot=True)
    else:
        setattr(parent, path[-1], new)
