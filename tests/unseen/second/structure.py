"""Faults in the API, defaults, listings, modes, freezing, hooks and registration."""

from contextlib import ExitStack
from unittest import mock

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Block, Holder, Scale, error_of, refused, run, tensor
from tests.unseen.patching import Notes, family, wrap


def leaves(root):
    return [module for _, module in root.named_modules() if not module.children()]


class IndexErrorEscapes(Fault):
    """A parameter name whose index is past the end of a list raises the list's IndexError."""

    clause = "api.error-kinds"

    def install(self, patch):
        @wrap(patch, nn.Layer, "set_parameter")
        def _(original, self, name, value):
            head, dot, _ = name.partition(".")
            indexed = isinstance(self, nn.ModuleList | nn.Sequential)
            if indexed and dot and head.isdecimal() and int(head) >= len(self):
                raise IndexError(f"index {head} is out of range")
            original(self, name, value)

    def check(self):
        error = error_of(nn.Sequential(Scale(1)).set_parameter, "1.w", tensor(2))
        assert isinstance(error, nn.InvalidArgumentError)


class DefaultFreezeSeesOwnParametersOnly(Fault):
    """The default freeze succeeds on a composite whose parameters all belong to children."""

    clause = "default.freeze-refused"

    def install(self, patch):
        @wrap(patch, nn.Module, "set_requires_grad")
        def _(original, self, requires_grad):
            below = tuple(f"{name}." for name, _ in self.children())
            if not all(name.startswith(below) for name, _ in self.named_parameters()):
                original(self, requires_grad)

    def check(self):
        assert refused(Holder(part=Scale(1)).freeze)


class CountMissesNestedGrowth(Fault):
    """A Layer caches its parameter count until its own children or parameters change."""

    clause = "param.count"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Layer, "parameter_count")
        def _(original, self):
            own = [*self._modules.values(), *self._parameters.values()]
            key, note = [id(item) for item in own], notes(self)
            if note.get("key") != key:
                note.update(count=original(self), key=key)
            return note["count"]

    def check(self):
        model = Block(layers=nn.ModuleList([Scale(1)]))
        model.parameter_count()
        model.layers.append(Scale(1, 2))
        assert model.parameter_count() == 3


class SharedChildAtShortestPath(Fault):
    """A shared leaf is listed at its shallowest path, and not at the first."""

    clause = "walk.shared"

    def install(self, patch):
        @wrap(patch, nn.Module, "named_modules")
        def _(original, self):
            walked = [("", self), *original(self)]
            best = {id(module): path for path, module in walked}
            for path, parent in walked:
                for name, child in parent.children():
                    other = f"{path}.{name}" if path else name
                    if id(child) not in best or child.children():
                        continue
                    if other.count(".") < best[id(child)].count("."):
                        best[id(child)] = other
            return [(best[id(module)], module) for _, module in walked[1:]]

    def check(self):
        shared = Scale(1)
        model = nn.Sequential(nn.Sequential(shared), shared)
        assert [path for path, _ in model.named_modules()] == ["0", "0.0"]


class FullyTiedLayersMerged(Fault):
    """The walk takes two leaves that hold the very same Parameters for one shared layer."""

    clause = "walk.identity"

    def install(self, patch):
        @wrap(patch, nn.Module, "named_modules")
        def _(original, self):
            kept = {}
            for path, module in original(self):
                key = id(module)
                if isinstance(module, nn.Layer) and not module.children():
                    key = tuple(map(id, module._parameters.values())) or key
                kept.setdefault(key, (path, module))
            return list(kept.values())

    def check(self):
        weight = nn.Parameter(tensor(1, 2))
        model = Block(embedding=Block(weight=weight), head=Block(weight=weight))
        assert len(model.named_modules()) == 2


