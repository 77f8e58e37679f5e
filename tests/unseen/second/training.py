"""Faults in built-in layers, copies and the optimizer."""

import copy
import pickle
import weakref

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Function, Scale, gradients_of, run, tensor
from tests.unseen.patching import Notes, wrap


def note_models(patch):
    """Keep each optimizer's model, and the names that it listed at first."""
    notes = Notes()

    @wrap(patch, nn.optim.SGD, "__init__")
    def _(original, self, model, *args, **kwargs):
        original(self, model, *args, **kwargs)
        notes(self).update(model=model, names={name for name, _ in model.named_parameters()})

    return notes


class SequenceNormTreatsStatisticsAsConstant(Fault):
    """On (N, C, L) input, a training batch norm's gradient ignores the batch's statistics."""

    clause = "builtin.gradients"

    def install(self, patch):
        @wrap(patch, nn.BatchNorm1d, "forward")
        def _(original, self, tape, input):
            if input.ndim != 3 or not self.training() or self.weight is None:
                return original(self, tape, input)
            output = original(self, tape, input.detach())
            scale = self.weight.value / np.sqrt(input.value.var((0, 2)) + self.eps)
            shortcut = Function(lambda y, x: y, lambda g, y, x: [g, g * scale[:, None]])
            return tape.custom(shortcut, [output, input])

    def check(self):
        tape = nn.Tape()
        x = tape.var(tensor([[1, 2]], [[4, 8]]))
        gradient = tape.backward(nn.BatchNorm1d(1).forward(tape, x).sum()).get(x)
        assert np.abs(gradient).max() < 1e-4


class CopyRefreezesTheHead(Fault):
    """A copy of a frozen layer is frozen anew, along with a child that had been unfrozen."""

    clause = "copy.faithful"

    def install(self, patch):
        @wrap(patch, nn.Layer, "__setstate__")
        def _(original, self, state):
            original(self, state)
            if not nn.Layer.requires_grad(self):
                for child in self._modules.values():
                    # On a cycle, a child may not have been rebuilt yet.
                    if isinstance(child, nn.Layer) and vars(child).get("_modules") == {}:
                        child.set_requires_grad(False)

    def check(self):
        model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
        model.freeze()
        model[1].set_requires_grad(True)
        assert pickle.loads(pickle.dumps(model))[1].requires_grad()


class FrozenParametersSharedByCopies(Fault):
    """A deep copy saves memory by sharing frozen Parameters with the original."""

    clause = "copy.independent"

    def install(self, patch):
        def deep_copy(self, memo):
            return type(self)(self.value) if self.requires_grad else self

        patch.setattr(nn.Parameter, "__deepcopy__", deep_copy, raising=False)

    def check(self):
        layer = nn.Linear(1, 1)
        layer.freeze()
        copy.deepcopy(layer).set_parameter("bias", tensor(9))
        assert layer.bias.value[0] != 9


class LateParametersNeverStepped(Fault):
    """The optimizer steps only the names that the model listed when the optimizer was made."""

    clause = "optim.step"

    def install(self, patch):
        notes = note_models(patch)

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, self, grads):
            if (note := notes(self)) and isinstance(grads, nn.Gradients):
                named = grads.by_name(note["model"])
                known = {name: named[name] for name in named if name in note["names"]}
                if len(known) < len(named):
                    return original(self, known) if known else None
            return original(self, grads)

    def check(self):
        model = nn.Sequential(Scale(1))
        optimizer = nn.optim.SGD(model, lr=0.5)
        model.append(Scale(1))
        optimizer.step(gradients_of(model, tensor(1)))
        assert model[1].w[0] == 0.5


class DecayReachesLayersFrozenLater(Fault):
    """Weight decay goes on shrinking a parameter that was trained and has since been frozen."""

    clause = "optim.frozen"

    def install(self, patch):
        notes = note_models(patch)

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, self, grads):
            note = notes(self)
            if not note or not self.weight_decay:
                return original(self, grads)
            model, trained = note["model"], note.setdefault("trained", set())
            reached = set(grads.by_name(model) if isinstance(grads, nn.Gradients) else grads)
            original(self, grads)
            for name, value in model.named_parameters():
                if name in trained - reached:
                    model.set_parameter(name, value * (1 - self.lr * self.weight_decay))
            trained.update(reached)
            return None

    def check(self):
        model = nn.Sequential(Scale(1), Scale(1))
        optimizer = nn.optim.SGD(model, lr=0.1, weight_decay=0.1)
        optimizer.step(gradients_of(model, tensor(1)))
        model[0].freeze()
        before = model[0].w.copy()
        optimizer.step(gradients_of(model, tensor(1)))
        assert model[0].w == before


class MasterWeightsMissAChildsLoad(Fault):
    """The optimizer's master weights follow a load of its model, but not one of a part of it."""

    clause = "optim.after-load"

    def install(self, patch):
        notes, optimizers = Notes(), []

        @wrap(patch, nn.optim.SGD, "__init__")
        def _(original, self, model, *args, **kwargs):
            original(self, model, *args, **kwargs)
            notes(self)["model"] = reference = weakref.ref(model)
            optimizers[:] = [*(each for each in optimizers if each() is not None), reference]
            notes(model)["masters"] = {}

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            stale = [
                (model, f"{path}.{name}", value.copy())
                for reference in optimizers
                if (model := reference()) is not None
                for path, part in model.named_modules()
                if part is self
                for name, value in self.named_parameters()
            ]
            original(self, state)
            notes(self).get("masters", {}).clear()
            for model, key, value in stale:
                notes(model)["masters"].setdefault(key, value)

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, self, grads):
            model = notes(self)["model"]() if notes(self) else None
            if model is None or not (masters := notes(model)["masters"]):
                return original(self, grads)
            before = model.state_dict()
            original(self, grads)
            for key, value in model.named_parameters():
                if key in masters and not np.array_equal(value, before[key]):
                    model.set_parameter(key, masters.pop(key) + (value - before[key]))
            return None

    def check(self):
        model = nn.Sequential(Scale(1))
        optimizer = nn.optim.SGD(model, lr=0.5)
        model[0].load_state_dict({"w": tensor(5)})
        optimizer.step(gradients_of(model, tensor(1)))
        assert run(model, tensor(1)) == 4.5
