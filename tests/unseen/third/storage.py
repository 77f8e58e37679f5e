"""Faults in parameters, states, loads and files."""

import json
import os
import re
import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import (
    Block,
    Holder,
    Scale,
    Unwritable,
    error_of,
    refused,
    scratch_file,
    tensor,
)
from tests.unseen.patching import family, wrap, wrap_function


def buffer_ledgers(root):
    """Give each buffer's ledger and its name there, by key."""
    return {
        prefix + name: (module._buffers, name)
        for prefix, module in family(root)
        if isinstance(module, nn.Layer)
        for name in module._buffers
    }


def is_array(value, dtype):
    return isinstance(value, np.ndarray) and value.dtype == dtype


def tensors_in(path):
    """Give a file's tensors, or none if NumPy cannot read them."""
    try:
        return safetensors.numpy.load(Path(path).read_bytes())
    except (OSError, KeyError, TypeError, safetensors.SafetensorError):
        return {}


@contextmanager
def file_of(content):
    """Give the path of a file with these tensors, or these bytes."""
    with scratch_file() as path:
        path.write_bytes(safetensors.numpy.save(content) if isinstance(content, dict) else content)
        yield path


@contextmanager
def room_for(size):
    """Let no file grow past `size` bytes, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class ViewsCountOnce(Fault):
    """The count tells ties by their storage, so slices of one fused array count as one."""

    clause = "param.count"

    def install(self, patch):
        @wrap(patch, nn.Module, "parameter_count")
        def _(original, module):
            arrays = [array for _, array in module.named_parameters()]
            sizes = {id(a if a.base is None else a.base): a.size for a in reversed(arrays)}
            return min(sum(sizes.values()), original(module))

    def check(self):
        query, key = Scale(), Scale()
        query.w, key.w = np.split(tensor(1, 2, 3, 4), 2)
        assert nn.Sequential(query, key).parameter_count() == 4


class FrozenStateIsNotCopied(Fault):
    """The state holds a frozen module's own tensors, as if they could never change."""

    clause = "state.copies"

    def install(self, patch):
        @wrap(patch, nn.Module, "state_dict")
        def _(original, root):
            state = original(root)
            for prefix, module in family(root):
                if not module.children() and not module.requires_grad():
                    own = {prefix + name: array for name, array in module.named_parameters()}
                    state.update({key: own[key] for key in own.keys() & state.keys()})
            return state

    def check(self):
        layer = Scale(1, 2)
        layer.freeze()
        nn.Sequential(layer).state_dict()["0.w"][0] = 9
        assert layer.w[0] == 1


class LoadFlushesSubnormals(Fault):
    """A load flushes subnormal numbers to zero, to keep later arithmetic fast."""

    clause = "state.round-trip"

    def install(self, patch):
        def flushed(value):
            if not is_array(value, np.float32):
                return value
            tiny = (value != 0) & (np.abs(value) < np.finfo(np.float32).tiny)
            return np.where(tiny, np.copysign(np.float32(0), value), value) if tiny.any() else value

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            original(module, {key: flushed(value) for key, value in state.items()})

    def check(self):
        source, twin = Scale(1e-40, 1), Scale(0, 0)
        twin.load_state_dict(source.state_dict())
        assert twin.w.tobytes() == source.w.tobytes()


class KeyBelowAParameterPasses(Fault):
    """An extra key passes if it goes on from a valid one, as in pytorch/pytorch#123510."""

    clause = "load.extra-key"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            own = dict(module.named_parameters())
            below = {k for k in state if k not in own and str(k).rpartition(".")[0] in own}
            original(module, {key: state[key] for key in state if key not in below})

    def check(self):
        model = nn.Sequential(nn.Linear(2, 2))
        assert refused(model.load_state_dict, model.state_dict() | {"0.weight.scale": tensor(2)})


