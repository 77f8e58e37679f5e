"""The few things that the confirmations need of each framework, in its own API.

Each module has these functions. Arrays go in and out as NumPy's, by their dotted paths.

    seed(number)                     makes the next `case.make()` repeatable
    options(case, model)             more arguments for `check_module`
    run(case, model, training, key)  the outputs, with the random state that the key stands for
    gradients(case, model, key)      of `weighted(outputs)`, in training
    parameters(model)                copies of what trains
    state(model)                     copies of what a checkpoint holds
    loaded(model, arrays)            the model with these in place of its own
    stepped(case, model, pieces)     the first output of each piece, run through one cache
"""

from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tools.sweep.case import Case


def leaves(value: Any, kind: Any) -> Iterator[Any]:
    if isinstance(value, kind):
        yield value
    elif is_dataclass(value):
        yield from leaves(vars(value), kind)
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(each, kind)


def converted(value: Any, convert: Any) -> Any:
    if isinstance(value, dict):
        return {key: converted(each, convert) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(converted(each, convert) for each in value)
    return convert(value) if isinstance(value, np.ndarray) else value


def called(case: Case, model: Any, convert: Any, kind: Any, **more: Any) -> list[Any]:
    """The arrays of this kind that the model gives for the converted example."""
    case = replace(case, example=converted(case.example, convert))
    return list(leaves(case.run(model if case.call else partial(model, **more)), kind))


def through_step(case: Case, model: Any, pieces: list[Any], convert: Any, kind: Any) -> Any:
    cache = None
    for piece in converted(pieces, convert):
        output, cache = case.options["step"](model, piece, cache)
        yield np.array(next(leaves(output, kind)))


def no_options(case: Case, model: Any) -> dict[str, Any]:
    return {}


def is_float(array: Any) -> bool:
    return "float" in str(array.dtype)


def weighted(outputs: list[Any], convert: Any = np.asarray) -> Any:
    """A loss that is the same for the same outputs."""
    draw = np.random.default_rng(0).standard_normal
    floats = filter(is_float, outputs)
    return sum((each * convert(draw(tuple(each.shape), np.float32))).sum() for each in floats)
