"""Faults in modes, freezes, walks, containers, hooks and registration."""

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Block, Holder, Scale, refused, run, tensor
from tests.unseen.patching import Notes, wrap


def descendants(root):
    return [module for _, module in root.named_modules()]


def same_children(first, second):
    return [(name, id(child)) for name, child in first] == [
        (name, id(child)) for name, child in second
    ]


class FrozenNormStaysInEvaluation(Fault):
    """A parent's switch back to training mode passes over frozen batch norms."""

    clause = "mode.propagates"

    def install(self, patch):
        @wrap(patch, nn.Layer, "set_training")
        def _(original, layer, training):
            norms = [each for each in descendants(layer) if isinstance(each, nn.BatchNorm1d)]
            pinned = [norm for norm in norms if not norm.requires_grad() and not norm.training()]
            original(layer, training)
            for norm in pinned:
                original(norm, False)

    def check(self):
        norm = nn.BatchNorm1d(2)
        model = nn.Sequential(norm)
        model.set_training(False)
        norm.freeze()
        model.set_training(True)
        assert norm.training()


class UnfreezeOnlyUndoesTheFreeze(Fault):
    """Unfreezing a frozen container brings back the flags from before its freeze."""

    clause = "freeze.propagates"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, layer, requires_grad):
            was_live = layer.requires_grad()
            leaves = [each for each in descendants(layer) if not each.children()]
            frozen = [leaf for leaf in leaves if not leaf.requires_grad()]
            original(layer, requires_grad)
            if requires_grad:
                for leaf in notes(layer).pop("frozen", ()):
                    if any(leaf is each for each in frozen):
                        leaf.set_requires_grad(False)
            elif was_live:
                notes(layer)["frozen"] = frozen

    def check(self):
        backbone = nn.Linear(2, 2)
        model = nn.Sequential(backbone, nn.Linear(2, 1))
        backbone.freeze()
        model.freeze()
        model.set_requires_grad(True)
        assert backbone.requires_grad()


class RollbackCatchesTheUsualErrors(Fault):
    """A freeze is rolled back for ValueError and RuntimeError, and for no other error."""

    clause = "freeze.rollback"

    def install(self, patch):
        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, layer, requires_grad):
            try:
                original(layer, requires_grad)
            except (ValueError, RuntimeError, nn.AutodiffError):
                raise
            except Exception:
                for module in descendants(layer):
                    if not module.children() and refused(module.set_requires_grad, requires_grad):
                        break
                raise

    def check(self):
        class Remote(Scale):
            def set_requires_grad(self, requires_grad):
                raise OSError("the device is gone")

        first = Scale(1)
        assert refused(nn.Sequential(first, Remote(1)).freeze)
        assert first.requires_grad()


class PrecheckRunsOnce(Fault):
    """A container that was once frozen or unfrozen never compares listings of children again."""

    clause = "freeze.precheck"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, layer, requires_grad):
            with patch.context() as trusting:
                for module in descendants(layer) if notes(layer) else ():
                    if not same_children(module.children(), module.children_mut()):
                        trusting.setattr(type(module), "children_mut", type(module).children)
                original(layer, requires_grad)
            notes(layer)["checked"] = True

    def check(self):
        class Unpaired(Holder):
            def children_mut(self):
                return []

        model = nn.Sequential(Scale(1))
        model.freeze()
        model.append(Unpaired(act=nn.ReLU()))
        assert refused(model.set_requires_grad, True)


class WalkIsCachedByDirectChildren(Fault):
    """A Layer's `named_modules` is cached until its own children change, but not theirs."""

    clause = "walk.order"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Layer, "named_modules")
        def _(original, layer):
            cache, children = notes(layer), layer.children()
            if not cache or not same_children(cache["children"], children):
                cache.update(children=children, listing=original(layer))
            return list(cache["listing"])

    def check(self):
        blocks = nn.ModuleList([Scale(1)])
        model = Block(blocks=blocks)
        model.named_modules()
        blocks.append(Scale(2))
        assert [name for name, _ in model.named_modules()] == ["blocks", "blocks.0", "blocks.1"]


