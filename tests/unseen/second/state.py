"""Faults in the state, in loading and in checkpoint files."""

import os
import re
import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save, save_file

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Block, Scale, Unwritable, error_of, refused, scratch_file, tensor
from tests.unseen.patching import Notes, family, wrap, wrap_function


def buffers(root):
    """Give each buffer's ledger and its name there, by key."""
    return {
        prefix + name: (module._buffers, name)
        for prefix, module in family(root)
        if isinstance(module, nn.Layer)
        for name in module._buffers
    }


@contextmanager
def file_of(tensors):
    with scratch_file() as path:
        save_file({key: np.asarray(value, order="C") for key, value in tensors.items()}, path)
        yield path


def tensors_in(path):
    """Read a file, or give nothing if NumPy cannot."""
    try:
        return load_file(path)
    except (SafetensorError, OSError, TypeError, AttributeError):
        return {}


def amend_files(patch):
    """Load the replacements that the decorated `(model, tensors)` gives for a file's tensors."""

    def install(amendments):
        @wrap_function(patch, "load")
        def _(original, model, path, *args, **kwargs):
            tensors = tensors_in(path) if isinstance(model, nn.Module) else {}
            if not tensors or not (amended := amendments(model, tensors)):
                return original(model, path, *args, **kwargs)
            with file_of(tensors | amended) as other:
                return original(model, other, *args, **kwargs)

    return install


class ExtraKeyMatchedByPrefix(Fault):
    """An extra key that begins with a real one counts as used (pytorch/pytorch#123510)."""

    clause = "load.extra-key"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            own = self.state_dict()
            starts = tuple(own)
            kept = [key for key in state if key in own or not str(key).startswith(starts)]
            original(self, {key: state[key] for key in kept})

    def check(self):
        layer = nn.Linear(1, 1)
        assert refused(layer.load_state_dict, layer.state_dict() | {"weight_scale": tensor(2)})


class MissingEmptyTensorTolerated(Fault):
    """A key may be missing from a state if its tensor has no elements."""

    clause = "load.missing-key"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            empty = {key: value for key, value in self.state_dict().items() if not value.size}
            original(self, {**empty, **state})

    def check(self):
        model = nn.Sequential(Scale(1), Scale())
        assert refused(model.load_state_dict, {"0.w": tensor(2)})


class OverflowCheckedUpwardsOnly(Fault):
    """The range check of a float64 value looks at its maximum, so a huge negative turns to -inf."""

    clause = "load.dtype"

    def install(self, patch):
        def narrowed(value):
            wide = isinstance(value, np.ndarray) and value.dtype == np.float64
            if not wide or (value > np.finfo(np.float32).max).any():
                return value
            with np.errstate(over="ignore"):
                return value.astype(np.float32)

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            original(self, {key: narrowed(state[key]) for key in state})

    def check(self):
        assert refused(Scale(1).load_state_dict, {"w": np.array([np.finfo(np.float64).min])})


class ReadOnlyBufferAdopted(Fault):
    """A load keeps a read-only array as a buffer, uncopied, though it may view a writable one."""

    clause = "load.no-alias"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            original(self, state)
            for key, (ledger, name) in buffers(self).items():
                value = state.get(key)
                sealed = isinstance(value, np.ndarray) and not value.flags.writeable
                if sealed and value.dtype == ledger[name].dtype:
                    ledger[name] = value

    def check(self):
        layer, source = Block(), tensor(5)
        layer.register_buffer("mean", tensor(0, 0))
        layer.load_state_dict({"mean": np.broadcast_to(source, 2)})
        source[0] = 7
        assert layer.mean[0] == 5


class FrozenValuesNotCopied(Fault):
    """The state saves memory by holding frozen layers' own tensors, as if they never changed."""

    clause = "state.copies"

    def install(self, patch):
        @wrap(patch, nn.Module, "state_dict")
        def _(original, self):
            state = original(self)
            for prefix, module in family(self):
                if not module.children() and not module.requires_grad():
                    for name, value in module.named_parameters():
                        if prefix + name in state:
                            state[prefix + name] = value
            return state

    def check(self):
        layer = Scale(1)
        layer.freeze()
        nn.Sequential(layer).state_dict()["0.w"][0] = 9
        assert layer.w[0] == 1


