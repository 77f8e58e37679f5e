from contextlib import suppress

from reference import InvalidArgumentError, Layer, Parameter, PartialUpdateError, Tape
from tests.broken.plain import Freeze, Load, identities
from tests.broken.registry import breaks, replace


@breaks("freeze.stops-gradient")
def flag_is_kept_and_not_used(patch):
    patch.setattr(Parameter, "requires_grad", True)


@breaks("freeze.stops-gradient", "Linear.forward")
def frozen_layer_detaches_its_input(original, self, tape, input):
    return original(self, tape, input if self.requires_grad() else input.detach())


@breaks("freeze.stops-gradient", "Linear.forward")
def frozen_bias_still_trains(original, self, tape, input):
    return input @ tape.var(self.weight).T + tape.var(self.bias.value)


@breaks("freeze.stops-gradient")
class UnfreezingLeavesALayerFrozen(Freeze):
    def set_flag(self, module, flag):
        thaws = flag and isinstance(module, Layer) and module._parameters
        if not thaws:
            super().set_flag(module, flag)


@breaks("freeze.alias", "Module.freeze")
def freeze_swallows_a_failure(original, self):
    with suppress(Exception):
        original(self)


@breaks("freeze.alias", "Module.freeze")
def freeze_of_a_composite_goes_to_its_children(original, self):
    for module in [child for _, child in self.children()] or [self]:
        module.set_requires_grad(False)


@breaks("freeze.reported", "Linear.requires_grad")
def built_in_layer_keeps_the_default(original, self):
    return True


@breaks("freeze.reported", "ModuleDict.requires_grad")
def dict_keeps_the_default(original, self):
    return True


@breaks("freeze.propagates")
class StopsBelowDepthTwo(Freeze):
    def apply(self, module, flag, depth):
        if depth <= 2:
            super().apply(module, flag, depth)


@breaks("freeze.propagates")
class PassesOverAContainerThatHasTheFlag(Freeze):
    def apply(self, module, flag, depth):
        if not isinstance(module, Layer) or module.requires_grad() != flag:
            super().apply(module, flag, depth)


@breaks("freeze.propagates")
class PassesOverChildrenWithNoElements(Freeze):
    def apply(self, module, flag, depth):
        if module.parameter_count():
            super().apply(module, flag, depth)


@breaks("freeze.calls-setters")
class CallsOnlyTheLeaves(Freeze):
    def apply(self, module, flag, depth):
        if isinstance(module, Layer) or not module.children():
            self.set_flag(module, flag)
        for _, child in module.children():
            self.apply(child, flag, depth + 1)


@breaks("freeze.next-forward")
def freeze_acts_on_leaves_already_recorded(patch):
    def by_name(original, self, module):
        holders = {"": module, **dict(module.named_modules())}
        named = original(self, module)
        return {k: v for k, v in named.items() if holders[k.rpartition(".")[0]].requires_grad()}

    replace(patch, "Gradients.by_name", by_name)


@breaks("freeze.next-forward")
def tape_remembers_a_parameters_first_leaf(patch):
    register = Tape.var

    def var(self, value):
        if not isinstance(value, Parameter):
            return register(self, value)
        return vars(self).setdefault("known", {}).setdefault(value, register(self, value))

    patch.setattr(Tape, "var", var)


@breaks("freeze.mode-independent", "Layer.set_requires_grad")
def freezing_switches_to_evaluation(original, self, flag):
    original(self, flag)
    if not flag:
        self.set_training(False)


@breaks("freeze.mode-independent", "Layer.set_training")
def training_mode_unfreezes(original, self, training):
    original(self, training)
    if training:
        self.set_requires_grad(True)


@breaks("freeze.mode-independent", "BatchNorm1d.forward")
def frozen_batch_norm_keeps_its_statistics(original, self, tape, input):
    before = dict(self._buffers)
    output = original(self, tape, input)
    if not self.requires_grad():
        self._buffers.update(before)
    return output


@breaks("freeze.survives-load")
class LoadThaws(Load):
    def load(self, module, state):
        super().load(module, state)
        module.set_requires_grad(True)


@breaks("freeze.survives-load")
class LoadSpreadsTheRootsFlag(Load):
    def load(self, module, state):
        flag = module.requires_grad()
        super().load(module, state)
        module.set_requires_grad(flag)


@breaks("freeze.survives-load", "Layer.set_parameter")
def new_value_trains_although_the_flag_is_false(original, self, name, value):
    original(self, name, value)
    holder = dict(self.named_modules()).get(name.rpartition(".")[0], self)
    if isinstance(holder, Layer):
        holder._parameters[name.rpartition(".")[2]] = Parameter(value)


@breaks("freeze.survives-load", "Linear.set_parameter")
def built_in_layer_thaws_when_it_is_set(original, self, name, value):
    original(self, name, value)
    self.set_requires_grad(True)


class Unchecked(Freeze):
    """Trusts its rollback, as most libraries would."""

    def is_back(self, record):
        return True


@breaks("freeze.rollback")
class RestoresTheOppositeOfTheNewFlag(Unchecked):
    def freeze(self, root, flag):
        self.opposite = not flag
        super().freeze(root, flag)

    def restore_flag(self, record):
        super().restore_flag(record._replace(flag=self.opposite))


@breaks("freeze.rollback")
class FailingLeafIsNotRestored(Unchecked):
    failing = None

    def apply(self, module, flag, depth):
        self.failing = module
        super().apply(module, flag, depth)

    def restore_flag(self, record):
        if record.module is not self.failing:
            super().restore_flag(record)


@breaks("freeze.rollback")
class RestoresNothingBelowDepthTwo(Unchecked):
    def matching(self, record):
        return super().matching(record) if record.depth < 2 else []


