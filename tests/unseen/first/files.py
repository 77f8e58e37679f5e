"""Faults in `save` and `load`."""

import os
import re
import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Block, Scale, refused, scratch_file, tensor
from tests.unseen.patching import family, wrap_function


def read(path):
    """Give a file's tensors, or none if NumPy cannot have them."""
    try:
        return load_file(path)
    except Exception:
        return {}


def amend_on_load(patch, amend):
    """Make `load` see the tensors that `amend(model, tensors)` gives in place of the file's."""

    @wrap_function(patch, "load")
    def _(original, model, path, *args, **options):
        tensors = read(path)
        changes = amend(model, tensors) if tensors and isinstance(model, nn.Module) else {}
        if not changes:
            return original(model, path, *args, **options)
        with scratch_file() as amended:
            save_file(tensors | changes, amended)
            return original(model, amended, *args, **options)


@contextmanager
def file_of(tensors):
    with scratch_file() as path:
        save_file(tensors, path)
        yield path


@contextmanager
def file_size_limit(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


class RenameReplacesOnlyTheFirstMatch(Fault):
    """A rule replaces one match in each key, as Rust's `Regex::replace` does."""

    clause = "checkpoint.rename"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, rename=None, *args, **options):
            def renamed(match):
                key = match[0]
                for pattern, replacement in rename.items():
                    key = re.sub(pattern, replacement, key, count=1)
                return key

            rules = {r"(?s)\A.+": renamed} if rename and isinstance(rename, dict) else rename
            return original(model, path, rules, *args, **options)

    def check(self):
        model = Block(encoder=Block(head=Scale(0)))
        with file_of({"encoder/head/w": tensor(1)}) as path:
            assert not refused(nn.load, model, path, rename={"/": "."})


class UnusedIntegerTensorsAreWaived(Fault):
    """Unused integer tensors are taken for bookkeeping, like `position_ids`, and pass unasked."""

    clause = "checkpoint.unused"

    def install(self, patch):
        @wrap_function(patch, "load")
        def _(original, model, path, rename=None, ignore=(), **options):
            integers = [key for key, value in read(path).items() if value.dtype.kind in "biu"]
            if integers and isinstance(ignore, list | tuple):
                own = model.state_dict()
                ignore = [*ignore, *(f"^{re.escape(key)}$" for key in integers if key not in own)]
            return original(model, path, rename, ignore, **options)

    def check(self):
        with file_of({"w": tensor(1), "packed": np.array([3, 4], np.int8)}) as path:
            assert refused(nn.load, Scale(0), path)


class HalfSubnormalsAreFlushed(Fault):
    """The float16 decoder has no case for subnormals, like many written by hand, and gives zero."""

    clause = "checkpoint.dtype"

    def install(self, patch):
        def flushed(model, tensors):
            tiny = np.finfo(np.float16).tiny
            return {
                key: np.where(np.abs(value) < tiny, np.copysign(np.float16(0), value), value)
                for key, value in tensors.items()
                if value.dtype == np.float16
            }

        amend_on_load(patch, flushed)

    def check(self):
        model, half = Scale(0, 0), np.array([0.5, 2e-5], np.float16)
        with file_of({"w": half}) as path:
            assert refused(nn.load, model, path) or np.array_equal(model.w, half)


class TiesAreComparedWithATolerance(Fault):
    """The keys of a tied parameter need only be close, as converters allow for half precision."""

    clause = "checkpoint.tied"

    def install(self, patch):
        def reconciled(model, tensors):
            first, changes = {}, {}
            for prefix, module in family(model):
                held = module._parameters if isinstance(module, nn.Layer) else {}
                for name, parameter in held.items():
                    if (value := tensors.get(prefix + name)) is None:
                        continue
                    other = first.setdefault(id(parameter), value)
                    comparable = other is not value and other.shape == value.shape
                    if comparable and np.allclose(other, value, rtol=1e-3, atol=1e-5):
                        changes[prefix + name] = other.copy()
            return changes

        amend_on_load(patch, reconciled)

    def check(self):
        shared = nn.Parameter(tensor(0))
        model = nn.Sequential(Block(w=shared), Block(w=shared))
        with file_of({"0.w": tensor(1), "1.w": tensor(1.0005)}) as path:
            assert refused(nn.load, model, path)


class LinkIsWrittenThrough(Fault):
    """To keep a symbolic link such as `latest` intact, `save` overwrites its target in place."""

    clause = "checkpoint.save-atomic"

    def install(self, patch):
        @wrap_function(patch, "save")
        def _(original, model, path, **options):
            if not os.path.islink(path):
                return original(model, path, **options)
            with open(path, "wb") as file, scratch_file() as draft:
                original(model, draft, **options)
                file.write(draft.read_bytes())
            return None

    def check(self):
        with scratch_file() as path:
            nn.save(nn.Linear(2, 2), path)
            before, link = path.read_bytes(), path.with_name("latest")
            link.symlink_to(path)
            with file_size_limit(1024):
                failed = refused(nn.save, nn.Linear(64, 64), link)
            assert failed
            assert path.read_bytes() == before


class FileIsCachedBySizeAndSecond(Fault):
    """`load` caches a file by path, size and whole-second time, as .pyc files do, and goes
    stale.
    """

    clause = "checkpoint.round-trip"

    def install(self, patch):
        last = {}

        @wrap_function(patch, "load")
        def _(original, model, path, *args, **options):
            if not os.path.isfile(path):
                return original(model, path, *args, **options)
            status = os.stat(path)
            key = (os.path.abspath(path), status.st_size, int(status.st_mtime))
            if last.get("key") == key:
                with scratch_file() as cached:
                    cached.write_bytes(last["contents"])
                    return original(model, cached, *args, **options)
            report = original(model, path, *args, **options)
            last.update(key=key, contents=Path(path).read_bytes())
            return report

    def check(self):
        model = Scale(0)
        with scratch_file() as path:
            for value in (1, 2):
                nn.save(Scale(value), path)
                os.utime(path, (0, value / 10))  # Both saves fall within one second.
                nn.load(model, path)
        assert model.w[0] == 2


class PointwiseKernelLoadsAsAMatrix(Fault):
    """Trailing axes of size 1 are dropped to fit a matrix, as converters do for 1x1
    convolutions.
    """

    clause = "checkpoint.shape"

    def install(self, patch):
        def squeezed(model, tensors):
            return {
                name: tensors[name].reshape(own.shape)
                for name, own in model.named_parameters()
                if own.ndim == 2
                and name in tensors
                and tensors[name].shape in ((*own.shape, 1), (*own.shape, 1, 1))
            }

        amend_on_load(patch, squeezed)

    def check(self):
        with file_of({"weight": np.ones((2, 3, 1, 1), np.float32), "bias": tensor(0, 0)}) as path:
            assert refused(nn.load, nn.Linear(3, 2), path)
