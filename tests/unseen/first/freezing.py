"""Faults in flags and modes."""

from contextlib import suppress

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Scale, refused, tensor
from tests.unseen.patching import Notes, wrap


class FrozenBatchNormStaysInEvaluation(Fault):
    """A parent's switch to training passes over frozen batch norms, as fine-tuning recipes do."""

    clause = "mode.propagates"

    def install(self, patch):
        @wrap(patch, nn.Layer, "set_training")
        def _(original, module, training):
            resting = [
                each
                for _, each in module.named_modules()
                if isinstance(each, nn.BatchNorm1d)
                and not (each.requires_grad() or each.training())
            ]
            original(module, training)
            for norm in resting:
                original(norm, False)

    def check(self):
        norm = nn.BatchNorm1d(2)
        model = nn.Sequential(nn.Linear(2, 2), norm)
        norm.freeze()
        model.set_training(False)
        model.set_training(True)
        assert norm.training()


class UnfreezeOnlyUndoesTheFreeze(Fault):
    """Unfreezing a container spares what was frozen before it was, as GAN toggling helpers do."""

    clause = "freeze.propagates"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, module, requires_grad):
            was_live = module.requires_grad()
            leaves = [each for _, each in module.named_modules() if not each.children()]
            frozen = [leaf for leaf in leaves if not leaf.requires_grad()]
            original(module, requires_grad)
            if requires_grad:
                for leaf in notes(module).pop("frozen", ()):
                    leaf.set_requires_grad(False)
            elif was_live:
                notes(module)["frozen"] = frozen

    def check(self):
        first = Scale(1)
        model = nn.Sequential(first, Scale(2))
        first.freeze()
        model.freeze()
        model.set_requires_grad(True)
        assert first.requires_grad()


class TapeRemembersAFrozenParameter(Fault):
    """A tape files a frozen Parameter among its constants, and misses a later unfreeze."""

    clause = "freeze.next-forward"

    def install(self, patch):
        constants = Notes()

        @wrap(patch, nn.Tape, "var")
        def _(original, tape, value):
            if id(value) in constants(tape):
                return tape.var_no_grad(value)
            var = original(tape, value)
            if not var.requires_grad:
                constants(tape)[id(value)] = value
            return var

        @wrap(patch, nn.Tape, "reset")
        def _(original, tape):
            original(tape)
            constants(tape).clear()

    def check(self):
        layer, tape = nn.Linear(1, 1), nn.Tape()
        x = tape.var(tensor([1]))
        layer.freeze()
        layer.forward(tape, x)
        layer.set_requires_grad(True)
        assert "weight" in tape.backward(layer.forward(tape, x).sum()).by_name(layer)


class SecondFreezeIsSkipped(Fault):
    """`freeze()` returns early on a module that says it is frozen, and misses a new or
    thawed child.
    """

    clause = "freeze.alias"

    def install(self, patch):
        @wrap(patch, nn.Module, "freeze")
        def _(original, module):
            if module.requires_grad():
                original(module)

    def check(self):
        model, head = nn.Sequential(Scale(1)), Scale(2)
        model.freeze()
        model.append(head)
        model.freeze()
        assert not head.requires_grad()


class UnimplementedSetterIsPassedOver(Fault):
    """A container takes a setter's NotImplementedError to mean that there is nothing to freeze."""

    clause = "freeze.rollback"

    def install(self, patch):
        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, module, requires_grad):
            try:
                original(module, requires_grad)
            except NotImplementedError:
                for _, child in module.children():
                    with suppress(NotImplementedError):
                        child.set_requires_grad(requires_grad)

    def check(self):
        class Unfinished(Scale):
            def set_requires_grad(self, requires_grad):
                raise NotImplementedError

        first = Scale(1)
        assert refused(nn.Sequential(first, Unfinished(2)).freeze)
        assert first.requires_grad()