@breaks("freeze.rollback")
class OnlyAFreezeIsRolledBack(Freeze):
    def freeze(self, root, flag):
        if flag:
            self.apply(root, flag, 0)
        else:
            super().freeze(root, flag)


@breaks("freeze.rollback-order")
class ChildrenBeforeTheirParent(Unchecked):
    def restore(self, record):
        outcomes = [self.restore(child) for child in self.matching(record)]
        self.restore_flag(record)
        return all(outcomes)


@breaks("freeze.rollback-order")
class SharedChildIsRestoredOnce(Unchecked):
    def restore(self, record):
        if not record.depth:
            self.done = set()
        if id(record.module) in self.done:
            return True
        self.done.add(id(record.module))
        return super().restore(record)


@breaks("freeze.rollback-order")
class CompositeKeepsTheNewFlag(Unchecked):
    def restore_flag(self, record):
        if isinstance(record.module, Layer) or not record.children:
            super().restore_flag(record)


@breaks("freeze.precheck", harmless=True)
class ComparesNamesAndTypesOnly(Freeze):
    def agree(self, children, mutable):
        return [(n, type(c)) for n, c in children] == [(n, type(c)) for n, c in mutable]


@breaks("freeze.precheck", harmless=True)
class ComparesObjectsOnly(Freeze):
    def agree(self, children, mutable):
        return [id(child) for _, child in children] == [id(child) for _, child in mutable]


@breaks("freeze.precheck", harmless=True)
class IgnoresOrder(Freeze):
    def agree(self, children, mutable):
        return set(identities(children)) == set(identities(mutable))


@breaks("freeze.precheck", harmless=True)
class IgnoresExtraMutableChildren(Freeze):
    def agree(self, children, mutable):
        return super().agree(children, mutable[: len(children)])


@breaks("freeze.precheck", harmless=True)
class TrustsALeaf(Freeze):
    def agree(self, children, mutable):
        return not children or super().agree(children, mutable)


@breaks("freeze.precheck", harmless=True)
class ExcusesAMissingChildrenMut(Freeze):
    def agree(self, children, mutable):
        return not mutable or super().agree(children, mutable)


@breaks("freeze.precheck")
class ChecksNothingBelowDepthTwo(Freeze):
    def precheck(self, module, depth):
        if depth <= 2:
            super().precheck(module, depth)


@breaks("freeze.precheck")
class ChecksEachChildJustBeforeSettingIt(Freeze):
    def freeze(self, root, flag):
        for _, child in root.children():
            super().freeze(child, flag)
        self.set_flag(root, flag)


@breaks("freeze.changed-children")
class NoticesOnlyAChangeOfCount(Unchecked):
    def unchanged(self, record):
        return len(record.children) == len(record.module.children_mut())


@breaks("freeze.changed-children")
class RenamingGoesUnnoticed(Unchecked):
    def unchanged(self, record):
        now = record.module.children_mut()
        return [id(child) for _, child in record.children] == [id(child) for _, child in now]


@breaks("freeze.changed-children")
class ChangedCompositeIsSetAllTheSame(Freeze):
    def restore(self, record):
        if not self.unchanged(record):
            self.restore_flag(record)
        return super().restore(record)


@breaks("freeze.changed-children")
class RestoresByPositionWhateverIsThere(Freeze):
    def matching(self, record):
        pairs = zip(record.below, record.module.children_mut(), strict=False)
        return [old._replace(module=child) for old, (_, child) in pairs]


@breaks("freeze.changed-children")
class RestoresNoChildAfterAnyChange(Freeze):
    def matching(self, record):
        return record.below if self.unchanged(record) else []


@breaks("freeze.recheck")
class ComparesOnlyBeforeTheSetter(Unchecked):
    def recheck(self, record):
        return True


@breaks("freeze.recheck")
class RechecksOnlyTheCount(Unchecked):
    def recheck(self, record):
        return len(record.children) == len(record.module.children_mut())


@breaks("freeze.leaf-grew")
class RecordedLeafIsNotCompared(Freeze):
    def unchanged(self, record):
        return not record.children or super().unchanged(record)


@breaks("freeze.leaf-grew")
class LeafIsComparedOnlyAfterItsSetter(Freeze):
    def restore(self, record):
        if not record.children:
            self.restore_flag(record)
        return super().restore(record)


@breaks("freeze.rollback-failure")
class FailedRestoreIsNotReported(Unchecked):
    pass


@breaks("freeze.rollback-failure")
class RollbackStopsAtItsFirstFailure(Freeze):
    def restore_flag(self, record):
        try:
            self.set_flag(record.module, record.flag)
        except Exception as error:
            raise PartialUpdateError("the freeze may be partly applied") from error


@breaks("freeze.original-error")
class CauseIsDropped(Freeze):
    def report(self, error, restored):
        super().report(InvalidArgumentError("the freeze failed"), restored)


@breaks("freeze.original-error")
class RestoreThatRaisesCountsAsFailed(RollbackStopsAtItsFirstFailure):
    def restore(self, record):
        try:
            return super().restore(record)
        except PartialUpdateError:
            return False


@breaks("freeze.calls-setters", "modules.freezing.set_flag")
def a_layers_override_is_bypassed(original, self, module, flag):
    return original(module if isinstance(module, Layer) else self, module, flag)


@breaks("freeze.flag", "Layer.set_requires_grad")
def any_text_counts_as_true(original, self, requires_grad):
    original(self, bool(requires_grad))


@breaks("freeze.by-name", "Module.named_modules")
def only_the_first_module_of_each_name_is_listed(original, self):
    by_name = {path.rpartition(".")[2]: (path, each) for path, each in reversed(original(self))}
    return list(by_name.values())
