"""From an example input to the arguments of a forward."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any


def spread(
    forward: Callable[..., Any], leading: int, example: object
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tuple is several arguments and a mapping is keywords, if `forward` takes them so."""
    args: tuple[Any, ...] = example if isinstance(example, tuple) else ()
    kwargs = dict(example) if isinstance(example, Mapping) else {}
    if not isinstance(example, tuple | Mapping):
        return (example,), {}
    try:
        inspect.signature(forward).bind(*[None] * leading, *args, **kwargs)
    except TypeError:
        return (example,), {}
    except ValueError:
        pass  # A compiled forward has no signature.
    return args, kwargs


def converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Rebuild nested lists, tuples and dicts, with `convert` applied to all else."""
    if isinstance(value, dict):
        rebuilt = copy.copy(value)
        for key, item in value.items():
            rebuilt[key] = converted(item, convert)
        return rebuilt
    if type(value) in (list, tuple) or hasattr(type(value), "_make"):
        return getattr(value, "_make", type(value))([converted(item, convert) for item in value])
    return convert(value)
