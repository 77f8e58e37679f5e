"""From an example input to the arguments of a forward."""

import copy
import inspect
import sys
from collections import UserDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from conformance.model_checks.errors import users_code

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # An annotation may name what is imported for type checkers alone.
    _UNEVALUATED: dict[str, Any] = {"annotation_format": Format.STRING}
else:
    _UNEVALUATED: dict[str, Any] = {}


class Example(NamedTuple):
    value: Any
    call: Callable[[Any, Any], object] | None

    def feed(
        self, model: Any, forward: Callable[..., Any], signed: Callable[..., Any], **defaults: Any
    ) -> Any:
        """Give the example to `call`, or else to `forward`, which has the signature of `signed`.

        The forward gets those of the `defaults` that it names, and that the example leaves out.
        """
        args, kwargs = ((model, self.value), {}) if self.call else _spread(signed, self.value)
        if defaults and not self.call:
            left = parameter_names(signed)[len(args) :]
            kwargs = {name: each for name, each in defaults.items() if name in left} | kwargs
        with users_code("the forward"):
            return (self.call or forward)(*args, **kwargs)


def parameter_names(function: Callable[..., Any]) -> list[str]:
    """In their order. `*args` and `**kwargs` are given as "*" and "**"."""
    try:
        parameters = inspect.signature(function, **_UNEVALUATED).parameters.values()
    except (TypeError, ValueError):  # A compiled forward has no signature.
        return []
    stars: dict[Any, str] = {
        inspect.Parameter.VAR_POSITIONAL: "*",
        inspect.Parameter.VAR_KEYWORD: "**",
    }
    return [stars.get(each.kind, each.name) for each in parameters]


def by_name(value: object, names: list[str]) -> dict[str, Any]:
    """An example as keyword arguments, for a forward with these parameters."""
    if isinstance(value, Mapping):
        return dict(value)
    return dict(zip(names, value if isinstance(value, tuple) else [value], strict=False))


def _spread(forward: Callable[..., Any], value: object) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tuple is several arguments and a mapping is keywords, if `forward` takes them so."""
    if not isinstance(value, tuple | Mapping):
        return (value,), {}
    args, kwargs = (value, {}) if isinstance(value, tuple) else ((), dict(value))
    try:
        inspect.signature(forward, **_UNEVALUATED).bind(*args, **kwargs)
    except TypeError:
        return (value,), {}
    except ValueError:
        pass  # A compiled forward has no signature.
    return args, kwargs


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
