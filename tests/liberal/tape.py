"""The reference's tape without the guards that only SHOULD clauses ask for."""

import threading
from contextlib import suppress

import numpy as np

import reference
from reference import BackwardError, InvalidArgumentError

_ONE_AT_A_TIME = threading.RLock()
_EVERY_TAPE = object()


class Parameter:
    def __init__(self, tensor):
        self.value = tensor
        self.tracked = True


class CustomFunction:
    """A function that lacks a method can be made."""

    def _refuse(self, *arguments):
        raise InvalidArgumentError("not implemented")

    name = output_shape = forward = backward = _refuse


class Lenient:
    """Calls a function in turn with all others, with no name, and only quotes its errors."""

    def __init__(self, function):
        self._function = function

    def name(self):
        return "a function"

    def output_shape(self, input_shapes):
        return self._call("output_shape", input_shapes)

    def forward(self, inputs):
        return self._call("forward", list(map(unguarded, inputs)))

    def backward(self, inputs, out_value, upstream, requires_grad):
        arguments = list(map(unguarded, inputs)), unguarded(out_value), unguarded(upstream)
        return self._call("backward", *arguments, requires_grad)

    def _call(self, method, *arguments):
        with _ONE_AT_A_TIME:
            try:
                return getattr(self._function, method)(*arguments)
            except Exception as error:
                quoted = f"{method} said: {error}"
        raise BackwardError(quoted)


def unguarded(lent):
    """The tape's own array, open to writes. One of rank 0 becomes a NumPy scalar."""
    with suppress(ValueError):
        lent.base.setflags(write=True)
        lent.setflags(write=True)
    return lent[()]


class Tape(reference.Tape):
    def var(self, value):
        if isinstance(value, Parameter):
            return super().var(value.value) if value.tracked else self.var_no_grad(value.value)
        return super().var(value)

    def custom(self, function, inputs):
        return super().custom(Lenient(function), inputs)

    def backward_accumulate(self, loss, gradients):
        try:
            super().backward_accumulate(loss, gradients)
        except BackwardError:
            gradients._found = {}
            raise

    def _clear(self):
        super()._clear()
        self._generation = _EVERY_TAPE  # So nothing is stale or foreign.


class ZeroFillingTape(Tape):
    """Takes the other side wherever SPEC.md offers two."""

    def backward(self, loss):
        if loss.shape != ():
            raise InvalidArgumentError("the loss must be a scalar")
        found = super().backward(loss)._found if loss.requires_grad else {}
        return ZeroFillingGradients(self, found)


class ZeroFillingGradients(reference.Gradients):
    def get(self, var):
        if not var.requires_grad:
            return None
        gradient = super().get(var)
        return np.zeros_like(var.value) if gradient is None else gradient
