"""Modules written by hand, and small helpers, for the tests in this folder."""

import numpy as np

import reference as nn


class Box(nn.Layer):
    """A Layer with whatever attributes a test gives it."""

    def __init__(self, **attributes):
        super().__init__()
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, tape, input):
        return input


class Scale(nn.Module):
    """A hand-written leaf: input * w. Its setter fails on the calls that `fail_on` numbers."""

    def __init__(self, w=(1, 2), fail_on=(), error=RuntimeError, in_place=False):
        self.w = np.asarray(w, np.float32)
        self.live = True
        self.calls = 0
        self.fail_on, self.error, self.in_place = fail_on, error, in_place

    def forward(self, tape, input):
        return input * (tape.var(self.w) if self.live else tape.var_no_grad(self.w))

    def named_parameters(self):
        return [("w", self.w)]

    def set_parameter(self, name, value):
        self._maybe_fail()
        if self.in_place:
            self.w[...] = value
        else:
            self.w = value

    def set_requires_grad(self, requires_grad):
        self._maybe_fail()
        self.live = requires_grad

    def requires_grad(self):
        return self.live

    def _maybe_fail(self):
        self.calls += 1
        if self.calls in self.fail_on:
            raise self.error("the setter broke")


class Parent(nn.Module):
    """A hand-written composite with one child, `inner`."""

    def __init__(self, inner):
        self.inner = inner
        self.live = True

    def forward(self, tape, input):
        return self.inner(input)

    def named_parameters(self):
        return [(f"inner.{name}", array) for name, array in self.inner.named_parameters()]

    def set_parameter(self, name, value):
        self.inner.set_parameter(name.removeprefix("inner."), value)

    def set_requires_grad(self, requires_grad):
        self.live = requires_grad
        self.inner.set_requires_grad(requires_grad)

    def requires_grad(self):
        return self.live

    def children(self):
        return [("inner", self.inner)]

    def children_mut(self):
        return [("inner", self.inner)]


def gradients(model, input=((1, 1),)):
    """Run one forward and backward of the sum of the output."""
    tape = nn.Tape()
    return tape.backward(model(tape.var(input)).sum())


def bits(model):
    """The state in a form that == compares exactly."""
    return {key: (a.dtype, a.shape, a.tobytes()) for key, a in model.state_dict().items()}


def tied_pair():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    return model
