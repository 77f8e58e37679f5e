"""A built model whose state is known by key, with both routes by which a state gets into it."""

import json
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy

from conformance.cases.fills import Fill, other, refilled
from conformance.cases.misses import few
from conformance.cases.names import has_plain_names
from conformance.contracts.expecting import attempt, expect_equal, expect_refused
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint, Faults
from conformance.protocol.messages import LoadReport
from conformance.protocol.tensor import Array, Shape, Tensor
from conformance.subject.endings import Refused, SetAside, Unjudged, Violation
from conformance.subject.model import Model, State
from conformance.subject.subject import Subject

Route = Literal["dict", "file"]
ROUTES: tuple[Route, ...] = ("dict", "file")


def build(subject: Subject, tree: Blueprint) -> Model:
    """For a tree that may have special names. To refuse one is state.keys's business alone."""
    try:
        return subject.build(tree)
    except Refused as refusal:
        if has_plain_names(tree):
            raise
        if subject.connection.has("claims_interface"):
            raise SetAside("a name is refused", "state.keys") from None
        raise Unjudged(f"a name is refused: {refusal.message}") from None


class Rig:
    def __init__(
        self, subject: Subject, tree: Blueprint, route: Route = "dict", fill: Fill | None = None
    ) -> None:
        subject.connection.require("load" if route == "file" else "state_dict")
        self._subject = subject
        self.route = route
        self.model = build(subject, tree)
        self.before = self.model.state_dict()
        self.keys = self.model.keys(self.before)
        if fill is not None:
            self.rebuild(refilled(tree, fill))

    def rebuild(self, tree: Blueprint) -> None:
        """A twin with the same keys, whose values need not tell them apart."""
        self.model = self._subject.build(tree)
        self.model.known_keys = self.keys
        self.before = self.held()

    def held(self) -> State:
        """The state, read directly wherever a probe holds it."""
        if not self._subject.supports("inspect"):
            return self.model.state_dict()
        found = self.model.values()
        read = {key: found[slot] for slot, key in self.keys.items()}
        return read if len(read) == len(self.before) else self.model.state_dict() | read

    def some_keys(self, most: int = 16) -> list[str]:
        """Those of tensors, which a built-in layer's integer counter is not."""
        return few([key for key, value in self.before.items() if value.dtype == "float32"], most)

    def possible(self, shapes: list[Shape]) -> list[Shape]:
        """A file can hold a tensor of any rank, whatever the subject's own can be."""
        return self._subject.possible(shapes) if self.route == "dict" else shapes

    def renewed(self, turn: int = 1) -> State:
        """A sound state in which every value is new."""
        return {key: other(value, turn) for key, value in self.before.items()}

    def filled(self, fill: Fill) -> State:
        return {key: fill(value, 50 + at) for at, (key, value) in enumerate(self.before.items())}

    def load(self, state: State, faults: Faults = (), **options: Any) -> LoadReport | None:
        if self.route == "dict":
            fit = self._subject.nearest_shape  # The shape under an extra key is beside the point.
            extra = {k: v.reshaped(fit(v.shape)) for k, v in state.items() if k not in self.before}
            self.model.load_state_dict(state | extra, faults)
            return None
        with scratch_file() as path:
            write(path, state)
            return self.model.ask(ops.Load(str(path), faults=faults, **options))

    def expect_loads(self, what: str, state: State, **options: Any) -> None:
        self.load(state, **options)
        expect_equal(f"after loading {what}", self.held(), state)

    def expect_refuses(self, what: str, state: State, **options: Any) -> Refused:
        holder = "a state" if self.route == "dict" else "a file"
        return expect_refused(f"{holder} {what}", attempt(self.load, state, **options))


def without(state: State, *keys: str) -> State:
    return {key: value for key, value in state.items() if key not in keys}


@contextmanager
def scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="conformance-case-") as folder:
        yield Path(folder, "model.safetensors")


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
