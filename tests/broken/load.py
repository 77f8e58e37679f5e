import re
from contextlib import suppress

import numpy as np

from reference import InvalidArgumentError, Layer, PartialUpdateError
from tests.broken.plain import Load
from tests.broken.registry import breaks


@breaks("load.missing-key")
class DeepKeyMayBeMissing(Load):
    def check_keys(self, missing, extra):
        super().check_keys([key for key in missing if key.count(".") < 3], extra)


@breaks("load.missing-key", "Module.load_state_dict")
def empty_state_is_a_no_op(original, self, state):
    if state:
        original(self, state)


@breaks("load.missing-key", "Module.load_state_dict")
def empty_tensor_may_be_missing(original, self, state):
    original(self, {k: v for k, v in self.state_dict().items() if not v.size} | state)


@breaks("load.extra-key", "Module.load_state_dict")
def stateless_module_takes_anything(original, self, state):
    if self.state_dict():
        original(self, state)


@breaks("load.extra-key", "Module.load_state_dict")
def extra_key_below_a_child_is_ignored(original, self, state):
    own, children = self.state_dict(), dict(self.named_modules())
    kept = [key for key in state if key in own or key.rpartition(".")[0] not in children]
    original(self, {key: state[key] for key in kept})


@breaks("load.extra-key", "Module.load_state_dict")
def key_of_an_unknown_child_is_ignored(original, self, state):
    children = dict(self.children())
    kept = [key for key in state if "." not in key or key.partition(".")[0] in children]
    original(self, {key: state[key] for key in kept})


@breaks("load.shape")
class ComparesSizes(Load):
    def fits(self, new, old):
        return new.size == old.size


@breaks("load.shape")
class AcceptsWhatBroadcasts(Load):
    def fits(self, new, old):
        return np.broadcast_shapes(new.shape, old.shape) == old.shape


@breaks("load.shape")
class ScalarMatchesOneElement(Load):
    def fits(self, new, old):
        return np.atleast_1d(new).shape == np.atleast_1d(old).shape


@breaks("load.shape")
class EmptyTensorsAllMatch(Load):
    def fits(self, new, old):
        return super().fits(new, old) or new.size == old.size == 0


@breaks("load.shape")
class AcceptsATranspose(Load):
    def fits(self, new, old):
        return old.shape in (new.shape, new.T.shape)


@breaks("load.keys-listed")
class NamesTheFirstMissingKey(Load):
    def check_keys(self, missing, extra):
        super().check_keys(missing[:1], extra)


@breaks("load.keys-listed")
class CutsALongListShort(Load):
    def check_keys(self, missing, extra):
        super().check_keys(missing[:10], extra[:10])


@breaks("load.keys-listed")
class ExtraKeysIgnoreCase(Load):
    def check_keys(self, missing, extra):
        super().check_keys(missing, sorted(extra, key=str.lower))


def naturally(key):
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", key)]


@breaks("load.keys-listed")
class MissingKeysInNaturalOrder(Load):
    def check_keys(self, missing, extra):
        super().check_keys(sorted(missing, key=naturally), extra)


@breaks("load.checks-first", "Module.load_state_dict")
def extra_keys_are_reported_afterwards(original, self, state):
    own = self.state_dict()
    original(self, {key: value for key, value in state.items() if key in own})
    if state.keys() - own.keys():
        raise InvalidArgumentError("extra keys")


@breaks("load.checks-first", harmless=True)
class ShapesAreCheckedOnTheWayAndRolledBack(Load):
    def check_shapes(self, keys, old, state):
        pass

    def apply(self, module, key, value):
        super().check_shapes([key], module.state_dict(), {key: value})
        super().apply(module, key, value)


@breaks("load.apply-order")
class AppliesInTheCallersOrder(Load):
    def order(self, keys):
        return keys


@breaks("load.apply-order")
class AppliesInNaturalOrder(Load):
    def order(self, keys):
        return sorted(keys, key=naturally)


@breaks("load.apply-order")
class OrderIgnoresCase(Load):
    def order(self, keys):
        return sorted(keys, key=str.lower)


@breaks("load.apply-order")
class SortsPartByPart(Load):
    def order(self, keys):
        return sorted(keys, key=lambda key: key.split("."))


@breaks("load.apply-order")
class SortsByUtf16(Load):
    def order(self, keys):
        return sorted(keys, key=lambda key: key.encode("utf-16-be"))


@breaks("load.apply-order", "modules.loading.setter_of")
def the_roots_own_setter_is_bypassed(original, module, buffers, key):
    if isinstance(module, Layer) and key in module._parameters:
        return lambda value: Layer.set_parameter(module, key, value), True
    return original(module, buffers, key)


@breaks("load.rollback")
class FirstKeyIsNotRestored(Load):
    def roll_back(self, module, touched, old):
        super().roll_back(module, touched[1:], old)

    def left_changed(self, module, touched, old):
        return []


@breaks("load.rollback")
class SnapshotIsNoCopy(Load):
    def snapshot(self, module):
        return super().snapshot(module) | dict(module.named_parameters())


@breaks("load.rollback")
class FailureIsSwallowedOnceUndone(Load):
    def report(self, error, left):
        if left:
            super().report(error, left)


@breaks("load.rollback-order")
class RestoresForwards(Load):
    def roll_back(self, module, touched, old):
        super().roll_back(module, touched[::-1], old)


@breaks("load.rollback-order")
class RestoresInReverseOfTheListing(Load):
    def roll_back(self, module, touched, old):
        super().roll_back(module, [key for key in old if key in touched], old)


@breaks("load.rollback-failure")
class FailedRestoreIsNotReported(Load):
    def left_changed(self, module, touched, old):
        return []


@breaks("load.rollback-failure")
class OnlyTheLastRestoreIsChecked(Load):
    def left_changed(self, module, touched, old):
        return super().left_changed(module, touched[:1], old)


@breaks("load.full-restore")
class FailingKeyIsNotRestored(Load):
    def roll_back(self, module, touched, old):
        touched.pop()
        super().roll_back(module, touched, old)


@breaks("load.full-restore")
class RollbackStopsAtItsFirstFailure(Load):
    def roll_back(self, module, touched, old):
        with suppress(Exception):
            for key in reversed(touched):
                self.write(module, key, old[key].copy())


@breaks("load.original-error")
class CauseIsDropped(Load):
    def report(self, error, left):
        super().report(InvalidArgumentError("the load failed"), left)


@breaks("load.original-error")
class RestoreThatRaisesCountsAsFailed(Load):
    def roll_back(self, module, touched, old):
        try:
            for key in reversed(touched):
                self.write(module, key, old[key].copy())
        except Exception as error:
            super().roll_back(module, touched, old)
            raise PartialUpdateError("the load may be partly applied") from error


@breaks("load.original-error")
class NanNeverCountsAsRestored(Load):
    def left_changed(self, module, touched, old):
        now = module.state_dict()
        return [key for key in touched if not np.array_equal(now[key], old[key])]


@breaks("load.no-alias")
class SetterGetsTheCallersTensor(Load):
    def apply(self, module, key, value):
        self.write(module, key, value)


@breaks("load.no-alias")
class BuffersAreNotCopied(Load):
    def apply(self, module, key, value):
        self.write(module, key, value.copy() if key in dict(module.named_parameters()) else value)


@breaks("load.lenient", "checkpoints.load._Target.write")
def what_the_file_lacks_is_set_to_zero(original, self, by_array):
    original(self, {id(old): old * 0 for old in self.own.values()} | by_array)
