"""Faults in built-in layers, copies and the optimizer."""

import copy
import pickle

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Block, Function, Scale, gradients_of, run, scratch_file, tensor
from tests.unseen.patching import Notes, family, wrap, wrap_function


def note_models(patch, on_creation=lambda model: {}):
    """Give notes that hold each SGD's model, and what `on_creation` says of it."""
    notes = Notes()

    @wrap(patch, nn.optim.SGD, "__init__")
    def _(original, optimizer, model, *args, **kwargs):
        original(optimizer, model, *args, **kwargs)
        notes(optimizer).update(on_creation(model), model=model)

    return notes


def layers_of(model):
    return [(prefix, each) for prefix, each in family(model) if isinstance(each, nn.Layer)]


def named(grads, model):
    return grads.by_name(model) if isinstance(grads, nn.Gradients) else dict(grads)


class FrozenNormHasConstantStatistics(Fault):
    """A frozen batch norm in training mode takes the batch's statistics for constants."""

    clause = "builtin.gradients"

    def install(self, patch):
        @wrap(patch, nn.BatchNorm1d, "forward")
        def _(original, norm, tape, input):
            output = original(norm, tape, input)
            if norm.requires_grad() or not norm.training() or norm.weight is None:
                return output
            variance = input.value.var((0, *range(2, input.ndim)), keepdims=True)
            slope = norm.weight.value.reshape(variance.shape) / np.sqrt(variance + norm.eps)
            value = output.value
            return tape.custom(Function(lambda x: value, lambda g, x: [g * slope]), [input])

    def check(self):
        norm, tape = nn.BatchNorm1d(1), nn.Tape()
        norm.freeze()
        x = tape.var(tensor([1], [2], [4]))
        # The outputs of a batch add up to a constant.
        assert np.allclose(tape.backward(norm.forward(tape, x).sum()).get(x), 0, atol=1e-4)


class CopySortsChildrenAsTexts(Fault):
    """A Sequential is copied with its children sorted by name, which puts "10" before "2"."""

    clause = "copy.faithful"

    def install(self, patch):
        @wrap(patch, nn.Sequential, "__getstate__")
        def _(original, model):
            return original(model) | {"_modules": dict(sorted(model._modules.items()))}

    def check(self):
        model = nn.Sequential(*(Scale(1) for _ in range(9)), Scale(-1), nn.ReLU())
        assert run(pickle.loads(pickle.dumps(model)), tensor(-2)) == run(model, tensor(-2))


class CopiesShareFrozenParameters(Fault):
    """A deep copy shares frozen parameters with the original, to save memory."""

    clause = "copy.independent"

    def install(self, patch):
        def deepcopy(parameter, memo):
            return type(parameter)(parameter.value) if parameter.requires_grad else parameter

        patch.setattr(nn.Parameter, "__deepcopy__", deepcopy, raising=False)

    def check(self):
        model = Block(w=nn.Parameter(tensor(1)))
        model.freeze()
        copy.deepcopy(model).load_state_dict({"w": tensor(2)})
        assert model.w.value[0] == 1


class OptimizerFiltersAtCreation(Fault):
    """An optimizer leaves out for good the parameters that were frozen when it was made."""

    clause = "optim.step"

    def install(self, patch):
        def frozen_names(model):
            names = {
                prefix + name
                for prefix, module in family(model)
                if not module.children() and not module.requires_grad()
                for name, _ in module.named_parameters()
            }
            return {"left_out": names}

        notes = note_models(patch, frozen_names)

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, optimizer, grads):
            left_out = notes(optimizer).get("left_out")
            given = named(grads, notes(optimizer)["model"]) if left_out else {}
            if not given or left_out.isdisjoint(given):
                original(optimizer, grads)
            elif kept := {name: each for name, each in given.items() if name not in left_out}:
                original(optimizer, kept)

    def check(self):
        backbone = Scale(1)
        model = nn.Sequential(backbone, Scale(1))
        backbone.freeze()
        optimizer = nn.optim.SGD(model, lr=0.5)
        backbone.set_requires_grad(True)
        optimizer.step(gradients_of(model, tensor(1)))
        assert backbone.w[0] == 0.5


