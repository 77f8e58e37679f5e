"""A built model whose state is known by key, with both routes by which a state gets into it."""

import errno
import json
import os
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from conformance.adapters.errors import AdapterError, Unsupported
from conformance.cases.fills import Fill, other, refilled
from conformance.cases.from_state import twin_holding, with_extra
from conformance.cases.names import has_plain_names
from conformance.cases.near_misses import few
from conformance.client.errors import Refused, SetAside, Violation
from conformance.client.model import Model, State
from conformance.client.subject import Subject
from conformance.contracts.expecting import attempt, expect_equal, expect_refused
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint, Faults
from conformance.protocol.messages import LoadReport
from conformance.protocol.tensor import Array, Shape, Tensor

Route = Literal["dict", "file"]
ROUTES: tuple[Route, ...] = ("dict", "file")
LOADERS = {"dict": "load_state_dict", "file": "load"}
_MOST_IN_A_SLOW_FILE = 13
_ROOM_FOR_A_CASE = 2**21


def build(subject: Subject, tree: Blueprint) -> Model:
    """For a tree that may have special names. To refuse one is state.keys's business alone."""
    try:
        return subject.build(tree)
    except Refused as refusal:
        if has_plain_names(tree):
            raise
        if subject.supports("claims_interface"):
            raise SetAside("a name is refused", "state.keys") from None
        raise Unsupported(f"a name is refused: {refusal.message}") from None


class Fixture:
    def __init__(
        self,
        subject: Subject,
        tree: Blueprint,
        route: Route = "dict",
        fill: Fill | None = None,
        is_round_trip: bool = False,
    ) -> None:
        subject.require("load" if route == "file" else "state_dict")
        self.subject = subject
        self.route = route
        self.model = build(subject, tree)
        self.before = self.model.state_dict()
        self.keys = self.model.keys(self.before)
        is_large = len(self.before) > _MOST_IN_A_SLOW_FILE and subject.supports("slow")
        if is_large and self.uses_twins and (tree.numbers("probe") or not is_round_trip):
            raise Unsupported("so large a file is left to the round trips of Layers", moot=True)
        if fill is not None:
            self.rebuild(refilled(tree, fill))

    def rebuild(self, tree: Blueprint) -> None:
        """A twin with the same keys, whose values need not tell them apart."""
        self.model = self.subject.build(tree)
        self.model.known_keys = self.keys
        self.before = self.held()

    def held(self) -> State:
        """The state, read directly wherever a probe holds it."""
        if not self.subject.supports("inspect"):
            return self.model.state_dict()
        found = self.model.values()
        read = {key: found[slot] for slot, key in self.keys.items()}
        return read if len(read) == len(self.before) else self.model.state_dict() | read

    def some_keys(self, most: int = 16, counters: bool = False) -> list[str]:
        """A built-in layer's integer counter is one only where SPEC.md's interface is claimed."""
        if not self.uses_twins:
            is_any = counters or self.subject.supports("claims_interface")
            return few([k for k, v in self.before.items() if is_any or v.dtype == "float32"], most)
        if not self.keys:
            raise Unsupported(
                "no twin of a built-in layer differs from it in one tensor", moot=True
            )
        return few([key for key in self.before if key in self.keys.values()], 3)

    @property
    def uses_twins(self) -> bool:
        """Whether each load takes a twin that the implementation saves, which is slow."""
        return self.route == "file" and self.subject.has_own_format

    @property
    def takes_other_dtypes(self) -> bool:
        return self.subject.supports("dtypes")

    def needs_any_key(self) -> None:
        if self.uses_twins:
            raise Unsupported(
                "the suite can give any key it likes only to a safetensors file", moot=True
            )

    def possible(self, shapes: list[Shape]) -> list[Shape]:
        """A safetensors file can hold a tensor of any rank, whatever the subject's own can be."""
        is_any = self.route == "file" and not self.uses_twins
        return shapes if is_any else self.subject.possible(shapes)

    def renewed(self, turn: int = 1) -> State:
        """A sound state in which every value is new."""
        return {key: other(value, turn) for key, value in self.before.items()}

    def filled(self, fill: Fill) -> State:
        return {key: fill(value, 50 + at) for at, (key, value) in enumerate(self.before.items())}

    def load(
        self, state: State, faults: Faults = (), leniently: bool = False, **options: Any
    ) -> LoadReport | None:
        if not leniently and (options or faults or _shapes(state) != _shapes(self.before)):
            needs_strict(self.subject, self.route)
        if self.route == "dict":
            extra = {k: self._fitted(v) for k, v in state.items() if k not in self.before}
            self.model.load_state_dict(state | extra, faults)
            return None
        with scratch_file(self.subject) as path:
            self.write(path, state)
            return self.model.ask(ops.Load(str(path), faults=faults, **options))

    def _fitted(self, extra: Tensor) -> Tensor:
        """The shape under an extra key is beside the point."""
        return extra.reshaped(self.subject.nearest_shape(extra.shape))

    def write(self, path: Path, state: State) -> None:
        if not self.subject.has_own_format:
            write(path, state)
            return
        tree = twin_holding(self.model.blueprint, self.keys, state)
        for key in (key for key in state if key not in self.before):
            tree = with_extra(tree, self.keys, key, self._fitted(state[key]))
        # A blueprint has no values for a built-in layer, so those must be loaded into the twin.
        built_in = without(self.before, *self.keys.values())
        if _forms(built_in) != _forms({key: state[key] for key in built_in if key in state}):
            raise Unsupported(
                "no twin of a built-in layer differs from it in one tensor", moot=True
            )
        is_loaded = built_in and _forms(state) == _forms(self.before)
        save_twin(self.subject, tree, path, state if is_loaded else None)

    def control(self, state: State) -> None:
        """Load a sound state. To refuse one for its special names is a round trip's business."""
        if refusal := attempt(self.load, state):
            if has_plain_names(self.model.blueprint):
                raise refusal
            owner = "state.round-trip" if self.route == "dict" else "checkpoint.round-trip"
            raise SetAside("a sound state is refused", owner)

    def expect_loads(self, what: str, state: State, **options: Any) -> None:
        self.load(state, **options)
        expect_equal(f"after loading {what}", self.held(), state)

    def expect_refuses(self, what: str, state: State, **options: Any) -> Refused:
        holder = "a state" if self.route == "dict" else "a file"
        return expect_refused(f"{holder} {what}", attempt(self.load, state, **options))


