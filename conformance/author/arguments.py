"""From an example input to the arguments of a forward."""

import copy
import inspect
import sys
from collections import UserDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # An annotation may name what is imported for type checkers alone.
    _UNEVALUATED: dict[str, Any] = {"annotation_format": Format.STRING}
else:
    _UNEVALUATED: dict[str, Any] = {}


def spread(
    forward: Callable[..., Any], leading: int, example: object
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tuple is several arguments and a mapping is keywords, if `forward` takes them so."""
    args: tuple[Any, ...] = example if isinstance(example, tuple) else ()
    kwargs = dict(example) if isinstance(example, Mapping) else {}
    if not isinstance(example, tuple | Mapping):
        return (example,), {}
    try:
        inspect.signature(forward, **_UNEVALUATED).bind(*[None] * leading, *args, **kwargs)
    except TypeError:
        return (example,), {}
    except ValueError:
        pass  # A compiled forward has no signature.
    return args, kwargs


def switches(forward: Callable[..., Any], leading: int, example: object) -> list[str]:
    """The arguments that may choose other layers: an absent input, a flag, a name or an index."""
    args, kwargs = spread(forward, leading, example)
    with suppress(TypeError, ValueError):
        bound = inspect.signature(forward, **_UNEVALUATED).bind(*[...] * leading, *args, **kwargs)
        bound.apply_defaults()
        return [
            name for name, each in bound.arguments.items() if isinstance(each, int | str | None)
        ]
    return []


def converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Rebuild nested lists, tuples and dicts, with `convert` applied to all else."""
    if isinstance(value, dict | UserDict):
        rebuilt = copy.copy(value)
        for key, item in value.items():
            rebuilt[key] = converted(item, convert)
        return rebuilt
    if type(value) in (list, tuple) or hasattr(type(value), "_make"):
        return getattr(value, "_make", type(value))([converted(item, convert) for item in value])
    return convert(value)
