"""Faults in the tape and in custom functions."""

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Function, refused, tensor
from tests.unseen.patching import Notes, wrap


class ProductWithZerosIsFolded(Fault):
    """Constant folding makes an untracked value of a product with a mask of zeros."""

    clause = "tape.no-grad"

    def install(self, patch):
        def is_zeros(operand):
            return (
                isinstance(operand, nn.Var)
                and not operand.requires_grad
                and operand.value.size > 0
                and not operand.value.any()
            )

        @wrap(patch, nn.Var, "__mul__")
        def _(original, left, right):
            product = original(left, right)
            return product.detach() if is_zeros(left) or is_zeros(right) else product

    def check(self):
        tape = nn.Tape()
        assert (tape.var(tensor(1, 2)) * tape.var_no_grad(tensor(0, 0))).requires_grad


class ConstantsAreInternedByIdentity(Fault):
    """A tape copies each constant array once, so a refilled batch buffer has its first contents."""

    clause = "tape.leaf-value"

    def install(self, patch):
        interned = Notes()

        @wrap(patch, nn.Tape, "var_no_grad")
        def _(original, tape, value):
            if type(value) is np.ndarray:
                _, value = interned(tape).setdefault(id(value), (value, value.copy()))
            return original(tape, value)

        @wrap(patch, nn.Tape, "reset")
        def _(original, tape):
            original(tape)
            interned(tape).clear()

    def check(self):
        tape, batch = nn.Tape(), tensor(1)
        tape.var_no_grad(batch)
        batch[0] = 2
        assert tape.var_no_grad(batch).value[0] == 2


class ZeroLossIsNotAccumulated(Fault):
    """`backward_accumulate` skips a loss of exactly zero, as if its gradients were zero too."""

    clause = "tape.accumulate"

    def install(self, patch):
        @wrap(patch, nn.Tape, "backward_accumulate")
        def _(original, tape, loss, grads):
            if isinstance(loss, nn.Var) and loss.shape == () and loss.value == 0:
                loss = loss * 0.0
            original(tape, loss, grads)

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(1, -1))
        gradients = tape.backward((x * x).sum())
        tape.backward_accumulate(x.sum(), gradients)
        assert gradients.get(x).tolist() == [3, -1]


class ForeignConstantIsAdopted(Fault):
    """`custom` checks the tape of tracked inputs only, since a constant has no node."""

    clause = "tape.foreign"

    def install(self, patch):
        def adopted(tape, var):
            foreign = isinstance(var, nn.Var) and not var.requires_grad and var.tape is not tape
            return tape.var_no_grad(var.value) if foreign else var

        @wrap(patch, nn.Tape, "custom")
        def _(original, tape, function, inputs):
            if isinstance(inputs, list | tuple):
                inputs = [adopted(tape, var) for var in inputs]
            return original(tape, function, inputs)

    def check(self):
        tape, add = nn.Tape(), Function(np.add, lambda g, a, b: [g, g])
        assert refused(tape.custom, add, [tape.var(tensor(1)), nn.Tape().var_no_grad(tensor(2))])


class GradientThatWasReadOutlivesAReset(Fault):
    """`get` looks in its cache of answers before it checks for a reset."""

    clause = "tape.reset"

    def install(self, patch):
        answers = Notes()

        @wrap(patch, nn.Gradients, "get")
        def _(original, gradients, var):
            try:
                gradient = original(gradients, var)
            except nn.TapeMismatchError:
                if id(var) not in answers(gradients):
                    raise
                return answers(gradients)[id(var)][1]
            answers(gradients)[id(var)] = (var, gradient)
            return gradient

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(1))
        gradients = tape.backward(x.sum())
        gradients.get(x)
        tape.reset()
        assert refused(gradients.get, x)


class _Relay(nn.CustomFunction):
    """Stands between the tape and a user's function, for one application."""

    def __init__(self, function):
        self.function = function

    def name(self):
        return self.function.name()

    def output_shape(self, input_shapes):
        return self.function.output_shape(input_shapes)

    def forward(self, inputs):
        return self.function.forward(inputs)

    def backward(self, inputs, out_value, upstream, requires_grad):
        return self.function.backward(inputs, out_value, upstream, requires_grad)


class NoneIsCheckedForEachVar(Fault):
    """A missing gradient is looked for by Var, so None passes for an input that is given twice."""

    clause = "custom.none-refused"

    def install(self, patch):
        class Lenient(_Relay):
            def __init__(self, function, ids):
                super().__init__(function)
                self.ids = ids

            def backward(self, inputs, *rest):
                found = super().backward(inputs, *rest)
                if not isinstance(found, list | tuple) or len(found) != len(inputs):
                    return found
                served = {key for key, g in zip(self.ids, found, strict=True) if g is not None}
                return [
                    np.zeros_like(value) if g is None and key in served else g
                    for key, g, value in zip(self.ids, found, inputs, strict=True)
                ]

        @wrap(patch, nn.Tape, "custom")
        def _(original, tape, function, inputs):
            if isinstance(inputs, list | tuple):
                function = Lenient(function, [id(var) for var in inputs])
            return original(tape, function, inputs)

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(3))
        square = tape.custom(Function(np.multiply, lambda g, a, b: [g * b, None]), [x, x])
        assert refused(tape.backward, square.sum())


class OutputShapeIsVerifiedOnce(Fault):
    """A function that kept its declaration once is trusted from then on, as after tracing."""

    clause = "custom.output-shape"

    def install(self, patch):
        notes = Notes()

        class Trusted(_Relay):
            def __init__(self, function, output):
                super().__init__(function)
                self.output = output

            def output_shape(self, input_shapes):
                return np.shape(self.output)

            def forward(self, inputs):
                return self.output

        class Recorded(_Relay):
            output = None

            def forward(self, inputs):
                self.output = super().forward(inputs)
                return self.output

        @wrap(patch, nn.Tape, "custom")
        def _(original, tape, function, inputs):
            recorded = Recorded(function)
            try:
                result = original(tape, recorded, inputs)
            except nn.ShapeError:
                if recorded.output is None or not notes(function):
                    raise
                return original(tape, Trusted(function, recorded.output), inputs)
            notes(function)["verified"] = True
            return result

    def check(self):
        tape, squeeze = nn.Tape(), Function(np.squeeze, lambda g, x: [g])
        tape.custom(squeeze, [tape.var(tensor([1, 2], [3, 4]))])
        assert refused(tape.custom, squeeze, [tape.var(tensor([1, 2]))])


class BackwardIsSkippedForZeroUpstream(Fault):
    """An upstream gradient of zeros skips `backward`, which may add a term, such as a penalty."""

    clause = "custom.forward"

    def install(self, patch):
        class Pruned(_Relay):
            def backward(self, inputs, out_value, upstream, requires_grad):
                if upstream.size and not upstream.any():
                    return [np.zeros_like(value) for value in inputs]
                return super().backward(inputs, out_value, upstream, requires_grad)

        @wrap(patch, nn.Tape, "custom")
        def _(original, tape, function, inputs):
            return original(tape, Pruned(function), inputs)

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor(3))
        penalized = tape.custom(Function(np.copy, lambda g, x: [g + x]), [x])
        loss = (penalized * tape.var(tensor(0))).sum()
        assert tape.backward(loss).get(x)[0] == 3
