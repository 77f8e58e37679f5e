from contextlib import suppress

import numpy as np

from reference import Gradients, Tape, TapeMismatchError, Var
from tests.broken.registry import breaks, replace


@breaks("tape.gradients", "autodiff.ops.unbroadcast")
def stretched_axes_are_not_summed(original, gradient, shape):
    gradient = gradient.sum(axis=tuple(range(gradient.ndim - len(shape))))
    return gradient[tuple(slice(size) for size in shape)]


@breaks("tape.gradients", "autodiff.ops.unbroadcast")
def gradient_of_a_scalar_keeps_an_axis(original, gradient, shape):
    summed = original(gradient, shape)
    return np.atleast_1d(summed) if gradient.shape != shape else summed


@breaks("tape.gradients", "Var.__mul__")
def square_counts_one_factor(original, self, other):
    return original(self, other.detach() if other is self else other)


@breaks("tape.gradients", "Var.sum")
def sum_ignores_the_upstream_gradient(original, self):
    return self.tape._record(self.value.sum(), (self, lambda _: np.ones_like(self.value)))


@breaks("tape.no-grad", "Gradients.get", harmless=True)
def untracked_value_gets_zeros(original, self, var):
    return original(self, var) if var.requires_grad else np.zeros_like(var.value)


@breaks("tape.no-grad", "Var.__add__")
def sum_of_untracked_values_is_tracked(original, self, other):
    result = original(self, other)
    return result if result.requires_grad else self.tape.var(result.value)


@breaks("tape.no-grad", "Var.__mul__")
def tracking_follows_the_left_operand(original, self, other):
    result = original(self, other)
    return result if self.requires_grad else result.detach()


def without_a_copy(original, tape, source):
    leaf = original(tape, source)
    if isinstance(source, np.ndarray):
        leaf._value = source.view()
    return leaf


@breaks("tape.leaf-value")
def tracked_leaf_is_no_copy(patch):
    replace(patch, "Tape.var", without_a_copy)


@breaks("tape.leaf-value")
def untracked_leaf_is_no_copy(patch):
    replace(patch, "Tape.var_no_grad", without_a_copy)


@breaks("tape.retained", "Tape.backward")
def backward_frees_the_graph(original, self, loss):
    gradients = original(self, loss)
    self._nodes[:] = [()] * len(self._nodes)
    return gradients


@breaks("tape.retained", "Tape.backward")
def second_backward_adds_to_the_first(original, self, loss):
    gradients = original(self, loss)
    vars(self).setdefault("earlier", []).append(loss)
    for earlier in self.earlier[:-1]:
        self.backward_accumulate(earlier, gradients)
    return gradients


@breaks("tape.accumulate", "Tape.backward_accumulate")
def new_gradients_overwrite_the_old(original, self, loss, gradients):
    gradients._found.update(self.backward(loss)._found)


@breaks("tape.accumulate", "Tape.backward_accumulate")
def unreached_gradients_are_dropped(original, self, loss, gradients):
    original(self, loss, gradients)
    gradients._found = {key: gradients._found[key] for key in self.backward(loss)._found}


@breaks("tape.accumulate", "Tape.backward_accumulate")
def later_leaves_are_dropped(original, self, loss, gradients):
    size = max(gradients._found) + 1
    original(self, loss, gradients)
    gradients._found = {key: value for key, value in gradients._found.items() if key < size}


@breaks("tape.accumulate", "Tape.backward_accumulate")
def adds_in_place_to_arrays_that_leaves_share(original, self, loss, gradients):
    copies = {id(value): np.array(value) for value in gradients._found.values()}
    totals = {key: copies[id(value)] for key, value in gradients._found.items()}
    for key, value in self.backward(loss)._found.items():
        totals.setdefault(key, np.zeros_like(value))[...] += value
    gradients._found = totals


@breaks("tape.accumulate-atomic", "Tape.backward_accumulate")
def adds_as_it_goes(original, self, loss, gradients):
    found = {loss._index: np.ones(loss.shape, np.float32)}
    for index in range(loss._index, -1, -1):
        for parent, rule in self._nodes[index] if index in found else ():
            step = rule(found[index])
            for totals in (found, gradients._found):
                totals[parent] = totals.get(parent, 0) + step


@breaks("tape.accumulate-atomic", "Tape.backward_accumulate")
def failure_loses_the_earlier_gradients(original, self, loss, gradients):
    earlier, gradients._found = gradients._found, {}
    original(self, loss, gradients)
    gradients._add(earlier)


@breaks("tape.reset", "Gradients.get")
def old_gradients_answer_for_new_values(original, self, var):
    return original(Gradients(var.tape, self._found), var)


@breaks("tape.reset", "Tape.backward_accumulate")
def old_gradients_are_added_to(original, self, loss, gradients):
    gradients._add(self.backward(loss)._found)


@breaks("tape.reset", "Gradients.get", harmless=True)
def old_gradients_answer_for_old_values(original, self, var):
    return (
        self._found.get(var._index) if var._generation is self._generation else original(self, var)
    )


def adopted(tape, var):
    """The value at the same position of this tape, as if nobody had checked whose it is."""
    return Var(tape, var.value, var._index)


@breaks("tape.foreign", "Var.__mul__")
def foreign_factor_is_a_constant(original, self, other):
    return original(self, other if other.tape is self.tape else other.value)


@breaks("tape.foreign", "Var.__add__")
def foreign_untracked_term_is_accepted(original, self, other):
    return original(self, other if other.requires_grad else other.value)


@breaks("tape.foreign", "Tape.custom")
def only_the_first_input_is_checked(original, self, function, inputs):
    return original(self, function, [inputs[0], *(adopted(self, var) for var in inputs[1:])])


@breaks("tape.foreign", "Tape.backward")
def foreign_loss_runs_on_its_own_tape(original, self, loss):
    return original(loss.tape, loss)


@breaks("tape.foreign", "Gradients.get")
def foreign_value_has_no_gradient(original, self, var):
    with suppress(TapeMismatchError):
        return original(self, var)


@breaks("tape.foreign", "Tape.backward_accumulate")
def foreign_gradients_are_added_to(original, self, loss, gradients):
    gradients._add(Tape.backward(self, loss)._found)