def without(state: State, *keys: str) -> State:
    return {key: value for key, value in state.items() if key not in keys}


def needs_strict(subject: Subject, route: Route) -> None:
    if subject.supports(f"lenient:{LOADERS[route]}"):
        raise Unsupported("this load is documented to pass over what doesn't fit", moot=True)


def _shapes(state: State) -> dict[str, Shape]:
    return {key: value.shape for key, value in state.items()}


def _forms(state: State) -> dict[str, object]:
    return {key: (value.shape, value.dtype) for key, value in state.items()}


def save_twin(subject: Subject, tree: Blueprint, path: Path, state: State | None = None) -> None:
    if any(each.dtype != "float32" for each in tree.tensors().values()):
        subject.require("dtypes")
    tree = subject.buildable(tree)
    request = ops.SaveTwin(tree, str(path), None if state is None else [*state.items()])
    # Not a Refused, which a test would take for the refusal of the load.
    if refusal := attempt(subject.ask, request):
        raise Unsupported(f"its saver writes no such file: {refusal.message}", moot=True)


def contents(path: Path) -> dict[Path, bytes]:
    """Of a file, or of each file in a folder."""
    return {file: file.read_bytes() for file in (path, *path.rglob("*")) if file.is_file()}


@contextmanager
def scratch_file(subject: Subject) -> Iterator[Path]:
    """A case that goes wrong on a disk that is really full says nothing of the implementation."""
    try:
        # A library's own threads may still be writing there, which is no verdict on it.
        with tempfile.TemporaryDirectory(
            prefix="conformance-case-", ignore_cleanup_errors=True
        ) as folder:
            try:
                yield Path(folder, "model" + subject.connection.handshake.file_suffix)
            except (Violation, SetAside, Unsupported) as ending:
                for code in (errno.ENOSPC, errno.EDQUOT):  # There may be room again by now.
                    if os.strerror(code) in str(ending):
                        raise OSError(code, os.strerror(code)) from None
                with tempfile.TemporaryFile(dir=folder) as trial:
                    trial.write(bytes(_ROOM_FOR_A_CASE))
                raise
    except OSError as error:
        raise AdapterError(
            f"cannot use a scratch file: {error.strerror}. Make room, or set TMPDIR to another disk"
        ) from None


def write(path: Path, state: Mapping[str, Tensor]) -> None:
    stored = safetensors.numpy.save({key: _stored(value) for key, value in state.items()})
    if any(value.dtype == "bfloat16" for value in state.values()):
        # NumPy has no bfloat16, so its bits went in as integers, and the header is corrected.
        end = 8 + struct.unpack("<Q", stored[:8])[0]
        header = json.dumps(json.loads(stored[8:end])).replace('"U16"', '"BF16"').encode()
        header += b" " * (-len(header) % 8)
        stored = struct.pack("<Q", len(header)) + header + stored[end:]
    path.write_bytes(stored)


def _stored(value: Tensor) -> Array:
    if value.dtype == "bfloat16":
        return np.asarray(value.array().astype(np.float32).view(np.uint32) >> 16, np.uint16)
    return value.array().astype(value.dtype, copy=False)


def read(path: Path) -> State:
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except Exception as error:
        raise Violation("a safetensors file", f"{error}", silent=True) from None
    return {key: Tensor.observed(array) for key, array in arrays.items()}
