"""Linear maps, table look-ups and attention."""

import math

import numpy as np

from reference.autodiff.errors import ShapeError
from reference.autodiff.tensors import Array
from reference.autodiff.var import Operand, Var, lift


def linear(input: Var, weight: Operand, bias: Operand | None = None) -> Var:
    """input (..., in) @ weight (out, in).T + bias (out,)"""
    input, weight, *biases = lift(input, weight) if bias is None else lift(input, weight, bias)
    x, w = input._value, weight._value
    shape = x.shape
    if w.ndim != 2 or shape[-1:] != w.shape[1:]:
        raise ShapeError(
            f"linear: the input has shape {shape} and the weight {w.shape}; "
            "they must be (..., in_features) and (out_features, in_features)"
        )
    flat = (math.prod(shape[:-1]), len(w))
    rows = x.reshape(flat[0], shape[-1])
    out = rows @ w.T
    for each in biases:
        out += per_channel(each, len(w), "linear: the bias")
    return input._tape._record(
        out.reshape(*shape[:-1], len(w)),
        (input, lambda g: (g.reshape(flat) @ w).reshape(shape)),
        (weight, lambda g: g.reshape(flat).T @ rows),
        *[(each, lambda g: np.add.reduce(g.reshape(flat))) for each in biases],
    )


def per_channel(var: Var, channels: int, what: str) -> Array:
    """Give the array of a Var that must have one element per channel."""
    if var._value.shape != (channels,):
        raise ShapeError(f"{what} has shape {var.shape}, but must have ({channels},)")
    return var._value