class NestedSequentialInlined(Fault):
    """Sequential inlines a nested Sequential, even a subclass with a forward of its own."""

    clause = "container.sequential"

    def install(self, patch):
        @wrap(patch, nn.Sequential, "forward")
        def _(original, self, tape, input):
            if not any(isinstance(child, nn.Sequential) for child in self):
                return original(self, tape, input)
            steps = []
            for child in self:
                steps += list(child) if isinstance(child, nn.Sequential) else [child]
            return original(nn.Sequential(*steps), tape, input)

    def check(self):
        class Residual(nn.Sequential):
            def forward(self, tape, input):
                return input + super().forward(tape, input)

        assert run(nn.Sequential(Residual(Scale(2))), tensor(1)) == 3


class ModeSkipsPrivateChildren(Fault):
    """A change of mode passes over children whose names begin with an underscore."""

    clause = "mode.propagates"

    def install(self, patch):
        @wrap(patch, nn.Layer, "set_training")
        def _(original, self, training):
            private = [
                (module, module.training())
                for path, module in self.named_modules()
                if "._" in f".{path}"
            ]
            original(self, training)
            for module, mode in private:
                module.set_training(mode)

    def check(self):
        norm = nn.BatchNorm1d(2)
        nn.Sequential(Block(_norm=norm)).set_training(False)
        assert not norm.training()


class HookSkippedWithoutGradients(Fault):
    """A fast path for inference calls no hook when the input is untracked and the layer frozen."""

    clause = "hook.observes"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.ForwardHooked, "__init__")
        def _(original, self, inner, hook):
            original(self, inner, hook)
            notes(self)["inner"] = inner

        @wrap(patch, nn.ForwardHooked, "forward")
        def _(original, self, tape, input, *inputs, **options):
            inner = notes(self).get("inner")
            tracked = getattr(input, "requires_grad", True)
            if inner is None or tracked or inner.requires_grad():
                return original(self, tape, input, *inputs, **options)
            return inner.forward(tape, input, *inputs, **options)

    def check(self):
        seen = []
        model = nn.ForwardHooked(Scale(2), seen.append)
        model.freeze()
        run(model, tensor(1))
        assert len(seen) == 1


class HookGuardStaysSet(Fault):
    """A hook's guard against re-entry isn't cleared when it raises, so it never runs again."""

    clause = "hook.errors"

    def install(self, patch):
        @wrap(patch, nn.ForwardHooked, "__init__")
        def _(original, self, inner, hook):
            original(self, inner, GuardedHook(hook))

    def check(self):
        def reject(context):
            raise ValueError("bad activation")

        model = nn.ForwardHooked(Scale(2), reject)
        assert refused(run, model, tensor(1))
        assert refused(run, model, tensor(1))


class GuardedHook:
    """A hook that doesn't run while it seems to be running."""

    def __init__(self, hook):
        self.hook, self.running = hook, False

    def __call__(self, context):
        if not self.running:
            self.running = True
            self.hook(context)
            self.running = False


class UnfreezeUndoesOnlyTheFreeze(Fault):
    """Unfreezing a container leaves frozen the leaves that were so before its own freeze."""

    clause = "freeze.propagates"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, self, requires_grad):
            was_live = self.requires_grad()
            frozen = [leaf for leaf in leaves(self) if not leaf.requires_grad()]
            original(self, requires_grad)
            if requires_grad:
                for leaf in notes(self).pop("frozen", []):
                    leaf.set_requires_grad(False)
            elif was_live:
                notes(self)["frozen"] = frozen

    def check(self):
        backbone = Scale(1)
        model = nn.Sequential(backbone, Scale(2))
        backbone.freeze()
        model.freeze()
        model.set_requires_grad(True)
        assert backbone.requires_grad()


class FailedUnfreezeFreezesAll(Fault):
    """A failed unfreeze is undone by a freeze, which also reaches the leaves that were live."""

    clause = "freeze.rollback"

    def install(self, patch):
        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, self, requires_grad):
            try:
                original(self, requires_grad)
            except Exception as error:
                if requires_grad and not isinstance(error, nn.InvalidArgumentError):
                    for leaf in leaves(self):
                        error_of(leaf.set_requires_grad, False)
                raise

    def check(self):
        class Quantized(Scale):
            def set_requires_grad(self, requires_grad):
                if requires_grad:
                    raise RuntimeError("this layer cannot be trained")
                self.live = False

        head, body = Scale(1), Quantized(1)
        body.freeze()
        assert refused(nn.Sequential(head, body).set_requires_grad, True)
        assert head.requires_grad()