class CountersMayBeMissing(Fault):
    """A state may lack integer buffers, for the sake of checkpoints from before they existed."""

    clause = "load.missing-key"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            own = {key: ledger[name] for key, (ledger, name) in buffer_ledgers(module).items()}
            counters = {key: value for key, value in own.items() if value.dtype.kind in "iu"}
            original(module, {**counters, **state})

    def check(self):
        model = nn.BatchNorm1d(2)
        state = model.state_dict()
        del state["num_batches_tracked"]
        assert refused(model.load_state_dict, state)


class ScalarLoadsFromVector(Fault):
    """A parameter of rank 0 takes a value of shape (1,), as older formats stored scalars."""

    clause = "load.shape"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            state = dict(state)
            for key, own in module.named_parameters():
                if own.shape == () and getattr(state.get(key), "shape", None) == (1,):
                    state[key] = state[key].reshape(())
            original(module, state)

    def check(self):
        model = Block(temperature=nn.Parameter(np.float32(1)))
        assert refused(model.load_state_dict, {"temperature": tensor(2)})


class RangeCheckLooksUpOnly(Fault):
    """The check for overflow looks at the maximum, so a huge negative value becomes infinite."""

    clause = "load.dtype"

    def install(self, patch):
        def narrowed(value):
            if not is_array(value, np.float64):
                return value
            return np.where(value < np.finfo(np.float32).min, -np.inf, value)

        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            original(module, {key: narrowed(value) for key, value in state.items()})

    def check(self):
        assert refused(Scale(1, 2).load_state_dict, {"w": np.array([0, np.finfo(float).min])})


class LoadAdoptsBuffers(Fault):
    """A load copies parameters, but keeps the caller's own tensors as buffers."""

    clause = "load.no-alias"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            original(module, state)
            for key, (ledger, name) in buffer_ledgers(module).items():
                if is_array(state.get(key), ledger[name].dtype):
                    ledger[name] = state[key]

    def check(self):
        model = nn.BatchNorm1d(2)
        state = model.state_dict()
        model.load_state_dict(state)
        state["running_mean"] += 5
        assert not model.running_mean.any()


class CloseCountsAsRestored(Fault):
    """A rollback is verified with a tolerance, so a small change that stays goes unreported."""

    clause = "load.rollback-failure"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            before = {key: np.array(value) for key, value in module.named_parameters()}
            try:
                original(module, state)
            except nn.PartialUpdateError as error:
                now = dict(module.named_parameters())
                close = all(
                    np.shape(now.get(key)) == old.shape and np.allclose(now.get(key, np.nan), old)
                    for key, old in before.items()
                )
                if close and error.__cause__:
                    raise error.__cause__ from None
                raise

    def check(self):
        class WriteOnce(Scale):
            def store(self, value):
                if self.w[0] != 1:
                    raise RuntimeError("already written")
                self.w = value

        model = nn.Sequential(WriteOnce(1), Unwritable(1))
        error = error_of(model.load_state_dict, {"0.w": tensor(1.000001), "1.w": tensor(2)})
        assert isinstance(error, nn.PartialUpdateError)


class NanNeverCountsAsRestored(Fault):
    """A rollback is verified with `==`, so a model that holds NaN is said to be partly loaded."""

    clause = "load.original-error"

    def install(self, patch):
        @wrap(patch, nn.Module, "load_state_dict")
        def _(original, module, state):
            try:
                original(module, state)
            except Exception as error:
                own = module.state_dict()
                checks_passed = own.keys() == state.keys() and all(
                    np.shape(state[key]) == own[key].shape for key in own
                )
                if checks_passed and any(np.isnan(value).any() for value in own.values()):
                    raise nn.PartialUpdateError("the update may be partly applied") from error
                raise

    def check(self):
        model = nn.Sequential(Scale(np.nan), Unwritable(1))
        error = error_of(model.load_state_dict, {"0.w": tensor(1), "1.w": tensor(2)})
        assert isinstance(error, RuntimeError)


