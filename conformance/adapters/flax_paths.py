"""Between the paths of Flax, which are tuples, and the suite's keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from flax import nnx

_INNER_DOT = "%2E"


def dotted(path: Sequence[str | int]) -> str:
    # A path is a tuple, so a dot inside a name is no separator and must not become one here.
    return ".".join(str(part).replace(".", _INNER_DOT) for part in path)


def pure_dict(state: Any) -> Any:
    return nnx.to_pure_dict(state) if hasattr(nnx, "to_pure_dict") else state.to_pure_dict()


def arrays(state: Any) -> list[tuple[str, Any]]:
    flat = nnx.traversals.flatten_mapping(pure_dict(state))
    return [(dotted(path), array) for path, array in flat.items()]


def nested(module: Any, state: Mapping[str, Any]) -> Any:
    """The inverse of `arrays`."""
    return nnx.traversals.unflatten_mapping({_path(module, k): v for k, v in state.items()})


def _path(module: Any, key: str) -> tuple[str | int, ...]:
    """A path spells an index into a list as an int."""
    path: list[str | int] = []
    for part in (part.replace(_INNER_DOT, ".") for part in key.split(".")):
        is_index = isinstance(module, Sequence) and part.isdecimal()
        path.append(int(part) if is_index else part)
        module = member(module, path[-1])
    return tuple(path)


def member(holder: Any, key: str | int) -> Any:
    """None if there is none."""
    if isinstance(holder, dict):
        return holder.get(key)
    if isinstance(key, int) and isinstance(holder, Sequence):
        return holder[key] if key < len(holder) else None
    return getattr(holder, str(key), None)
