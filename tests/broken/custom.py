from contextlib import suppress

import numpy as np

from reference import BackwardError, Tape
from reference.autodiff.ops import unbroadcast
from tests.broken.plain import Relay
from tests.broken.registry import breaks, replace


@breaks("custom.forward", "Tape.custom")
def repeated_input_gets_one_gradient(original, self, function, inputs):
    first = {id(var): position for position, var in reversed(list(enumerate(inputs)))}
    once = [var if first[id(var)] == i else self.var(var.value) for i, var in enumerate(inputs)]
    return original(self, function, once)


@breaks("custom.forward")
class GradientsOfOneShapeComeBackwards(Relay):
    def accept(self, gradients, inputs, mask):
        return gradients[::-1] if len({each.shape for each in inputs}) == 1 else gradients


@breaks("custom.forward")
class GradientIsScaledByTheUpstreamAgain(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        gradients = super().backward(inputs, out_value, upstream, requires_grad)
        return [each * upstream if upstream.ndim == 0 else each for each in gradients]


@breaks("custom.output-shape")
class OutputOfTheSameSizeIsReshaped(Relay):
    def forward(self, inputs):
        output = super().forward(inputs)
        declared = self.output_shape([each.shape for each in inputs])
        return output.reshape(declared) if output.size == np.prod(declared) else output


@breaks("custom.output-shape")
class OutputIsBroadcast(Relay):
    def forward(self, inputs):
        declared = self.output_shape([each.shape for each in inputs])
        return np.broadcast_to(super().forward(inputs), declared)


@breaks("custom.output-shape")
class ShapesComeBackwards(Relay):
    def output_shape(self, input_shapes):
        return super().output_shape(input_shapes[::-1])


@breaks("custom.host-values")
class UpstreamIsFloat64(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(inputs, out_value, upstream.astype(np.float64), requires_grad)


@breaks("custom.host-values")
class OutputIsAValueOfATape(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(inputs, Tape().var(out_value), upstream, requires_grad)


@breaks("custom.host-values")
class ScalarInputIsAPythonFloat(Relay):
    def forward(self, inputs):
        return super().forward([each if each.ndim else float(each) for each in inputs])


@breaks("custom.backward-arguments")
class OutputAndUpstreamAreSwapped(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(inputs, upstream, out_value, requires_grad)


@breaks("custom.backward-arguments")
class UntrackedInputsAreNotKept(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        pairs = zip(inputs, requires_grad, strict=True)
        kept = [each if needed else np.zeros_like(each) for each, needed in pairs]
        return super().backward(kept, out_value, upstream, requires_grad)


@breaks("custom.backward-arguments", "Tape.backward")
def each_use_of_a_value_is_swept_alone(original, self, loss):
    gradients = original(self, self.var(0))
    pending = [(loss._index, np.ones(loss.shape, np.float32))]
    for index, upstream in pending:
        gradients._add({index: upstream})
        pending += [(parent, rule(upstream)) for parent, rule in self._nodes[index]]
    return gradients


@breaks("custom.mask")
class MaskIsAllTrue(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(inputs, out_value, upstream, [True] * len(inputs))


@breaks("custom.mask")
class MaskComesBackwards(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(inputs, out_value, upstream, requires_grad[::-1])


@breaks("custom.mask", "Tape.custom")
def only_leaves_count_as_tracked(original, self, function, inputs):
    leaves = [v.detach() if v.requires_grad and self._nodes[v._index] else v for v in inputs]
    return original(self, function, leaves if any(v.requires_grad for v in leaves) else inputs)


@breaks("custom.none-allowed", harmless=True)
class NoneIsAlwaysRefused(Relay):
    def accept_one(self, gradient, input, needed):
        if gradient is None:
            raise BackwardError("a gradient is None")
        return gradient


@breaks("custom.none-allowed")
class GradientsCloseRanks(Relay):
    def accept(self, gradients, inputs, mask):
        given = [each for each in gradients if each is not None]
        moved = given + [np.zeros_like(each) for each in inputs[len(given) :]]
        return [np.resize(each, input.shape) for each, input in zip(moved, inputs, strict=True)]


@breaks("custom.extra-discarded", harmless=True)
class UnneededGradientIsRefused(Relay):
    def accept_one(self, gradient, input, needed):
        if gradient is not None and not needed:
            raise BackwardError("that input needs no gradient")
        return gradient


@breaks("custom.extra-discarded")
class UnneededGradientGoesToTheNextInput(Relay):
    def accept(self, gradients, inputs, mask):
        given = iter([each for each in gradients if each is not None])
        pairs = zip(inputs, mask, strict=True)
        return [np.resize(next(given), each.shape) if needed else None for each, needed in pairs]


@breaks("custom.none-refused")
class NoneIsReadAsZeros(Relay):
    def accept_one(self, gradient, input, needed):
        return np.zeros_like(input) if gradient is None else gradient


@breaks("custom.none-refused")
class NoneIsRefusedOnlyIfAllAre(NoneIsReadAsZeros):
    def accept(self, gradients, inputs, mask):
        if all(each is None for each in gradients):
            return gradients
        return super().accept(gradients, inputs, mask)


@breaks("custom.gradient-shape")
class BroadcastGradientIsSummed(Relay):
    def accept_one(self, gradient, input, needed):
        with suppress(ValueError):
            if gradient is not None and gradient.size > input.size:
                return unbroadcast(gradient, input.shape)
        return gradient


@breaks("custom.gradient-shape")
class SmallerGradientIsBroadcast(Relay):
    def accept_one(self, gradient, input, needed):
        return None if gradient is None else np.broadcast_to(gradient, input.shape)


@breaks("custom.gradient-shape")
class GradientOfTheSameSizeIsReshaped(Relay):
    def accept_one(self, gradient, input, needed):
        return None if gradient is None else gradient.reshape(input.shape)


@breaks("custom.gradient-shape", harmless=True)
class UnneededGradientIsNotChecked(Relay):
    def accept_one(self, gradient, input, needed):
        return gradient if needed else None


@breaks("custom.gradient-count")
class SurplusIsCutOff(Relay):
    def accept(self, gradients, inputs, mask):
        return gradients[: len(inputs)]


@breaks("custom.gradient-count", harmless=True)
class TrailingNonesAreCutOff(Relay):
    def accept(self, gradients, inputs, mask):
        surplus = gradients[len(inputs) :]
        return gradients[: len(inputs)] if all(each is None for each in surplus) else gradients


@breaks("custom.gradient-count", harmless=True)
class ShortListIsPaddedWithNone(Relay):
    def accept(self, gradients, inputs, mask):
        return gradients + [None] * (len(inputs) - len(gradients))


@breaks("custom.repeatable")
class OutputBufferIsReused(Relay):
    spent = False

    def backward(self, inputs, out_value, upstream, requires_grad):
        out_value, self.spent = upstream if self.spent else out_value, True
        return super().backward(inputs, out_value, upstream, requires_grad)


@breaks("custom.repeatable", harmless=True)
class SavedInputsAreFreed(Relay):
    freed = False

    def accept(self, gradients, inputs, mask):
        if self.freed:
            raise BackwardError("the saved inputs have been freed")
        self.freed = True
        return gradients


@breaks("custom.repeatable")
class FirstGradientsAreCached(Relay):
    def accept(self, gradients, inputs, mask):
        return vars(self).setdefault("cached", gradients)


def unlocked(method):
    def run(original, self, function, inputs):
        call = getattr(function, method)

        def unlocking(*arguments):
            self._locked = False
            return call(*arguments)

        setattr(function, method, unlocking)
        return original(self, function, inputs)

    return run


@breaks("custom.no-reentry")
def tape_is_open_during_forward(patch):
    replace(patch, "Tape.custom", unlocked("forward"))


@breaks("custom.no-reentry")
def tape_is_open_during_backward(patch):
    replace(patch, "Tape.custom", unlocked("backward"))


@breaks("custom.no-reentry", "Tape.var_no_grad")
def untracked_leaf_is_let_through(original, self, value):
    locked, self._locked = self._locked, False
    leaf = original(self, value)
    self._locked = locked
    return leaf


@breaks("custom.threads")
class InputsAreSavedOnTheFunction(Relay):
    def forward(self, inputs):
        self.function.saved = inputs
        return super().forward(inputs)

    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(self.function.saved, out_value, upstream, requires_grad)


@breaks("custom.threads", harmless=True)
def guard_against_reentry_is_global(patch):
    shared = {}
    flag = property(lambda _: shared["locked"], lambda _, locked: shared.update(locked=locked))
    patch.setattr(Tape, "_locked", flag, raising=False)


@breaks("custom.name")
class ErrorsNameTheClass(Relay):
    def name(self):
        return type(self.function).__name__


@breaks("custom.name")
class WrongCountIsAnonymous(Relay):
    def accept(self, gradients, inputs, mask):
        if len(gradients) != len(inputs):
            raise BackwardError("wrong number of gradients")
        return gradients


@breaks("custom.errors")
class FailedBackwardGivesZeros(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        with suppress(Exception):
            return super().backward(inputs, out_value, upstream, requires_grad)
        return [np.zeros_like(each) for each in inputs]


@breaks("custom.errors", harmless=True)
class ErrorOfOutputShapeIsReplaced(Relay):
    def output_shape(self, input_shapes):
        with suppress(Exception):
            return super().output_shape(input_shapes)
        raise BackwardError("the inputs don't fit")


@breaks("custom.errors", "Tape.custom", harmless=True)
def failure_leaves_the_tape_locked(original, self, function, inputs):
    try:
        return original(self, function, inputs)
    except Exception:
        self._locked = True
        raise


def writable(lent):
    """The tape's own array behind a read-only view, or a copy if that cannot be written either."""
    with suppress(ValueError):
        lent.base.setflags(write=True)
        lent.setflags(write=True)
        return lent
    return lent.copy()


@breaks("custom.no-mutation")
class ForwardGetsTheTapesInputs(Relay):
    def forward(self, inputs):
        return super().forward([writable(each) for each in inputs])


@breaks("custom.no-mutation")
class BackwardGetsTheTapesOutput(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(inputs, writable(out_value), upstream, requires_grad)


@breaks("custom.no-mutation")
class BackwardGetsASharedUpstream(Relay):
    def backward(self, inputs, out_value, upstream, requires_grad):
        return super().backward(inputs, out_value, writable(upstream), requires_grad)