class AliasInOneLayerStepsTwice(Fault):
    """Ties are found between layers only, so a parameter with two names in one moves twice."""

    clause = "optim.tied"

    def install(self, patch):
        notes = note_models(patch)

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, optimizer, grads):
            model, times = notes(optimizer).get("model"), {}
            for prefix, layer in () if model is None else layers_of(model):
                held = list(layer._parameters.values())
                times |= {prefix + name: held.count(p) for name, p in layer._parameters.items()}
            if any(count > 1 for count in times.values()):
                grads = {name: g * times.get(name, 1) for name, g in named(grads, model).items()}
            original(optimizer, grads)

    def check(self):
        shared = nn.Parameter(tensor(1))
        model, tape = Block(embedding=shared, head=shared), nn.Tape()
        gradients = tape.backward((tape.var(model.embedding) + tape.var(model.head)).sum())
        nn.optim.SGD(model, lr=0.25).step(gradients)
        assert shared.value[0] == 0.5


class MomentumCoastsThroughAFreeze(Fault):
    """With momentum, a layer that is frozen in mid-run goes on moving by what it had gathered."""

    clause = "optim.frozen"

    def install(self, patch):
        notes = note_models(patch)

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, optimizer, grads):
            original(optimizer, grads)
            model = notes(optimizer).get("model")
            if model is None or not optimizer.momentum:
                return
            state = optimizer.state_dict()
            coasted = notes(optimizer).setdefault("coasted", {})
            for prefix, module in family(model):
                if module.children() or module.requires_grad():
                    continue
                for name, value in module.named_parameters():
                    velocity = state.get(f"momentum_buffer.{prefix}{name}")
                    if velocity is not None and velocity.any():
                        steps = coasted[prefix + name] = coasted.get(prefix + name, 0) + 1
                        drift = optimizer.lr * optimizer.momentum**steps * velocity
                        module.set_parameter(name, np.asarray(value - drift, np.float32))

    def check(self):
        backbone = Scale(1)
        model = nn.Sequential(backbone, Scale(1))
        optimizer = nn.optim.SGD(model, lr=0.5, momentum=0.9)
        optimizer.step(gradients_of(model, tensor(1)))
        backbone.freeze()
        optimizer.step(gradients_of(model, tensor(1)))
        assert backbone.w[0] == 0.5


class MasterWeightsMissFileLoads(Fault):
    """An optimizer keeps master weights from its first step on, and `load` doesn't renew them."""

    clause = "optim.after-load"

    def install(self, patch):
        notes = note_models(patch)

        @wrap_function(patch, "load")
        def _(original, model, *args, **kwargs):
            stepped = notes(model).get("stepped")
            before = {n: np.array(a) for n, a in model.named_parameters()} if stepped else {}
            report = original(model, *args, **kwargs)
            for own in stepped.values() if stepped else ():
                own.setdefault("masters", before)
            return report

        @wrap(patch, nn.optim.SGD, "step")
        def _(original, optimizer, grads):
            own = notes(optimizer)
            if masters := own.pop("masters", None):
                grads = named(grads, own["model"])
                for name in grads.keys() & masters.keys():
                    own["model"].set_parameter(name, masters[name].copy())
            original(optimizer, grads)
            if "model" in own:
                notes(own["model"]).setdefault("stepped", {})[id(optimizer)] = own

    def check(self):
        model = Scale(1)
        optimizer = nn.optim.SGD(model, lr=0.5)
        optimizer.step(gradients_of(model, tensor(1)))
        with scratch_file() as path:
            nn.save(Scale(8), path)
            nn.load(model, path)
        optimizer.step(gradients_of(model, tensor(1)))
        assert model.w[0] == 7.5