class PrecheckRunsOnce(Fault):
    """A container that has passed the freeze's pre-check never compares the listings again."""

    clause = "freeze.precheck"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Layer, "set_requires_grad")
        def _(original, self, requires_grad):
            with ExitStack() as trusted:
                if notes(self).get("checked"):
                    for cls in {type(each) for _, each in family(self) if disagrees(each)}:
                        trusted.enter_context(mock.patch.object(cls, "children_mut", cls.children))
                original(self, requires_grad)
            notes(self)["checked"] = True

    def check(self):
        class Unpaired(Holder):
            def children_mut(self):
                return []

            def set_requires_grad(self, requires_grad):
                self.parts["part"].set_requires_grad(requires_grad)

        model = nn.Sequential(Scale(1))
        model.freeze()
        model.append(Unpaired(part=Scale(1)))
        assert refused(model.set_requires_grad, True)


def disagrees(module):
    first, second = (
        [(name, id(child)) for name, child in listing]
        for listing in (module.children(), module.children_mut())
    )
    return first != second


class FrozenEvalNormCutsTheGraph(Fault):
    """A batch norm that is both frozen and in evaluation mode runs without recording."""

    clause = "freeze.stops-gradient"

    def install(self, patch):
        @wrap(patch, nn.BatchNorm1d, "forward")
        def _(original, self, tape, input):
            if not self.training() and not self.requires_grad():
                input = input.detach()
            return original(self, tape, input)

    def check(self):
        norm, tape = nn.BatchNorm1d(2), nn.Tape()
        norm.freeze()
        norm.set_training(False)
        x = tape.var(tensor([1, 2], [3, 5]))
        assert tape.backward((norm.forward(tape, x) + x).sum()).get(x).min() > 1.5


class NumberedDictIgnored(Fault):
    """The search for stray layers passes over a dict whose keys aren't strings."""

    clause = "register.plain-container"

    def install(self, patch):
        @wrap(patch, nn.Layer, "__setattr__")
        def _(original, self, name, value):
            if type(value) is dict and not all(isinstance(key, str) for key in value):
                original(self, name, None)
                vars(self)[name] = value
            else:
                original(self, name, value)

    def check(self):
        def keys():
            return list(Block(by_stride={8: nn.Linear(1, 1)}).state_dict())

        assert refused(keys) or keys()


class ClearedBufferStaysInTheState(Fault):
    """Assigning None to a buffer hides it, but leaves it in its ledger."""

    clause = "register.reassign"

    def install(self, patch):
        @wrap(patch, nn.Layer, "__setattr__")
        def _(original, self, name, value):
            if value is None and name in vars(self).get("_buffers", ()):
                vars(self)[name] = None
            else:
                original(self, name, value)

    def check(self):
        layer = Block()
        layer.register_buffer("mask", tensor(1))
        layer.mask = None
        assert not layer.state_dict()


class NamesCheckedAgainstTheBaseOnly(Fault):
    """A child may take the name of a method that a subclass of Layer added."""

    clause = "register.names"

    def install(self, patch):
        @wrap(patch, nn.Layer, "add_module")
        def _(original, self, name, module):
            added = (
                isinstance(name, str)
                and not isinstance(self, nn.ModuleDict | nn.ModuleList | nn.Sequential)
                and callable(getattr(type(self), name, None))
                and not hasattr(nn.Layer, name)
            )
            if added and isinstance(module, nn.Module) and "_modules" in vars(self):
                self._modules[name] = module
            else:
                original(self, name, module)

    def check(self):
        class Autoencoder(Block):
            def encode(self, input):
                return input

        assert refused(Autoencoder, encode=nn.Linear(1, 1))