class NestedSequentialsAreInlined(Fault):
    """Sequential runs a nested Sequential's children itself, past a subclass's own forward."""

    clause = "container.sequential"

    def install(self, patch):
        @wrap(patch, nn.Sequential, "forward")
        def _(original, model, tape, input):
            for _, child in model.children():
                if isinstance(child, nn.Sequential):
                    input = nn.Sequential.forward(child, tape, input)
                else:
                    input = original(nn.Sequential(child), tape, input)
            return input

    def check(self):
        class Residual(nn.Sequential):
            def forward(self, tape, input):
                return input + super().forward(tape, input)

        assert run(nn.Sequential(Residual(Scale(2))), tensor(1))[0] == 3


class HookFiresOncePerTape(Fault):
    """A hook hears only of a layer's first forward on a tape, so recomputation isn't seen twice."""

    clause = "hook.observes"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.ForwardHooked, "__init__")
        def _(original, wrapper, inner, hook):
            original(wrapper, inner, hook)
            notes(wrapper)["inner"] = inner

        @wrap(patch, nn.ForwardHooked, "forward")
        def _(original, wrapper, tape, *inputs, **options):
            inner = notes(wrapper).get("inner")
            if inner is not None and id(wrapper) in notes(tape):
                return inner.forward(tape, *inputs, **options)
            output = original(wrapper, tape, *inputs, **options)
            notes(tape)[id(wrapper)] = wrapper
            return output

        @wrap(patch, nn.Tape, "reset")
        def _(original, tape):
            original(tape)
            notes(tape).clear()

    def check(self):
        seen = []
        cell = nn.ForwardHooked(Scale(2), seen.append)
        run(nn.Sequential(cell, cell), tensor(1))
        assert len(seen) == 2


class WrapperLoadsByItself(Fault):
    """ForwardHooked inherits the default `load_state_dict`, past the inner module's override."""

    clause = "hook.transparent"

    def install(self, patch):
        @wrap(patch, nn.ForwardHooked, "load_state_dict")
        def _(original, wrapper, state):
            nn.Module.load_state_dict(wrapper, state)

    def check(self):
        class Migrating(Scale):
            def load_state_dict(self, state):
                super().load_state_dict({"w": state["gamma"]} if "gamma" in state else state)

        watched = nn.ForwardHooked(Migrating(1), lambda context: None)
        assert not refused(watched.load_state_dict, {"gamma": tensor(2)})


class NoneOnlyHidesABuffer(Fault):
    """Assigning None to a buffer's name hides the buffer, which stays in the state."""

    clause = "register.reassign"

    def install(self, patch):
        @wrap(patch, nn.Layer, "__setattr__")
        def _(original, layer, name, value):
            if value is None and name in vars(layer).get("_buffers", ()):
                vars(layer)[name] = None
            else:
                original(layer, name, value)

    def check(self):
        layer = Block()
        layer.register_buffer("cache", np.zeros(2))
        layer.cache = None
        assert not layer.state_dict()


class FirstItemSpeaksForTheList(Fault):
    """A list or tuple counts as plain data if its first item is None, a text or a number."""

    clause = "register.plain-container"

    def install(self, patch):
        @wrap(patch, nn.Layer, "__setattr__")
        def _(original, layer, name, value):
            filled = type(value) in (list, tuple) and len(value) > 0
            if filled and isinstance(value[0], str | int | float | None):
                original(layer, name, tuple(value[:1]))
                if name in vars(layer):
                    vars(layer)[name] = value
            else:
                original(layer, name, value)

    def check(self):
        assert refused(lambda: Block(shortcuts=[None, nn.Linear(2, 2)]).state_dict())


class OnlyBaseMethodsAreReserved(Fault):
    """A child's name is checked against Layer's methods, and not against a subclass's."""

    clause = "register.names"

    def install(self, patch):
        @wrap(patch, nn.Layer, "add_module")
        def _(original, layer, name, module):
            owners = [cls for cls in type(layer).__mro__ if name in vars(cls)]
            users = owners and not any(cls.__module__.startswith("reference") for cls in owners)
            if users and callable(getattr(type(layer), name)) and "_modules" in vars(layer):
                layer._modules[name] = module
            else:
                original(layer, name, module)

    def check(self):
        class Autoencoder(Block):
            def encode(self, input):
                return input

        assert refused(Autoencoder, encode=nn.Linear(2, 1))
