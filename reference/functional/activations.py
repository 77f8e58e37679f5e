"""Activations. None overflows on large inputs."""

import math

import numpy as np

from reference import arguments
from reference.autodiff.ops import compute
from reference.autodiff.tensors import FLOAT32, Array
from reference.autodiff.var import Var, lift
from reference.randomness import generator

# An array, which NumPy takes faster than a Python number.
_ZERO = np.zeros((), FLOAT32)
# Abramowitz and Stegun's formula 7.1.26 for erfc, highest power first. Its error, 1.5e-7, is
# at the level of float32's rounding. NumPy has no erf.
_ERFC_SCALE = 0.3275911
_ERFC_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
# Beyond this, GELU's gate is exactly 0 or 1 in float32, and powers of x could overflow.
_GELU_SATURATES = 20


def relu(input: Var) -> Var:
    """max(input, 0)"""
    (input,) = lift(input)
    out = np.maximum(input._value, _ZERO)
    return input._tape._record(out, (input, lambda g: g * (out > _ZERO)))


def tanh(input: Var) -> Var:
    """The hyperbolic tangent."""
    (input,) = lift(input)
    out = np.tanh(input._value)
    return input._tape._record(out, (input, lambda g: g * (1 - out * out)))


def logistic(x: Array) -> Array:
    """The sigmoid of an array, from exponentials that are at most 1."""
    small = np.exp(-np.abs(x))
    out: Array = np.where(x >= 0, 1, small) / (1 + small)
    return out


def sigmoid(input: Var) -> Var:
    """1 / (1 + exp(-input))"""
    (input,) = lift(input)
    out = logistic(input._value)
    return input._tape._record(out, (input, lambda g: g * out * (1 - out)))


def gelu(input: Var, approximate: str = "none") -> Var:
    """input times the normal distribution function of input, or its "tanh" approximation."""
    arguments.choice(approximate, "approximate", "none", "tanh")
    (input,) = lift(input)
    x = np.clip(input._value, -_GELU_SATURATES, _GELU_SATURATES)
    gate, slope = _normal_gate(x) if approximate == "none" else _tanh_gate(x)
    return input._tape._record(input._value * gate, (input, lambda g: g * (gate + x * slope)))


def _normal_gate(x: Array) -> tuple[Array, Array]:
    bell = np.exp(-0.5 * x * x)
    t = 1 / (1 + _ERFC_SCALE / math.sqrt(2) * np.abs(x))
    series = np.zeros_like(x)
    for term in _ERFC_TERMS:
        series = (series + term) * t
    tail = 0.5 * series * bell
    return np.where(x < 0, tail, 1 - tail), bell / math.sqrt(2 * math.pi)


def _tanh_gate(x: Array) -> tuple[Array, Array]:
    scale, cubic = math.sqrt(2 / math.pi), 0.044715
    squashed = np.tanh(scale * x * (1 + cubic * x * x))
    return 0.5 * (1 + squashed), 0.5 * (1 - squashed**2) * scale * (1 + 3 * cubic * x * x)


def softmax(input: Var, dim: int) -> Var:
    """Exponentials, scaled to sum to 1 along `dim`."""
    (input,) = lift(input)
    x = input._value
    powers = np.exp(x - compute(np.maximum.reduce, x, dim, keepdims=True))
    out = powers / powers.sum(dim, keepdims=True)
    return input._tape._record(
        out, (input, lambda g: out * (g - (g * out).sum(dim, keepdims=True)))
    )


def log_softmax(input: Var, dim: int) -> Var:
    """The logarithm of `softmax`, computed without it."""
    (input,) = lift(input)
    shifted = input._value - compute(np.maximum.reduce, input._value, dim, keepdims=True)
    out = shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))
    return input._tape._record(out, (input, lambda g: g - np.exp(out) * g.sum(dim, keepdims=True)))


def dropout(input: Var, p: float = 0.5, training: bool = True) -> Var:
    """In training, zero each element with probability `p` and scale the rest by 1 / (1 - p)."""
    p = arguments.number(p, "p", most=1)
    (input,) = lift(input)
    if not training or p == 0:
        return input
    kept = generator.random(input.shape, FLOAT32) >= p
    scale = kept * np.float32(1 / (1 - p) if p < 1 else 0)
    return input._tape._record(input._value * scale, (input, lambda g: g * scale))