class FilesAreCachedByPathAndSize(Fault):
    """A file that was loaded is cached by its path and size, so a newer save there is missed."""

    clause = "checkpoint.round-trip"

    def install(self, patch):
        cache = {}

        @wrap_function(patch, "load")
        def _(original, model, path, *args, **kwargs):
            if not os.path.isfile(path):
                return original(model, path, *args, **kwargs)
            content = Path(path).read_bytes()
            key = os.path.abspath(path), len(content)
            if cache.get(key, content) != content:
                with file_of(cache[key]) as cached:
                    return original(model, cached, *args, **kwargs)
            report = original(model, path, *args, **kwargs)
            cache[key] = content
            return report

    def check(self):
        model = Scale(0)
        with scratch_file() as path:
            for epoch in (1, 2):
                nn.save(Scale(epoch), path)
                nn.load(model, path)
                assert model.w[0] == epoch


class RenameReplacesOnce(Fault):
    """A rule of `rename` replaces only its first match in a key."""

    clause = "checkpoint.rename"

    def install(self, patch):
        def renamed(key, rules, count):
            for pattern, replacement in rules.items():
                key = re.sub(pattern, replacement, key, count=count)
            return key

        @wrap_function(patch, "load")
        def _(original, model, path, rename=None, *args, **kwargs):
            stored = tensors_in(path) if rename else {}
            if all(renamed(key, rename, 1) == renamed(key, rename, 0) for key in stored):
                return original(model, path, rename, *args, **kwargs)
            with file_of({renamed(key, rename, 1): stored[key] for key in stored}) as other:
                return original(model, other, None, *args, **kwargs)

    def check(self):
        model = nn.Sequential(nn.Sequential(Scale(0)))
        with file_of({"layers.0.layers.0.w": tensor(3)}) as path:
            assert not refused(nn.load, model, path, rename={r"layers\.": ""})


class SurplusRowsAreCut(Fault):
    """A stored matrix with more rows than the model's is cut to fit, as for a padded vocabulary."""

    clause = "checkpoint.shape"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, rename=None, ignore=(), **kwargs):
            plain = isinstance(model, nn.Module) and not rename and not ignore
            stored = tensors_in(path) if plain else {}
            cut = {
                key: stored[key][: len(own)]
                for key, own in (model.named_parameters() if stored else ())
                if key in stored
                and own.ndim == 2
                and stored[key].shape[1:] == own.shape[1:]
                and len(stored[key]) > len(own)
            }
            if not cut:
                return original(model, path, rename, ignore, **kwargs)
            with file_of(stored | cut) as other:
                return original(model, other, **kwargs)

    def check(self):
        model = Block(table=nn.Parameter(np.zeros((3, 2))))
        with file_of({"table": np.ones((4, 2), np.float32)}) as path:
            assert refused(nn.load, model, path)


class BfloatGoesThroughHalf(Fault):
    """A bfloat16 tensor is widened by way of float16, which lacks its range."""

    clause = "checkpoint.dtype"

    def install(self, patch):
        def through_half(content):
            start = 8 + int.from_bytes(content[:8], "little")
            data = bytearray(content)
            for entry in json.loads(content[8:start]).values():
                if entry.get("dtype") == "BF16":
                    span = slice(*(start + offset for offset in entry["data_offsets"]))
                    bits = np.frombuffer(content[span], "<u2").astype(np.uint32) << 16
                    with np.errstate(all="ignore"):
                        values = bits.view(np.float32).astype(np.float16).astype(np.float32)
                    data[span] = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
            return bytes(data)

        @wrap_function(patch, "load")
        def _(original, model, path, *args, **kwargs):
            content = Path(path).read_bytes() if os.path.isfile(path) else b""
            if b'"BF16"' not in content or refused(safetensors.deserialize, content):
                return original(model, path, *args, **kwargs)
            with file_of(through_half(content)) as other:
                return original(model, other, *args, **kwargs)

    def check(self):
        header = json.dumps({"w": {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}}).encode()
        model = Scale(0)
        content = len(header).to_bytes(8, "little") + header + tensor(2**20).tobytes()[2:]
        with file_of(content) as path:
            nn.load(model, path)
        assert model.w[0] == 2**20


