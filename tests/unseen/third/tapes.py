"""Faults in tapes and custom functions."""

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Function, refused, tensor
from tests.unseen.patching import Notes, wrap


class Proxy(nn.CustomFunction):
    """Stands for a function at one application. A subclass changes what the tape does with it."""

    def __init__(self, function, variables):
        self.function = function
        self.ids = [id(var) for var in variables]

    def name(self):
        return self.function.name()

    def output_shape(self, input_shapes):
        return self.function.output_shape(input_shapes)

    def forward(self, inputs):
        return self.function.forward(inputs)

    def backward(self, inputs, out_value, upstream, requires_grad):
        return self.function.backward(inputs, out_value, upstream, requires_grad)


def apply_through(patch, proxy):
    """Make `tape.custom` put `proxy(function, inputs)` in the place of each function."""

    @wrap(patch, nn.Tape, "custom")
    def _(original, tape, function, inputs):
        listed = isinstance(inputs, list | tuple)
        return original(tape, proxy(function, inputs) if listed else function, inputs)


class TimesOneIsElided(Fault):
    """Multiplying by a scalar whose value is 1 records nothing, even if that scalar is tracked."""

    clause = "tape.gradients"

    def install(self, patch):
        @wrap(patch, nn.Var, "__mul__")
        def _(original, var, other):
            product = original(var, other)
            neutral = isinstance(other, nn.Var) and other.shape == () and other.value == 1
            return var if neutral and var.requires_grad else product

    def check(self):
        tape = nn.Tape()
        gain = tape.var(np.float32(1))
        assert tape.backward((tape.var(tensor(2, 3)) * gain).sum()).get(gain) == 5


class ReadOnlyConstantsAreBorrowed(Fault):
    """An untracked leaf doesn't copy a read-only array, though what it views may change."""

    clause = "tape.leaf-value"

    def install(self, patch):
        @wrap(patch, nn.Tape, "var_no_grad")
        def _(original, tape, value):
            leaf = original(tape, value)
            plain = type(value) is np.ndarray and value.dtype == np.float32
            return nn.Var(tape, value, None) if plain and not value.flags.writeable else leaf

    def check(self):
        tape, row = nn.Tape(), tensor(1, 2)
        batch = tape.var_no_grad(np.broadcast_to(row, (3, 2)))
        row[0] = 9
        assert batch.value[0, 0] == 1


class LossAccumulatesOnce(Fault):
    """Gradients remember the losses that were accumulated into them, and skip a repeat."""

    clause = "tape.accumulate"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Tape, "backward_accumulate")
        def _(original, tape, loss, grads):
            if id(loss) in notes(grads) and loss.tape is tape and not refused(grads.get, loss):
                return
            original(tape, loss, grads)
            notes(grads)[id(loss)] = loss

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(1))
        gradients, penalty = tape.backward(x.sum()), (x * x).sum()
        tape.backward_accumulate(penalty, gradients)
        tape.backward_accumulate(penalty, gradients)
        assert gradients.get(x)[0] == 5


class ReadGradientsOutliveReset(Fault):
    """A gradient that was read once is served from a cache, which a reset doesn't clear."""

    clause = "tape.reset"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Gradients, "get")
        def _(original, gradients, var):
            cache = notes(gradients)
            try:
                cache[id(var)] = var, original(gradients, var)
            except nn.TapeMismatchError:
                if id(var) not in cache:
                    raise
            return cache[id(var)][1]

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(1))
        gradients = tape.backward(x.sum())
        gradients.get(x)
        tape.reset()
        assert refused(gradients.get, x)


class OutputShapeIsCheckedOnce(Fault):
    """A function whose output once had the declared shape is trusted from then on."""

    clause = "custom.output-shape"

    def install(self, patch):
        notes = Notes()

        class Trusted(Proxy):
            def __init__(self, function, variables):
                super().__init__(function, variables)
                self.values = [var.value[...] for var in variables if isinstance(var, nn.Var)]

            def output_shape(self, input_shapes):
                declared = tuple(super().output_shape(input_shapes))
                self.output = self.function.forward(self.values)
                if not isinstance(self.output, np.ndarray | np.generic):
                    return declared
                if self.output.shape == declared:
                    notes(self.function)["trusted"] = True
                return self.output.shape if notes(self.function) else declared

            def forward(self, inputs):
                return self.output

        apply_through(patch, Trusted)

    def check(self):
        tape, squeezing = nn.Tape(), Function(np.squeeze, lambda g, x: [g.reshape(x.shape)])
        tape.custom(squeezing, [tape.var(np.ones((2, 3)))])
        assert refused(tape.custom, squeezing, [tape.var(np.ones((1, 3)))])


class RepeatedInputIsFlaggedOnce(Fault):
    """An input that is given twice is flagged as tracked at its first position only."""

    clause = "custom.mask"

    def install(self, patch):
        class Deduplicated(Proxy):
            def backward(self, inputs, out_value, upstream, requires_grad):
                repeats = [at for at, key in enumerate(self.ids) if key in self.ids[:at]]
                mask = [flag and at not in repeats for at, flag in enumerate(requires_grad)]
                gradients = super().backward(inputs, out_value, upstream, mask)
                if not isinstance(gradients, list) or len(gradients) != len(inputs):
                    return gradients
                return [
                    np.zeros_like(inputs[at]) if each is None and at in repeats else each
                    for at, each in enumerate(gradients)
                ]

        apply_through(patch, Deduplicated)

    def check(self):
        class Product(Function):
            def backward(self, inputs, out_value, upstream, requires_grad):
                pairs = zip(inputs[::-1], requires_grad, strict=True)
                return [upstream * other if needed else None for other, needed in pairs]

        tape = nn.Tape()
        x = tape.var(tensor(3))
        assert tape.backward(tape.custom(Product(np.multiply, None), [x, x]).sum()).get(x)[0] == 6


class TrailingConstantsNeedNoEntry(Fault):
    """A list of gradients may stop short, if the inputs that it leaves out are untracked."""

    clause = "custom.gradient-count"

    def install(self, patch):
        class Padded(Proxy):
            def backward(self, inputs, out_value, upstream, requires_grad):
                gradients = super().backward(inputs, out_value, upstream, requires_grad)
                if isinstance(gradients, list) and not any(requires_grad[len(gradients) :]):
                    return gradients + [None] * (len(inputs) - len(gradients))
                return gradients

        apply_through(patch, Padded)

    def check(self):
        tape, masking = nn.Tape(), Function(np.multiply, lambda g, x, mask: [g * mask])
        output = tape.custom(masking, [tape.var(tensor(2)), tape.var_no_grad(tensor(1))])
        assert refused(tape.backward, output.sum())


class UnimplementedBackwardGivesZeros(Fault):
    """NotImplementedError from `backward` is taken to mean that the function has no gradient."""

    clause = "custom.errors"

    def install(self, patch):
        class Forgiving(Proxy):
            def backward(self, inputs, out_value, upstream, requires_grad):
                try:
                    return super().backward(inputs, out_value, upstream, requires_grad)
                except NotImplementedError:
                    return [np.zeros_like(value) for value in inputs]

        apply_through(patch, Forgiving)

    def check(self):
        def unwritten(upstream, x):
            raise NotImplementedError("for inference only")

        tape = nn.Tape()
        output = tape.custom(Function(np.exp, unwritten), [tape.var(tensor(1))])
        assert refused(tape.backward, output.sum())
