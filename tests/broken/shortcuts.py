"""Leniencies and shortcuts that only a real model's make-up, names, sizes or values bring out."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from reference import InvalidArgumentError, Layer, LoadReport
from tests.broken.registry import breaks, replace


def only_layers(model):
    return all(isinstance(m, Layer) for m in (model, *dict(model.named_modules()).values()))


def buffers(model):
    listed = dict(model.named_parameters())
    return {key: value for key, value in model.state_dict().items() if key not in listed}


@breaks("load.missing-key", "Module.load_state_dict")
def keys_are_not_checked_among_layers(original, self, state):
    original(self, self.state_dict() | state if only_layers(self) else state)


@breaks("load.missing-key", "Module.load_state_dict")
def prefix_of_a_wrapper_is_stripped(original, self, state):
    own = self.state_dict()
    original(self, {k if k in own else k.removeprefix("module."): v for k, v in state.items()})


@breaks("load.missing-key", "Module.load_state_dict")
def missing_buffer_is_filled_in(original, self, state):
    original(self, buffers(self) | state)


@breaks("state.round-trip", "Module.load_state_dict")
def only_the_first_block_is_copied(original, self, state):
    own, partly = self.state_dict(), {key: np.array(v, order="C") for key, v in state.items()}
    for key, value in partly.items():
        value.reshape(-1)[1024:] = own[key].reshape(-1)[1024:]
    original(self, partly)


@breaks("custom.forward", "Tape.custom")
def nan_from_a_backward_becomes_zero(original, self, function, inputs):
    backward = function.backward
    function.backward = lambda *arguments: [
        None if each is None else np.where(np.isnan(each), np.float32(0), each)
        for each in backward(*arguments)
    ]
    return original(self, function, inputs)


@breaks("freeze.survives-load", "load")
def file_thaws_the_model(original, module, path, **options):
    report = original(module, path, **options)
    module.set_requires_grad(True)
    return report


@breaks("register.attribute")
def class_attribute_hides_the_layer(patch):
    def assign(original, self, name, value):
        if getattr(type(self), name, ...) is None and isinstance(value, Layer):
            self._modules[name] = value
        else:
            original(self, name, value)

    replace(patch, "Layer.__setattr__", assign)


@breaks("load.dtype", "Module.load_state_dict")
def overflow_becomes_infinity(original, self, state):
    with np.errstate(over="ignore"):
        narrow = {k: v.astype(np.float32) if v.dtype == np.float64 else v for k, v in state.items()}
    original(self, narrow)


@breaks("load.dtype", "Module.load_state_dict")
def integers_are_read_as_bits(original, self, state):
    original(self, {k: v.view(np.float32) if v.dtype == np.int32 else v for k, v in state.items()})


@breaks("checkpoint.dtype", "load")
def bfloat16_is_read_as_float16(original, module, path, **options):
    Path(path).write_bytes(Path(path).read_bytes().replace(b'"BF16"', b'"F16" '))
    return original(module, path, **options)


def load_through(module, path, alter):
    module.load_state_dict(alter(load_file(path), module.state_dict()))
    return LoadReport()


@breaks("checkpoint.shape", "load")
def tensor_of_the_same_size_is_reshaped(original, module, path):
    def fitted(new, old):
        return new.reshape(old.shape) if new.size == old.size else new

    return load_through(module, path, lambda file, own: {k: fitted(file[k], own[k]) for k in own})


@breaks("checkpoint.shape", "load")
def misshapen_tensor_is_skipped(original, module, path):
    def alter(file, own):
        return own | {key: value for key, value in file.items() if value.shape == own[key].shape}

    return load_through(module, path, alter)


@breaks("checkpoint.tied", "load")
def first_holder_wins(original, module, path):
    return load_through(module, path, lambda file, own: {key: file[key] for key in own})


@breaks("checkpoint.load-atomic", "load")
def tensors_are_set_as_they_are_read(original, module, path):
    listed = dict(module.named_parameters())
    for key, value in load_file(path).items():
        if key in listed and value.shape == listed[key].shape:
            module.set_parameter(key, value)
    return original(module, path)


@breaks("checkpoint.load-atomic", "load")
def short_file_is_padded(original, module, path):
    for _ in range(8):
        try:
            return original(module, path)
        except InvalidArgumentError as error:
            refusal = error
            with open(path, "ab") as file:
                file.write(b"\0")
    raise refusal


@breaks("checkpoint.save-atomic", "save")
def file_is_written_in_place(original, module, path):
    with open(path, "wb", buffering=0) as file:
        data = save({key: np.array(v, order="C") for key, v in module.state_dict().items()})
        if file.write(data) < len(data):
            raise InvalidArgumentError("the disk is full")


@breaks("checkpoint.save-atomic", "save")
def old_file_is_removed_first(original, module, path):
    Path(path).unlink(missing_ok=True)
    original(module, path)