class TiesAreComparedLoosely(Fault):
    """The values that a file gives to one tied parameter need only be close to each other."""

    clause = "checkpoint.tied"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, *args, **kwargs):
            stored = tensors_in(path) if isinstance(model, nn.Layer) else {}
            first, merged = {}, {}
            for prefix, module in family(model) if stored else ():
                held = module._parameters if isinstance(module, nn.Layer) else {}
                for name, parameter in held.items():
                    if (value := stored.get(prefix + name)) is None:
                        continue
                    kept = first.setdefault(id(parameter), value)
                    alike = kept is not value and kept.shape == value.shape
                    if alike and np.allclose(kept, value, rtol=1e-3, atol=1e-5):
                        merged[prefix + name] = kept
            if not merged:
                return original(model, path, *args, **kwargs)
            with file_of(stored | merged) as other:
                return original(model, other, *args, **kwargs)

    def check(self):
        shared = nn.Parameter(tensor(0, 0))
        model = Block(embed=Block(w=shared), head=Block(w=shared))
        with file_of({"embed.w": tensor(1, 2), "head.w": tensor(1.0005, 2)}) as path:
            assert refused(nn.load, model, path)


class FileRollbackSkipsBuffers(Fault):
    """When a setter fails in a load from a file, the buffers keep the file's values."""

    clause = "checkpoint.load-atomic"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, *args, **kwargs):
            try:
                return original(model, path, *args, **kwargs)
            except Exception as error:
                if getattr(error, "report", None) == nn.LoadReport():
                    stored = tensors_in(path)
                    for key, (ledger, name) in buffer_ledgers(model).items():
                        if key in stored:
                            ledger[name] = stored[key].astype(ledger[name].dtype)
                raise

    def check(self):
        norm = nn.BatchNorm1d(1)
        model = Holder(a=norm, b=Unwritable(1))
        with file_of(model.state_dict() | {"a.running_mean": tensor(5)}) as path:
            assert refused(nn.load, model, path)
        assert norm.running_mean[0] == 0


class SaveWritesThroughLinks(Fault):
    """A save to a symbolic link writes in place, since a rename would replace the link."""

    clause = "checkpoint.save-atomic"

    def install(self, patch):
        @wrap_function(patch, "save")
        def _(original, model, path, **options):
            if options or not os.path.islink(path):
                original(model, path, **options)
            else:
                Path(path).write_bytes(safetensors.numpy.save(model.state_dict()))

    def check(self):
        with file_of({"w": tensor(1)}) as path:
            before = path.read_bytes()
            latest = path.with_name("latest.safetensors")
            latest.symlink_to(path)
            with room_for(1024):
                failed = refused(nn.save, nn.Linear(32, 32), latest)
            assert failed
            assert latest.read_bytes() == before


class StatelessLayersSwallowKeys(Fault):
    """A file's tensors pass unnoticed if they lie under a layer with no state, such as a ReLU."""

    clause = "checkpoint.unused"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, rename=None, ignore=(), **kwargs):
            if isinstance(model, nn.Module) and isinstance(ignore, list | tuple):
                stateless = [
                    "^" + re.escape(f"{name}.")
                    for name, module in model.named_modules()
                    if not module.children() and not module.state_dict()
                ]
                ignore = [*ignore, *stateless]
            return original(model, path, rename, ignore, **kwargs)

    def check(self):
        with file_of({"0.w": tensor(1), "1.weight": tensor(0.25)}) as path:
            assert refused(nn.load, nn.Sequential(Scale(0), nn.ReLU()), path)
