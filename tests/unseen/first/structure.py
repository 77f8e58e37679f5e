"""Faults in walks, containers and hooks."""

from collections import deque
from collections.abc import Mapping

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Scale, gradients_of, run, tensor
from tests.unseen.patching import Notes, wrap


class SharedChildGetsItsShortestPath(Fault):
    """Paths are handed out breadth first, so a shared module is named by its shallowest one."""

    clause = "walk.shared"

    def install(self, patch):
        @wrap(patch, nn.Module, "named_modules")
        def _(original, root):
            listing = original(root)
            paths, queue = {id(root): ""}, deque([("", root)])
            while queue:
                prefix, module = queue.popleft()
                for name, child in module.children():
                    if id(child) not in paths:
                        paths[id(child)] = prefix + name
                        queue.append((f"{prefix}{name}.", child))
            return [(paths.get(id(module), path), module) for path, module in listing]

    def check(self):
        shared = Scale(1)
        model = nn.Sequential(nn.Sequential(shared), shared)
        assert [path for path, _ in model.named_modules()] == ["0", "0.0"]


class RepeatedChildIsGivenOnce(Fault):
    """`children` drops a child that stands at two positions, as PyTorch's `named_children` does."""

    clause = "walk.children"

    def install(self, patch):
        @wrap(patch, nn.Layer, "children", "children_mut")
        def _(original, module):
            first = {}
            for name, child in original(module):
                first.setdefault(id(child), (name, child))
            return list(first.values())

    def check(self):
        shared = nn.ReLU()
        model = nn.Sequential(shared, Scale(1), shared)
        assert [name for name, _ in model.children()] == ["0", "1", "2"]


class SequentialIsBuiltOnce(Fault):
    """Sequential fixes its length at the first forward, like a traced graph, and skips
    later appends.
    """

    clause = "container.sequential"

    def install(self, patch):
        notes = Notes()

        @wrap(patch, nn.Sequential, "forward")
        def _(original, module, tape, input):
            steps = [child for _, child in module.children()]
            length = notes(module).setdefault("length", len(steps))
            built = nn.Sequential(*steps[:length]) if length < len(steps) else module
            return original(built, tape, input)

    def check(self):
        model = nn.Sequential(Scale(2))
        run(model, tensor(1))
        model.append(Scale(3))
        assert run(model, tensor(1))[0] == 6


class FirstOfTwoPairsWins(Fault):
    """ModuleDict's constructor uses `setdefault`, so overrides that follow defaults are lost."""

    clause = "container.dict-keys"

    def install(self, patch):
        @wrap(patch, nn.ModuleDict, "__init__")
        def _(original, module, modules=()):
            if isinstance(modules, Mapping | nn.ModuleDict):
                return original(module, modules)
            first = {}
            for key, child in modules:
                first.setdefault(key, child)
            return original(module, first)

    def check(self):
        override = Scale(2)
        model = nn.ModuleDict([("head", Scale(1)), ("head", override)])
        assert model.children()[0][1] is override


class ZeroGradientCountsAsNone(Fault):
    """`by_name` tells an unreached parameter by a gradient of all zeros, and drops reached
    ones too.
    """

    clause = "container.trains"

    def install(self, patch):
        @wrap(patch, nn.Gradients, "by_name")
        def _(original, gradients, module):
            named = original(gradients, module)
            return {name: value for name, value in named.items() if value.any() or not value.size}

    def check(self):
        model = nn.Sequential(Scale(2), Scale(0))
        assert gradients_of(model, tensor(1)).by_name(model).keys() == {"0.w", "1.w"}


class WrapperSkipsAModeThatItAlreadyHas(Fault):
    """ForwardHooked passes a mode on only if it differs from the inner module's own."""

    clause = "hook.transparent"

    def install(self, patch):
        @wrap(patch, nn.ForwardHooked, "set_training")
        def _(original, module, training):
            if not module.children() or module.training() != training:
                original(module, training)

    def check(self):
        child = nn.BatchNorm1d(2)
        model = nn.ForwardHooked(nn.Sequential(child), print)
        child.set_training(False)
        model.set_training(True)
        assert child.training()


class _SlowPathHook:
    def __init__(self, inner, hook):
        self.inner, self.hook = inner, hook

    def __call__(self, context):
        if self.inner.training() or self.inner.requires_grad():
            self.hook(context)


class InferenceFastPathSkipsHooks(Fault):
    """A frozen module in evaluation mode takes a fast path without hooks, as fused layers do."""

    clause = "hook.observes"

    def install(self, patch):
        @wrap(patch, nn.ForwardHooked, "__init__")
        def _(original, module, inner, hook):
            original(module, inner, _SlowPathHook(inner, hook))

    def check(self):
        seen = []
        model = nn.ForwardHooked(nn.Linear(1, 1), seen.append)
        model.freeze()
        model.set_training(False)
        run(model, tensor([1]))
        assert len(seen) == 1
