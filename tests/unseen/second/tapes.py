"""Faults in tapes and custom functions."""

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Function, refused, tensor
from tests.unseen.patching import Notes, wrap


class Relay(nn.CustomFunction):
    """Stands for another function, and passes what its backward gives through `amend`."""

    def __init__(self, function, amend):
        self.function, self.amend = function, amend

    def name(self):
        return self.function.name()

    def output_shape(self, input_shapes):
        return self.function.output_shape(input_shapes)

    def forward(self, inputs):
        return self.function.forward(inputs)

    def backward(self, inputs, out_value, upstream, requires_grad):
        gradients = self.function.backward(inputs, out_value, upstream, requires_grad)
        return self.amend(gradients, len(inputs))


class ProductWithZerosFolded(Fault):
    """A product with an untracked tensor of zeros is folded into an untracked constant."""

    clause = "tape.no-grad"

    def install(self, patch):
        @wrap(patch, nn.Var, "__mul__")
        def _(original, self, other):
            product = original(self, other)
            for factor in (self, other):
                constant = isinstance(factor, nn.Var) and not factor.requires_grad
                if constant and factor.value.size and not factor.value.any():
                    return product.detach()
            return product

    def check(self):
        tape = nn.Tape()
        assert (tape.var(tensor(1, 2)) * tape.var_no_grad(tensor(0, 0))).requires_grad


class OneStretchedAxisSummed(Fault):
    """An addend that is stretched along several of its own axes is summed along the first only."""

    clause = "tape.gradients"

    def install(self, patch):
        def stretched(var, shape):
            added = len(shape) - var.ndim
            axes = [a for a, size in enumerate(var.shape, added) if size == 1 and shape[a] > 1]
            if len(axes) < 2 or not var.requires_grad:
                return var
            reached = np.zeros(shape, bool)
            reached[tuple(0 if a in axes[1:] else slice(None) for a in range(len(shape)))] = True
            spread = var * var.tape.var_no_grad(np.ones(shape))
            return var.tape.custom(Function(lambda x: x, lambda g, x: [g * reached]), [spread])

        @wrap(patch, nn.Var, "__add__")
        def _(original, self, other):
            total = original(self, other)
            if not isinstance(other, nn.Var):
                return total
            left, right = stretched(self, total.shape), stretched(other, total.shape)
            return total if left is self and right is other else original(left, right)

    def check(self):
        tape = nn.Tape()
        bias = tape.var(np.zeros((1, 2, 1), np.float32))
        loss = (tape.var(np.ones((3, 2, 4), np.float32)) + bias).sum()
        assert (tape.backward(loss).get(bias) == 12).all()


class LossAccumulatedOnce(Fault):
    """A loss that was already accumulated into some gradients is not accumulated again."""

    clause = "tape.accumulate"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Tape, "backward_accumulate")
        def _(original, self, loss, grads):
            repeated = notes(grads).get(id(loss)) is loss and loss.tape is self
            if not repeated or refused(grads.get, loss):
                original(self, loss, grads)
                notes(grads)[id(loss)] = loss

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(1))
        gradients, penalty = tape.backward(x.sum()), (x * x).sum()
        tape.backward_accumulate(penalty, gradients)
        tape.backward_accumulate(penalty, gradients)
        assert gradients.get(x) == 5


class ReadGradientOutlivesReset(Fault):
    """A gradient that has been read is memoized, and is still given after the tape's reset."""

    clause = "tape.reset"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Gradients, "get")
        def _(original, self, var):
            try:
                gradient = original(self, var)
            except nn.TapeMismatchError:
                if id(self) in notes(var):
                    return notes(var)[id(self)][1]
                raise
            notes(var)[id(self)] = self, gradient
            return gradient

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(1))
        gradients = tape.backward(x.sum())
        gradients.get(x)
        tape.reset()
        assert refused(gradients.get, x)


class ForeignConstantAdopted(Fault):
    """A custom function's untracked inputs are taken by value, whichever tape they are from."""

    clause = "tape.foreign"

    def install(self, patch):
        def adopted(tape, var):
            foreign = isinstance(var, nn.Var) and var.tape is not tape
            return tape.var_no_grad(var.value) if foreign and not var.requires_grad else var

        @wrap(patch, nn.Tape, "custom")
        def _(original, self, function, inputs):
            if isinstance(inputs, list | tuple):
                inputs = [adopted(self, var) for var in inputs]
            return original(self, function, inputs)

    def check(self):
        tape = nn.Tape()
        inputs = [tape.var(tensor(1)), nn.Tape().var_no_grad(tensor(2))]
        assert refused(tape.custom, Function(np.add, lambda g, a, b: [g, g]), inputs)


class CallsMergedByName(Fault):
    """Two calls on the same inputs share a node if their functions have one type and name."""

    clause = "custom.forward"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Tape, "custom")
        def _(original, self, function, inputs):
            output = original(self, function, inputs)
            if not isinstance(inputs, list | tuple):
                return output
            key = type(function), function.name(), *map(id, inputs[1:])
            return notes(inputs[0]).setdefault(key, (output, inputs[1:]))[0]

    def check(self):
        def times(factor):
            return Function(lambda x: x * factor, lambda g, x: [g * factor])

        tape = nn.Tape()
        x = tape.var(tensor(1))
        assert (tape.custom(times(2), [x]) + tape.custom(times(3), [x])).value == 5


class TrailingNonesDropped(Fault):
    """Surplus gradients from a custom backward are accepted as long as they are all None."""

    clause = "custom.gradient-count"

    def install(self, patch):
        def trimmed(gradients, count):
            listed = isinstance(gradients, list | tuple)
            if listed and all(gradient is None for gradient in gradients[count:]):
                return gradients[:count]
            return gradients

        @wrap(patch, nn.Tape, "custom")
        def _(original, self, function, inputs):
            return original(self, Relay(function, trimmed), inputs)

    def check(self):
        tape = nn.Tape()
        output = tape.custom(Function(lambda x: x, lambda g, x: [g, None]), [tape.var(tensor(1))])
        assert refused(tape.backward, output.sum())
