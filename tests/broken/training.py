import threading

import numpy as np

from reference import BatchNorm1d, Layer, Parameter
from tests.broken.registry import breaks, replace


def constant(tape, var):
    return tape.var_no_grad(var.value)


@breaks("container.trains", "Linear.forward")
@breaks("builtin.gradients", "Linear.forward")
def linear_gives_its_input_no_gradient(original, self, tape, input):
    return original(self, tape, constant(tape, input))


@breaks("container.trains", "BatchNorm1d.forward")
@breaks("builtin.gradients", "BatchNorm1d.forward")
def batch_norm_has_no_backward(original, self, tape, input):
    return constant(tape, original(self, tape, input)) + input * tape.var_no_grad(np.float32(0))


@breaks("builtin.gradients", "BatchNorm1d.forward")
def statistics_of_the_batch_count_as_constants(original, self, tape, input):
    if not self.training():
        return original(self, tape, input)
    x = input.value
    normal = (input - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
    return normal * tape.var(self.weight) + tape.var(self.bias)


@breaks("builtin.gradients", "BatchNorm1d.forward")
def gradient_is_not_scaled_in_evaluation(original, self, tape, input):
    if self.training():
        return original(self, tape, input)
    return original(self, tape, constant(tape, input)) + (input - constant(tape, input))


@breaks("builtin.gradients", "Linear.forward")
def bias_gets_the_mean_over_the_batch(original, self, tape, input):
    bias, rows = tape.var(self.bias), input.value.size // self.in_features
    return original(self, tape, input) + (bias - constant(tape, bias)) * (1 / rows - 1)


@breaks("freeze.buffers", "Layer.set_requires_grad")
def unfreezing_makes_parameters_of_buffers(original, self, flag):
    original(self, flag)
    for layer in (self, *dict(self.named_modules()).values()) if flag else ():
        if isinstance(layer, BatchNorm1d):
            layer.running_mean = Parameter(layer._buffers.pop("running_mean"))
            layer.forward = lambda tape, x, own=layer: (
                (x - own.running_mean) * own.weight + own.bias
            )


def after_copy(patch, alter):
    restore = Layer.__setstate__

    def setstate(self, state):
        restore(self, state)
        alter(self)

    patch.setattr(Layer, "__setstate__", setstate)


@breaks("copy.faithful")
def copy_is_thawed(patch):
    after_copy(patch, lambda layer: layer.set_requires_grad(True))


@breaks("copy.faithful")
def copy_is_in_training_mode(patch):
    after_copy(patch, lambda layer: layer.set_training(True))


@breaks("copy.faithful")
def copy_is_untied(patch):
    def untie(layer):
        for name, parameter in list(layer._parameters.items()):
            setattr(layer, name, Parameter(parameter.value))

    after_copy(patch, untie)


@breaks("copy.independent")
def deep_copy_shares_parameters(patch):
    patch.setattr(Parameter, "__deepcopy__", lambda self, memo: self, raising=False)


@breaks("copy.independent")
def deep_copy_shares_batch_norms(patch):
    patch.setattr(BatchNorm1d, "__deepcopy__", lambda self, memo: self, raising=False)


def set_each(model, change):
    for name, value in model.named_parameters():
        model.set_parameter(name, change(name, value))


@breaks("optim.step", "optim.SGD.step")
def gradients_are_clipped(original, self, gradients):
    named = gradients.by_name(self._model)
    original(self, {name: np.clip(each, -100, 100) for name, each in named.items()})


@breaks("optim.step", "optim.SGD.step")
def scalars_are_skipped(original, self, gradients):
    original(self, {n: each for n, each in gradients.by_name(self._model).items() if each.ndim})


@breaks("optim.step", "optim.SGD.__init__")
def momentum_is_on_by_default(original, self, model, lr, momentum=0.9, weight_decay=0):
    original(self, model, lr=lr, momentum=momentum, weight_decay=weight_decay)


@breaks("optim.tied", "optim.SGD.step")
def each_holder_steps_a_tied_parameter(original, self, gradients):
    model = self._model
    layers = [model, *dict(model.named_modules()).values()]
    held = [p.value for each in layers for p in getattr(each, "_parameters", {}).values()]
    times = {name: sum(value is each for each in held) for name, value in model.named_parameters()}
    original(self, {n: each * times[n] for n, each in gradients.by_name(model).items()})


@breaks("optim.frozen", "optim.SGD.step")
def decay_reaches_frozen_parameters(original, self, gradients):
    live = gradients.by_name(self._model)
    original(self, gradients)
    kept = np.float32(1 - self.lr * self.weight_decay)
    set_each(self._model, lambda name, value: value if name in live else value * kept)


@breaks("optim.frozen", "optim.SGD.step")
def gradient_from_before_the_freeze_is_applied(original, self, gradients):
    named = gradients.by_name(self._model)
    set_each(self._model, lambda name, value: value - np.float32(self.lr) * named.get(name, 0))


@breaks("optim.after-load")
def optimizer_steps_its_own_copy_of_the_weights(patch):
    masters = {}

    def init(original, self, model, **settings):
        original(self, model, **settings)
        masters[id(self)] = dict(model.named_parameters())

    def step(original, self, gradients):
        named = gradients.by_name(self._model)
        set_each(self._model, lambda name, _: masters[id(self)][name])
        original(self, named)
        masters[id(self)] = dict(self._model.named_parameters())

    replace(patch, "optim.SGD.__init__", init)
    replace(patch, "optim.SGD.step", step)


@breaks("copy.after-use", "optim.SGD.step", harmless=True)
def step_leaves_a_lock_on_the_model(original, self, gradients):
    vars(self._model)["_stepping"] = threading.Lock()
    original(self, gradients)
