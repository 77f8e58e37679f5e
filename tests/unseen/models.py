"""Small models and conveniences for the checks."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import reference as nn


def tensor(*values):
    return np.array(values, np.float32)


def error_of(call, *args, **kwargs):
    """Give the error that a call raises, or None."""
    try:
        call(*args, **kwargs)
    except Exception as error:
        return error
    return None


def refused(call, *args, **kwargs):
    return error_of(call, *args, **kwargs) is not None


def run(model, x):
    tape = nn.Tape()
    return model.forward(tape, tape.var_no_grad(x)).value


def gradients_of(model, x):
    tape = nn.Tape()
    return tape.backward(model.forward(tape, tape.var(x)).sum())


@contextmanager
def scratch_file():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "model.safetensors")


class Scale(nn.Module):
    """A hand-written layer whose setter keeps the tensor that it is given."""

    def __init__(self, *values):
        self.w = tensor(*values)
        self.live = True

    def forward(self, tape, input):
        return input * (tape.var(self.w) if self.live else tape.var_no_grad(self.w))

    def named_parameters(self):
        return [("w", self.w)]

    def set_parameter(self, name, value):
        if name != "w" or value.shape != self.w.shape:
            raise nn.InvalidArgumentError(f"cannot set {name}")
        self.store(value)

    def store(self, value):
        self.w = value

    def set_requires_grad(self, requires_grad):
        self.live = requires_grad

    def requires_grad(self):
        return self.live


class Unwritable(Scale):
    def store(self, value):
        raise RuntimeError("this layer cannot be written")


class Holder(nn.Module):
    """A hand-written composite that doesn't pass freezes on."""

    def __init__(self, **parts):
        self.parts = parts

    def forward(self, tape, input):
        for part in self.parts.values():
            input = part.forward(tape, input)
        return input

    def named_parameters(self):
        return [
            (f"{prefix}.{name}", value)
            for prefix, part in self.parts.items()
            for name, value in part.named_parameters()
        ]

    def set_parameter(self, name, value):
        prefix, _, rest = name.partition(".")
        self.parts[prefix].set_parameter(rest, value)

    def children(self):
        return list(self.parts.items())

    def children_mut(self):
        return self.children()


class Block(nn.Layer):
    """A Layer with the given attributes."""

    def __init__(self, **attributes):
        super().__init__()
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, tape, input):
        return input


class Function(nn.CustomFunction):
    """A custom function made of two callables, which declares its first input's shape."""

    def __init__(self, forward, backward):
        self._forward, self._backward = forward, backward

    def name(self):
        return "function"

    def output_shape(self, input_shapes):
        return input_shapes[0]

    def forward(self, inputs):
        return self._forward(*inputs)

    def backward(self, inputs, out_value, upstream, requires_grad):
        return self._backward(upstream, *inputs)