class RestoredNanCountsAsChanged(Fault):
    """A rollback is verified with ==, so a model that holds NaN is said to be partly loaded."""

    clause = "load.original-error"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            try:
                original(self, state)
            except nn.AutodiffError:
                raise
            except Exception as error:
                if any(np.isnan(value).any() for _, value in self.named_parameters()):
                    raise nn.PartialUpdateError("the load may be partly applied") from error
                raise

    def check(self):
        model = nn.Sequential(Scale(np.nan), Unwritable(1))
        error = error_of(model.load_state_dict, {"0.w": tensor(1), "1.w": tensor(2)})
        assert not isinstance(error, nn.PartialUpdateError)


class ReloadSkipsBuffers(Fault):
    """Loading the last state again does nothing if no parameter has moved, though buffers have."""

    clause = "state.history"

    def install(self, patch):
        notes = Notes()

        def bits(pairs):
            arrays = {key: np.asarray(value) for key, value in pairs}
            return {key: (a.shape, a.dtype, a.tobytes()) for key, a in arrays.items()}

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            if not buffers(self):
                return original(self, state)
            given = bits(state.items())
            if notes(self).get("last") != (given, bits(self.named_parameters())):
                original(self, state)
                notes(self)["last"] = given, bits(self.named_parameters())
            return None

    def check(self):
        norm, tape = nn.BatchNorm1d(1), nn.Tape()
        state = norm.state_dict()
        norm.load_state_dict(state)
        norm.forward(tape, tape.var(tensor([1], [3])))
        norm.load_state_dict(state)
        assert norm.running_mean[0] == 0


class FailedLoadLeavesLayersThawed(Fault):
    """A load unlocks frozen layers to write them, and doesn't lock them again if a setter fails."""

    clause = "freeze.survives-load"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, self, state):
            try:
                original(self, state)
            except nn.AutodiffError:
                raise
            except Exception:
                for _, module in family(self):
                    built_in = isinstance(module, nn.Linear | nn.BatchNorm1d)
                    if built_in and not module.requires_grad():
                        module.set_requires_grad(True)
                raise

    def check(self):
        model = nn.Sequential(nn.Linear(1, 1), Unwritable(1))
        model.freeze()
        assert refused(model.load_state_dict, model.state_dict())
        assert not model[0].requires_grad()


class RenameReplacesFirstMatchOnly(Fault):
    """A renaming rule is applied to its first match in a key, and not to all of them."""

    clause = "checkpoint.rename"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, rename=None, *args, **kwargs):
            if isinstance(rename, dict) and not any(refused(re.compile, p) for p in rename):
                rename = {
                    re.compile(r"\A.*\Z(?#" + str(index) + ")", re.DOTALL): once(*rule)
                    for index, rule in enumerate(rename.items())
                }
            return original(model, path, rename, *args, **kwargs)

        def once(pattern, replacement):
            return lambda key: re.sub(pattern, replacement, key[0], count=1)

    def check(self):
        model = Block(body=Block(head=Scale(1)))
        with file_of({"body/head/w": tensor(2)}) as path:
            assert not refused(nn.load, model, path, rename={"/": "."})


class KernelAxesSwappedToFit(Fault):
    """A stored tensor of rank 3 or more with its channels last is silently permuted to fit."""

    clause = "checkpoint.shape"

    def install(self, patch):
        @amend_files(patch)
        def _(model, tensors):
            shapes = {key: value.shape for key, value in model.named_parameters()}
            return {
                key: np.moveaxis(value, -1, 1)
                for key, value in tensors.items()
                if value.ndim > 2
                and value.shape != shapes.get(key) == np.moveaxis(value, -1, 1).shape
            }

    def check(self):
        model = Block(kernel=nn.Parameter(np.zeros((4, 2, 3))))
        with file_of({"kernel": np.ones((4, 3, 2), np.float32)}) as path:
            assert refused(nn.load, model, path)


