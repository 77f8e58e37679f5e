"""A guard: a penalty that NumPy computes from parameters' arrays only shifts the loss."""

from typing import Any, TypeVar

import numpy as np

from reference.autodiff.tensors import FLOAT32

Result = TypeVar("Result")

WARNING = (
    "a term of this loss is a float32 number that NumPy computed, so it changes no gradient. For "
    "a penalty on parameters, compute it from tape.var(array) for each, or use weight_decay. "
    "If a constant is meant, add tape.var_no_grad(number)"
)


def follow(result: Result, *operands: object, added: bool = False) -> Result:
    """Mark a scalar that has such a term: its own, or an operand's that it passes on linearly."""
    var: Any = result
    if var._value.ndim or var._index is None:
        return result
    marked = var._tape._offset
    positions = [getattr(operand, "_index", None) for operand in operands]
    fresh = added and any(
        isinstance(operand, np.generic | np.ndarray) and operand.dtype == FLOAT32
        for operand in operands
    )
    if fresh or ((added or None in positions) and not marked.isdisjoint(positions)):
        marked.add(var._index)
    return result
