"""Faults in built-in layers, copies and the optimizer."""

import copy
import pickle
from contextlib import suppress

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Scale, gradients_of, run, tensor
from tests.unseen.patching import Notes, wrap


class FrozenBatchNormDetachesItsStatistics(Fault):
    """A frozen batch norm uses evaluation's backward rule, though it trains on batch statistics."""

    clause = "builtin.gradients"

    def install(self, patch):
        @wrap(patch, nn.BatchNorm1d, "forward")
        def _(original, norm, tape, input):
            output = original(norm, tape, input)
            if norm.requires_grad() or not norm.training() or norm.weight is None:
                return output
            variance = input.value.var(axis=(0, *range(2, input.ndim)), keepdims=True)
            slope = norm.weight.value.reshape(variance.shape) / np.sqrt(variance + norm.eps)
            return output.detach() + (input - input.detach()) * tape.var_no_grad(slope)

    def check(self):
        norm, tape, batch = nn.BatchNorm1d(1), nn.Tape(), tensor([0], [1], [3])
        norm.freeze()
        x = tape.var(batch)
        gradient = tape.backward(norm.forward(tape, x).sum()).get(x)
        step = tensor([0.01], [0], [0])
        slope = (run(norm, batch + step).sum() - run(norm, batch - step).sum()) / 0.02
        assert abs(gradient[0, 0] - slope) < 0.01


class RebuiltParentRefreezesItsChildren(Fault):
    """A copy gets its flag back through the setter, which freezes a head that had been thawed."""

    clause = "copy.faithful"

    def install(self, patch):
        @wrap(patch, nn.Layer, "__setstate__")
        def _(original, layer, state):
            original(layer, state)
            # On a cycle, a child may not have been rebuilt yet.
            with suppress(Exception):
                thawed = any(child.requires_grad() for _, child in layer.children())
                if thawed and not layer.requires_grad():
                    layer.set_requires_grad(False)

    def check(self):
        head = nn.Linear(2, 1)
        model = nn.Sequential(nn.Linear(2, 2), head)
        model.freeze()
        head.set_requires_grad(True)
        assert pickle.loads(pickle.dumps(model)).children()[1][1].requires_grad()


class DeepCopySharesFrozenParameters(Fault):
    """A deep copy saves memory by sharing frozen Parameters, which a load then changes in both."""

    clause = "copy.independent"

    def install(self, patch):
        def deepcopy(parameter, memo):
            return type(parameter)(parameter.value) if parameter.requires_grad else parameter

        patch.setattr(nn.Parameter, "__deepcopy__", deepcopy, raising=False)

    def check(self):
        model = nn.Linear(1, 1)
        model.freeze()
        copy.deepcopy(model).load_state_dict({"weight": tensor([7]), "bias": tensor(7)})
        assert model.state_dict()["bias"][0] != 7


class OptimizerListsLiveParametersOnce(Fault):
    """What was frozen when the optimizer was made never trains, as with a filtered
    parameter list.
    """

    clause = "optim.step"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.optim.SGD, "__init__")
        def _(original, optimizer, model, *args, **settings):
            original(optimizer, model, *args, **settings)
            leaves = [each for _, each in model.named_modules() if not each.children()] or [model]
            notes(optimizer)["left out"] = [leaf for leaf in leaves if not leaf.requires_grad()]

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, optimizer, grads):
            thawed = [leaf for leaf in notes(optimizer).get("left out", ()) if leaf.requires_grad()]
            before = [
                (leaf, name, value.copy())
                for leaf in thawed
                for name, value in leaf.named_parameters()
            ]
            original(optimizer, grads)
            for leaf, name, value in before:
                leaf.set_parameter(name, value)

    def check(self):
        backbone = Scale(2)
        model = nn.Sequential(backbone, Scale(1))
        backbone.freeze()
        optimizer = nn.optim.SGD(model, lr=0.5)
        backbone.set_requires_grad(True)
        optimizer.step(gradients_of(model, tensor(1)))
        assert backbone.w[0] == 1.5


class MasterWeightsOutliveALoad(Fault):
    """From its first step the optimizer keeps master weights, as in mixed precision, past
    any load.
    """

    clause = "optim.after-load"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.optim.SGD, "__init__")
        def _(original, optimizer, model, *args, **settings):
            original(optimizer, model, *args, **settings)
            notes(optimizer).update(model=model, masters={})

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, optimizer, grads):
            if not notes(optimizer):
                return original(optimizer, grads)
            model, masters = notes(optimizer)["model"], notes(optimizer)["masters"]
            before = {name: value.copy() for name, value in model.named_parameters()}
            original(optimizer, grads)
            for name, value in model.named_parameters():
                if np.array_equal(value, before[name]):
                    continue
                master = masters.get(name, before[name])
                if master.shape == value.shape and not np.array_equal(master, before[name]):
                    value = np.asarray(master + (value - before[name]))
                    model.set_parameter(name, value)
                masters[name] = value.copy()
            return None

    def check(self):
        model = Scale(1)
        optimizer = nn.optim.SGD(model, lr=0.5)
        optimizer.step(gradients_of(model, tensor(1)))
        model.load_state_dict({"w": tensor(10)})
        optimizer.step(gradients_of(model, tensor(1)))
        assert model.w[0] == 9.5