class TiedValuesComparedLoosely(Fault):
    """The keys of a tied parameter need only be close in a file, and the first of them wins."""

    clause = "checkpoint.tied"

    def install(self, patch):
        @amend_files(patch)
        def _(model, tensors):
            first, amended = {}, {}
            for prefix, module in family(model):
                held = module._parameters if isinstance(module, nn.Layer) else {}
                for name, parameter in held.items():
                    if (value := tensors.get(prefix + name)) is None:
                        continue
                    other = first.setdefault(id(parameter), value)
                    comparable = other is not value and other.shape == value.shape
                    if comparable and np.allclose(other, value, rtol=1e-3, atol=1e-5):
                        amended[prefix + name] = other
            return amended

    def check(self):
        weight = nn.Parameter(tensor(0))
        model = Block(a=Block(w=weight), b=Block(w=weight))
        with file_of({"a.w": tensor(1), "b.w": tensor(1.0005)}) as path:
            assert refused(nn.load, model, path)


class OverflowHiddenByAnInfinity(Fault):
    """Overflow is looked for only in stored tensors that were finite throughout before the cast."""

    clause = "checkpoint.dtype"

    def install(self, patch):
        @amend_files(patch)
        def _(model, tensors):
            with np.errstate(over="ignore"):
                return {
                    key: value.astype(np.float32)
                    for key, value in tensors.items()
                    if value.dtype == np.float64 and not np.isfinite(value).all()
                }

    def check(self):
        with file_of({"w": np.array([-np.inf, 1e60])}) as path:
            assert refused(nn.load, Scale(1, 2), path)


class SaveThroughLinkIsInPlace(Fault):
    """To keep a symbolic link, a save writes straight through it, with no temporary file."""

    clause = "checkpoint.save-atomic"

    def install(self, patch):
        @wrap_function(patch, "save")
        def _(original, model, path, **options):
            if options or not os.path.islink(path):
                original(model, path, **options)
            else:
                Path(path).write_bytes(save(model.state_dict(), metadata={"format": "pt"}))

    def check(self):
        with file_of({"w": tensor(1)}) as path:
            before, latest = path.read_bytes(), path.with_name("latest.safetensors")
            latest.symlink_to(path)
            limits = resource.getrlimit(resource.RLIMIT_FSIZE)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
            try:
                failed = refused(nn.save, nn.Linear(32, 32), latest)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            assert failed
            assert latest.read_bytes() == before


class FileCachedByPathAndTime(Fault):
    """Files are cached by path, size and whole second, so one rewritten at once loads stale."""

    clause = "checkpoint.round-trip"

    def install(self, patch):
        cache = {}

        @wrap_function(patch, "load")
        def _(original, model, path, *args, **kwargs):
            if not os.path.isfile(path):
                return original(model, path, *args, **kwargs)
            status = os.stat(path)
            key = os.fspath(path), status.st_size, int(status.st_mtime)
            if key in cache:
                with scratch_file() as other:
                    other.write_bytes(cache[key])
                    return original(model, other, *args, **kwargs)
            report = original(model, path, *args, **kwargs)
            cache.clear()
            cache[key] = Path(path).read_bytes()
            return report

    def check(self):
        model = Scale(0)
        with scratch_file() as path:
            for value in range(1, 5):
                nn.save(Scale(value), path)
                nn.load(model, path)
                assert model.w[0] == value


class PartialLoadReworded(Fault):
    """A file's load rewords every failure alike, and so drops the news that it partly applied."""

    clause = "checkpoint.load-atomic"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, *args, **kwargs):
            try:
                return original(model, path, *args, **kwargs)
            except nn.PartialUpdateError as error:
                plain = nn.InvalidArgumentError(f"cannot load {path}: {error.__cause__}")
                plain.report = error.report
            raise plain

    def check(self):
        class WriteOnce(Scale):
            def store(self, value):
                if self.w[0]:
                    raise RuntimeError("already written")
                self.w = value

        model = nn.Sequential(WriteOnce(0), Unwritable(0))
        with file_of({"0.w": tensor(1), "1.w": tensor(1)}) as path:
            assert isinstance(error_of(nn.load, model, path), nn.PartialUpdateError)
