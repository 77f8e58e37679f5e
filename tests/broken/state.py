import numpy as np

from tests.broken.plain import Freeze, Load
from tests.broken.registry import breaks


@breaks("state.keys", "Module.state_dict")
def frozen_parameters_are_left_out(original, self):
    holders = {"": self, **dict(self.named_modules())}
    state = original(self)
    return {k: v for k, v in state.items() if holders[k.rpartition(".")[0]].requires_grad()}


@breaks("state.keys", "Module.state_dict")
def empty_tensors_are_left_out(original, self):
    return {key: value for key, value in original(self).items() if value.size}


@breaks("state.keys", "Module.state_dict")
def scalars_become_vectors(original, self):
    return {key: np.ascontiguousarray(value) for key, value in original(self).items()}


@breaks("state.copies", "Module.state_dict")
def values_are_the_live_tensors(original, self):
    return original(self) | dict(self.named_parameters())


@breaks("state.copies", "Module.state_dict")
def values_are_read_only_views(original, self):
    return original(self) | {k: np.broadcast_to(v, v.shape) for k, v in self.named_parameters()}


@breaks("state.copies", "Layer.state_dict")
def buffers_are_not_copied(original, self):
    return original(self) | dict(self.named_buffers())


@breaks("state.round-trip")
class NegativeZeroLosesItsSign(Load):
    def apply(self, module, key, value):
        super().apply(module, key, value + value.dtype.type(0))


@breaks("state.round-trip")
class InfinitiesAreClamped(Load):
    def apply(self, module, key, value):
        super().apply(module, key, np.nan_to_num(value, nan=np.nan))


@breaks("state.round-trip")
class NanIsReadAsZero(Load):
    def apply(self, module, key, value):
        super().apply(module, key, np.nan_to_num(value, posinf=np.inf, neginf=-np.inf))


@breaks("state.history")
class LoadKeepsItsFirstSnapshot(Load):
    def __init__(self, patch):
        super().__init__(patch)
        self.snapshots = {}

    def snapshot(self, module):
        return self.snapshots.setdefault(module, module.state_dict())


@breaks("state.history")
class FreezeKeepsItsFirstRecord(Freeze):
    def __init__(self, patch):
        super().__init__(patch)
        self.records = {}

    def record(self, module, depth):
        return self.records.setdefault(module, super().record(module, depth))


@breaks("state.history", "Layer.load_state_dict")
def failed_load_leaves_a_lock_behind(original, self, state):
    if not vars(self).get("loading"):
        self.loading = True
        original(self, state)
        self.loading = False


@breaks("state.history", "Layer.load_state_dict")
def load_resets_the_mode(original, self, state):
    original(self, state)
    self.set_training(True)


@breaks("state.keys", "Module.state_dict")
def keys_must_be_ascii(original, self):
    return {key: value for key, value in original(self).items() if key.isascii()}


@breaks("state.dtype", "checkpoints.load.read_tensor")
def file_is_read_through_float32(original, key, entry, like):
    return original(key, entry, like).astype("float32").astype(like.dtype)
