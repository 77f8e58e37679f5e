"""The likely cause of a mismatch. Each is named only if it reproduces the other side's numbers."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, permutations

import numpy as np

from conformance.model_checks.ports.distance import Distances, error
from conformance.model_checks.ports.layers import Comparison, Mismatch
from conformance.model_checks.ports.record import Change, Side, is_within
from conformance.protocol.tensor import Array

_erf = np.vectorize(math.erf, otypes=[float])
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "no activation": lambda x: x,
    "ReLU": lambda x: np.maximum(x, 0),
    "ReLU6": lambda x: np.clip(x, 0, 6),
    "exact GELU": lambda x: x / 2 * (1 + _erf(x / math.sqrt(2))),
    "the tanh form of GELU": lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3))),
    "quick GELU": lambda x: x / (1 + np.exp(-1.702 * x)),
    "SiLU": lambda x: x / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "ELU": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    **{
        f"leaky ReLU with a slope of {slope}": lambda x, slope=slope: np.maximum(x, slope * x)
        for slope in (0.01, 0.1, 0.2, 0.3)
    },
}
_LARGEST = 1 << 21


def cause_of(sides: tuple[Side, Side], comparison: Comparison, found: Mismatch) -> str:
    """A repair that names the cause, or "" if the numbers show none."""
    call, partner = comparison.calls[found.at], comparison.partners[found.at]
    if found.is_reordered:
        return "check the order of the axes that it flattens, splits or joins"
    if partner and None not in (call.epsilon, partner.epsilon) and call.epsilon != partner.epsilon:
        return (
            f"the port has an epsilon of {partner.epsilon:g}, and the original of {call.epsilon:g}"
        )
    return (
        _activation(comparison, found)
        or _weights(sides, comparison, found)
        or _epsilon(comparison, found)
    )


def _epsilon(comparison: Comparison, found: Mismatch) -> str:
    """Only an epsilon matters on a small input, and not on a large one."""
    call, partner = comparison.calls[found.at], comparison.partners[found.at]
    if not partner or len(call.probes) < 2 or len(partner.probes) < 2:
        return ""
    small, large = (error(call.probes[x], partner.probes[x]) for x in ("small", "large"))
    return "it looks like another epsilon" * (large < 1e-4 and small > 1000 * large)


def _activation(comparison: Comparison, found: Mismatch) -> str:
    """An activation of the original's, in or just after the layer, that the port has otherwise."""
    layer, tolerance = comparison.calls[found.at].layer, comparison.tolerances[found.at]
    before = comparison.calls[: found.at + 1]
    inside = [x for x in before if is_within(x.layer, layer)] + comparison.calls[found.at + 1 :][:1]
    arrays = list({id(x): x for call in inside for x in (*call.inputs, *call.outputs)}.values())
    for x, y in pairwise(arrays):
        if x.shape != y.shape or x.size > _LARGEST or comparison.pairing.nearest(y) <= tolerance:
            continue
        few = x.reshape(-1)[:: x.size // 2000 + 1], y.reshape(-1)[:: x.size // 2000 + 1]
        mine = [name for name, f in _ACTIVATIONS.items() if error(few[1], f(few[0])) <= tolerance]
        for name, function in _ACTIVATIONS.items() if mine else ():
            # The port may show the input of its activation too, so that alone proves nothing.
            is_new = name not in mine and name != "no activation"
            if is_new and comparison.pairing.nearest(function(x)) <= tolerance:
                return f"the port seems to use {name}, and the original {mine[0]}"
    return ""


def _weights(sides: tuple[Side, Side], comparison: Comparison, found: Mismatch) -> str:
    """Try mistakes on the weights of a side that can be run, until it gives what the other does."""
    calls = comparison.calls[found.at], comparison.partners[found.at]
    at = int(sides[0].is_file)
    side, trial, call, other = (
        sides[at],
        (comparison.mine, comparison.theirs)[at],
        calls[at],
        calls[1 - at],
    )
    if not call or not other or side.is_file:
        return ""
    own = {key: x.shape for key, x in side.weights.items() if key.rpartition(".")[0] == call.layer}
    last = (comparison.theirs, comparison.mine)[at].calls[-1]
    place = trial.places()[trial.calls.index(call)]
    for cause, change in _mistakes(own):
        if not (changed := side.rerun(trial, change)):
            continue
        again = dict(zip(changed.places(), changed.calls, strict=True)).get(place, call)
        # The other side's layer may include more, but then the models' outputs tell.
        for mine, theirs, index in ((again, other, found.at), (changed.calls[-1], last, -1)):
            errors = [Distances().between(mine.outputs[0], each) for each in theirs.outputs]
            if min(errors) <= comparison.tolerances[index] < comparison.errors[index]:
                return cause
    return ""


def _mistakes(shapes: dict[str, tuple[int, ...]]) -> Iterator[tuple[str, Change]]:
    def of(keys: list[str], change: Callable[[Array], Array]) -> Change:
        return lambda key, array: change(array).reshape(array.shape).copy() if key in keys else None

    for key, shape in shapes.items():
        if len(shape) == 2 and min(shape) > 1:
            yield f"`{key}` seems to be transposed", of([key], np.transpose)
            if shape[0] != shape[1]:
                yield (
                    f"`{key}` seems to be reshaped, not transposed",
                    of([key], lambda x: x.reshape(x.shape[::-1]).T),
                )
        for axes in ((2, 3), (0, 1), (1, 2)) if len(shape) == 4 else ():
            if shape[axes[0]] == shape[axes[1]] > 1:
                yield (
                    f"`{key}` seems to have two axes swapped",
                    of([key], partial(np.swapaxes, axis1=axes[0], axis2=axes[1])),
                )
                yield f"`{key}` seems to be flipped", of([key], partial(np.flip, axis=axes))
    # A recurrent layer has a matrix of one block for each gate.
    recurrent = [
        (max(x), max(x) // min(x))
        for x in shapes.values()
        if len(x) == 2 and max(x) in (3 * min(x), 4 * min(x))
    ]
    for size, count in recurrent[-1:]:
        keys = [key for key, shape in shapes.items() if size in shape]
        for order in list(permutations(range(count)))[1:]:
            yield "its gates seem to be in another order", of(keys, partial(_in_order, size, order))


def _in_order(size: int, order: tuple[int, ...], array: Array) -> Array:
    blocks = np.split(array, len(order), axis := array.shape.index(size))
    return np.concatenate([blocks[each] for each in order], axis)
