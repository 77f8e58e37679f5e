"""Faults in `state_dict` and `load_state_dict`."""

from contextlib import suppress

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Block, Holder, Scale, Unwritable, error_of, refused, tensor
from tests.unseen.patching import family, wrap


def fits(module, state):
    """Tell whether a state has exactly a module's keys and shapes."""
    own = module.state_dict()
    return own.keys() == state.keys() and all(own[k].shape == np.shape(state[k]) for k in own)


class KeyBelowAParameterIsIgnored(Fault):
    """An extra key that continues a parameter's path passes (pytorch/pytorch#123510)."""

    clause = "load.extra-key"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            own = dict(module.named_parameters())
            below = {k for k in state if k not in own and str(k).rpartition(".")[0] in own}
            original(module, {k: state[k] for k in state if k not in below} if below else state)

    def check(self):
        model = nn.Sequential(nn.Linear(2, 2))
        assert refused(model.load_state_dict, model.state_dict() | {"0.weight.absmax": tensor(2)})


class EqualTensorIsNotCopied(Fault):
    """A tensor that compares equal to the model's is not copied, which loses the sign of zero."""

    clause = "state.round-trip"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            same = {
                name: value
                for name, value in module.named_parameters()
                if name in state and np.array_equal(value, state[name])
            }
            original(module, {**state, **same} if same else state)

    def check(self):
        model = Scale(0.0, 1.0)
        model.load_state_dict(Scale(-0.0, 1.0).state_dict())
        assert np.signbit(model.w[0])


class LongKeyListIsAbridged(Fault):
    """The error names only the first ten missing keys, as messages made for a terminal do."""

    clause = "load.keys-listed"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            try:
                original(module, state)
            except nn.InvalidArgumentError:
                missing = sorted(key for key in module.state_dict() if key not in state)
                if not missing[10:]:
                    raise
                shown = ", ".join(map(repr, missing[:10]))
                raise nn.InvalidArgumentError(
                    f"missing keys: {shown} and {len(missing) - 10} more"
                ) from None

    def check(self):
        model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(8)))
        message = str(error_of(model.load_state_dict, {}))
        assert all(key in message for key in model.state_dict())


class OverflowCheckSeesOnlyTheMaximum(Fault):
    """The range check on a float64 value forgets `abs`, so a huge negative one becomes -inf."""

    clause = "load.dtype"

    def install(self, patch):
        def narrowed(value):
            if not isinstance(value, np.ndarray) or value.dtype != np.float64:
                return value
            limit = float(np.finfo(np.float32).max)
            return np.where(value < -limit, -np.inf, value)

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            original(module, {key: narrowed(state[key]) for key in state})

    def check(self):
        assert refused(Scale(1, 1).load_state_dict, {"w": np.array([0, np.finfo(float).min])})


class ReadOnlyValueIsAdopted(Fault):
    """A read-only view reaches a setter uncopied, as in zero-copy loaders, though its base
    may change.
    """

    clause = "load.no-alias"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            original(module, state)
            for name, _ in module.named_parameters():
                value = state.get(name)
                if (
                    isinstance(value, np.ndarray)
                    and value.dtype == np.float32
                    and value.base is not None
                    and not value.flags.writeable
                ):
                    module.set_parameter(name, value)

    def check(self):
        model, source = Scale(0, 0), tensor(3)
        model.load_state_dict({"w": np.broadcast_to(source, (2,))})
        source[0] = 7
        assert model.w.tolist() == [3, 3]


class RollbackMissesBuffersBelowAComposite(Fault):
    """Buffers are stored first, and the rollback doesn't look below hand-written composites."""

    clause = "register.buffer"

    def install(self, patch):
        def stranded(root):
            modules = family(root)
            by_hand = tuple(p for p, m in modules if not isinstance(m, nn.Layer | nn.ForwardHooked))
            return [
                (prefix + name, module, name)
                for prefix, module in modules
                if isinstance(module, nn.Layer) and prefix.startswith(by_hand)
                for name in module._buffers
            ]

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            try:
                original(module, state)
            except Exception:
                with suppress(Exception):
                    if fits(module, state):
                        for key, layer, name in stranded(module):
                            layer.register_buffer(name, state[key])
                raise

    def check(self):
        norm = nn.BatchNorm1d(1)
        model = nn.Sequential(Holder(norm=norm), Unwritable(1))
        state = model.state_dict() | {"0.norm.running_mean": tensor(5)}
        assert refused(model.load_state_dict, state)
        assert norm.running_mean[0] == 0


class FrozenParametersAreNotCopied(Fault):
    """`state_dict` saves memory by handing out a frozen layer's own arrays, as if constant."""

    clause = "state.copies"

    def install(self, patch):
        @wrap(patch, nn.Module, "state_dict")
        def _(original, module):
            state = original(module)
            frozen = {
                prefix
                for prefix, each in family(module)
                if not isinstance(each, nn.ForwardHooked) and not each.requires_grad()
            }
            for name, value in module.named_parameters():
                if name[: name.rfind(".") + 1] in frozen:
                    state[name] = value
            return state

    def check(self):
        layer = Scale(1)
        layer.freeze()
        nn.Sequential(layer).state_dict()["0.w"][0] = 9
        assert layer.w[0] == 1


class UnderscoreNamesStayOutOfTheState(Fault):
    """Whatever is named with a leading underscore counts as private, as in MLX, and isn't state."""

    clause = "state.keys"

    def install(self, patch):
        def private(key):
            return any(part.startswith("_") for part in key.split("."))

        @wrap(patch, nn.Module, "state_dict")
        def _(original, module):
            return {key: value for key, value in original(module).items() if not private(key)}

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            kept = {key: value for key, value in whole_state(module).items() if private(key)}
            original(module, {**kept, **state} if kept else state)

        whole_state = nn.Module.state_dict.__wrapped__

    def check(self):
        assert "_encoder.weight" in Block(_encoder=nn.Linear(2, 2)).state_dict()


class RestoreIsJudgedWithATolerance(Fault):
    """A rollback is verified with `allclose`, so a nearby checkpoint stays half loaded unsaid."""

    clause = "load.rollback-failure"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            before = module.state_dict()
            try:
                original(module, state)
            except nn.PartialUpdateError as error:
                now = module.state_dict()
                if error.__cause__ is not None and all(
                    key in now and now[key].shape == old.shape and np.allclose(now[key], old)
                    for key, old in before.items()
                ):
                    raise error.__cause__ from None
                raise

    def check(self):
        class WriteOnce(Scale):
            def store(self, value):
                if self.w[0] != 1:
                    raise RuntimeError("written already")
                self.w = value

        model = nn.Sequential(WriteOnce(1), Unwritable(1))
        error = error_of(model.load_state_dict, {"0.w": tensor(1.000001), "1.w": tensor(1)})
        assert isinstance(error, nn.PartialUpdateError)


class FailedLoadLeavesTheModelThawed(Fault):
    """A frozen model is thawed to be written, and the refreeze is not in a `finally`."""

    clause = "freeze.survives-load"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            try:
                original(module, state)
            except Exception:
                with suppress(Exception):
                    if not module.requires_grad() and fits(module, state):
                        module.set_requires_grad(True)
                raise

    def check(self):
        model = nn.Sequential(nn.Linear(1, 1), Unwritable(1))
        model.freeze()
        assert refused(model.load_state_dict, model.state_dict())
        assert not model.requires_grad()
