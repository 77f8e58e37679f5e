"""Linear maps, table look-ups and attention."""

import math

import numpy as np
from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError, ShapeError
from reference.autodiff.parameter import Parameter
from reference.autodiff.tape import Rule
from reference.autodiff.tensors import Array, real_array
from reference.autodiff.var import Operand, Var, lift
from reference.functional.activations import dropout, softmax
from reference.functional.joining import where


def linear(input: Var, weight: Operand, bias: Operand | None = None) -> Var:
    """input (..., in) @ weight (out, in).T + bias (out,)"""
    input, weight, *biases = lift(input, weight) if bias is None else lift(input, weight, bias)
    x, w = input._value, weight._value
    if w.ndim != 2 or x.shape[-1:] != w.shape[1:]:
        raise ShapeError(
            f"linear: the input has shape {x.shape} and the weight {w.shape}; "
            "they must be (..., in_features) and (out_features, in_features)"
        )
    if x.ndim != 2:
        rows = input.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        return linear(rows, weight, *biases).reshape(*x.shape[:-1], len(w))
    out = x.dot(w.T)
    edges: list[tuple[Var, Rule]] = [(input, lambda g: g.dot(w)), (weight, lambda g: g.T.dot(x))]
    for each in biases:
        out += per_channel(each, len(w), "linear: the bias")
        edges.append((each, np.add.reduce))
    return input._tape._record(out, *edges)


def per_channel(var: Var, channels: int, what: str) -> Array:
    """Give the array of a Var that must have one element per channel."""
    if var._value.shape != (channels,):
        raise ShapeError(f"{what} has shape {var.shape}, but must have ({channels},)")
    return var._value


def indices(input: Var | ArrayLike, what: str) -> Array:
    """Give a private int64 copy of indices, which may have come as a Var's whole numbers."""
    if type(input) is np.ndarray and input.dtype.kind == "i":
        return input.astype(np.int64)
    array = real_array(input.value if isinstance(input, Var) else input, what)
    if array.dtype.kind == "f":
        exact = 2.0 ** (np.finfo(array.dtype).nmant + 1)
        if not np.all((np.abs(array) < exact) & (array == np.trunc(array))):
            raise InvalidArgumentError(
                f"{what} must be whole numbers, and below {exact:,.0f} in {array.dtype}; "
                "pass larger ones as an integer array, not as a Var"
            )
    return array.astype(np.int64)


def check_range(picks: Array, count: int, what: str) -> None:
    """Refuse an index outside 0 to count - 1. NumPy would count a negative one from the end."""
    # Seen as unsigned, a negative index is huge.
    outside = picks.view(np.uint64) >= count
    if np.count_nonzero(outside):
        raise InvalidArgumentError(f"{what} must be from 0 to {count - 1}, not {picks[outside][0]}")


def embedding(input: Var | ArrayLike, weight: Operand, padding_idx: int | None = None) -> Var:
    """Give rows of weight (num, dim) by index: (...) to (..., dim).

    The row `padding_idx` gets no gradient.
    """
    (weight,) = lift(weight) if isinstance(weight, Var) else lift(input, weight)[1:]
    shape = weight.shape
    if len(shape) != 2:
        raise ShapeError(f"embedding: the weight has shape {shape}; it must be (num, dim)")
    picks = indices(input, "embedding: the indices")
    check_range(picks, shape[0], "embedding: an index")

    def rule(g: Array) -> Array:
        gradient = np.zeros(shape, g.dtype)
        np.add.at(gradient, picks, g)
        if padding_idx is not None:
            gradient[padding_idx] = 0
        return gradient

    return weight._tape._record(weight._value.take(picks, 0), (weight, rule))


def scaled_dot_product_attention(
    query: Var,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Var:
    """query (..., L, E), key (..., S, E) and value (..., S, V) to (..., L, V).

    A boolean `attn_mask` is true where a query may attend; any other is added to the scores.
    A query that may attend to nothing gives zeros.
    """
    query, key, value = lift(query, key, value)
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise ShapeError("attention: query, key and value each need a position and a feature axis")
    if is_causal and attn_mask is not None:
        raise InvalidArgumentError("attention: pass attn_mask or is_causal, not both")
    factor = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    scores = (query * factor) @ key.swapaxes(-1, -2)
    if is_causal:
        attn_mask = np.tri(*scores.shape[-2:], dtype=bool)
    if attn_mask is not None:
        scores = _masked(scores, attn_mask)
    alive = (scores.value != -np.inf).any(-1, keepdims=True)
    weights = softmax(scores, -1) if alive.all() else softmax(where(alive, scores, 0), -1) * alive
    return dropout(weights, dropout_p) @ value


def _masked(scores: Var, mask: Operand) -> Var:
    if isinstance(mask, Var | Parameter):
        if not mask.requires_grad and mask.value.any() and np.isin(mask.value, (0, 1)).all():
            raise InvalidArgumentError(
                "attention: a Var mask is added to the scores, but this one holds only 0 and 1; "
                "pass `mask != 0` to keep and drop positions"
            )
        return scores + mask
    array = real_array(mask, "attention: the mask")
    if array.dtype.kind in "iu":
        raise InvalidArgumentError("attention: pass an integer mask as `mask != 0`")
    return where(array, scores, -np.inf) if array.dtype == bool else scores + array
