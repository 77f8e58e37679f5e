"""The few things that the confirmations need of each framework, in its own API.

Each module has these functions. Arrays go in and out as NumPy's, by their dotted paths.

    seed(number)                     makes the next `case.make()` repeatable
    options(case, model)             more arguments for `check_module`
    run(case, model, training, key)  the outputs, with the random state that the key stands for
    gradients(case, model)           of `weighted(outputs)` in training, with key 0
    parameters(model)                copies of what trains
    state(model)                     copies of what a checkpoint holds
    loaded(model, arrays)            the model with these in place of its own
    stepped(case, model, pieces)     the first output of each piece, run through one cache
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def leaves(value: Any, kind: Any) -> Iterator[Any]:
    if isinstance(value, kind):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(each, kind)


def is_float(array: Any) -> bool:
    return "float" in str(array.dtype)


def weighted(outputs: list[Any], convert: Any = np.asarray) -> Any:
    """A loss that is the same for the same outputs."""
    draw = np.random.default_rng(0).standard_normal
    floats = filter(is_float, outputs)
    return sum((each * convert(draw(tuple(each.shape), np.float32))).sum() for each in floats)
