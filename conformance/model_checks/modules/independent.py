"""`author.independent`: in evaluation mode, a prediction depends on its own sample alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import TypeAlias

import numpy as np

from conformance.model_checks.backends.base import RunResult
from conformance.model_checks.errors import ModelError, NotJudged, NotTried
from conformance.model_checks.harness.batches import Batch, batch_axis
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import noise_floors, require_quiet
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, origin, path_at
from conformance.model_checks.harness.values import differences, scale_of
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import some_of
from conformance.protocol.tensor import Array

Axes: TypeAlias = dict[int, list[int]]
Floors: TypeAlias = Sequence[float]
# A batch with other rows may be summed in another order.
_LEAST_LEAK = 1e-4


def independent(subject: CheckedModel) -> Iterator[Finding]:
    subject.modes(needed=False)
    subject.require_numbers()
    infos = subject.copy().layers.values()
    time_first = [info.path for info in infos if info.time_first]
    adapting = [info.path for info in infos if info.adapts]
    del infos
    is_told = subject.options.batch_axis is not None
    axis = batch_axis(subject)
    experiment, fault = _first_conclusive(subject, axis)
    repair, doubt = "check the axes of its reshapes, softmaxes and means", ""
    with suppress(NotJudged, NotTried):
        if not fault and experiment.widen():
            fault, doubt = (
                experiment.fault(),
                "another input is shared by all samples" * (not is_told),
            )
    if not fault:
        return
    path, mixes = fault
    if not is_told and experiment.links_rows():
        raise NotTried(
            f"it mixes along axis {axis}, which another input indexes, as in a graph; "
            "if samples lie along it, pass batch_axis="
        )
    # A reshape may take unequal batches without an error, and so make a false leak.
    with suppress(NotJudged, NotTried):
        if experiment.widen() and not experiment.fault():
            return
    if mixes and not axis and time_first:
        repair = f"give {some_of(time_first)} batch_first=True, or {repair}"
        with suppress(NotJudged, NotTried):
            if not is_told and not _first_conclusive(subject, 1)[1]:
                doubt = "the example has time first"
    if not is_told and not experiment.can_grow:
        doubt = "that axis holds no samples, as its size is fixed"
    if not is_told and Batch(subject, axis).groups_rows():
        doubt = "another input says which rows belong together, as in a batch of graphs"
    if mixes:
        problem = f"lets one sample along axis {axis} change the output for another"
        consequence = "a prediction depends on what else is in the batch"
    else:
        problem = f"gives equal samples along axis {axis} unequal outputs"
        consequence = "a prediction depends on its place in the batch"
        repair = "check the axis along which it adds positions"
    yield Finding(
        path,
        f"{problem} in evaluation mode",
        consequence + f", unless {doubt}" * bool(doubt),
        repair + "; if the samples lie along another axis, pass batch_axis=" * (not is_told),
        is_warning=bool(doubt) or path in adapting,
    )


def _first_conclusive(
    subject: CheckedModel, axis: int
) -> tuple["_Experiment", tuple[str, bool] | None]:
    """Other weights bring out what a zero hides. If they drown it in noise, its own must do."""
    with suppress(NotJudged):
        experiment = _Experiment(subject, axis, subject.evaluated)
        return experiment, experiment.fault()
    experiment = _Experiment(subject, axis, lambda: subject.copy().set_mode(False))
    return experiment, experiment.fault()


class _Experiment:
    def __init__(self, subject: CheckedModel, axis: int, prepare: Callable[[], ModelCopy]) -> None:
        self._subject, self._prepare, self._batch = subject, prepare, Batch(subject, axis)
        self._size = size = self._batch.size
        if size < 2:
            raise NotTried("give example_input a batch of two or more samples, or pass batch_axis=")
        self._model, self._rows, self._floors = prepare(), list(range(size)), list[float]()
        growing = self._batch.growing(self._model)
        self.can_grow = growing is not None
        self._keys, self._grown = growing or (self._batch.choices()[1], [])

    def widen(self) -> bool:
        """Take in the inputs that look like a batch, but that the model broadcasts."""
        everything = tuple(self._batch.candidates)
        with suppress(ModelError):
            if len(self._keys) < len(everything):
                self._grown = self._model.run(self._batch.grown(everything)).outputs
                self._keys = everything
                return True
        return False

    def _run(
        self, rows: list[int], unlike: bool = False, trace: ForwardTrace | None = None
    ) -> RunResult:
        return self._model.run(self._batch.rearranged(self._keys, rows, unlike), trace=trace)

    def links_rows(self) -> bool:
        return self._batch.links_rows(self._keys)

    def fault(self) -> tuple[str, bool] | None:
        """The layer where it starts, and whether it mixes samples or else heeds their places."""
        rows, outputs = self._rows, self._run(self._rows).outputs
        axes, responds, is_noisy = self._axes(outputs, self._grown), set[int](), False
        # Each end by itself, since a running sum leaks one way only.
        for replaced in filter(None, ([0], rows[-1:], rows[1:-1])):
            other = [(row - 1 if row else 1) if row in replaced else row for row in rows]
            changes = self._changes(outputs, self._run(other, unlike=True).outputs, axes)
            responds |= {index for index, change in changes.items() if change.any()}
            if self._leaks(changes, axes, replaced):
                is_noisy, floors = True, self._noise()
                changes = self._changes(outputs, self._run(other, True).outputs, axes, floors)
                if self._leaks(changes, axes, replaced):
                    return self._origin(other, replaced), True
        if not responds and self._subject.options.call:
            raise NotTried("make call= give an output with a row for each sample too")
        if not responds:
            raise NotJudged("no output with a row for each sample changed when a sample did")
        alike = self._run([0] * self._size)
        # Noise, or an input that was left alone, tells the samples apart by right.
        is_whole = len(self._keys) >= len(self._batch.candidates) and not self._subject.call_tensors
        is_fair = is_whole and not alike.drew
        if is_fair and self._unequal(alike.outputs, axes):
            is_noisy = True
            if self._unequal(alike.outputs, axes, self._noise()):
                return self._origin([0] * self._size, []), False
        if is_noisy:
            require_quiet(outputs, self._floors)
        return None

    def _noise(self) -> list[float]:
        self._floors = self._floors or noise_floors(self._subject, self._prepare)
        return self._floors

    def _axes(self, arrays: Sequence[Array], grown: Sequence[Array]) -> dict[int, list[int]]:
        """By index, the axes of floating-point arrays that have a fixed number of rows a sample."""
        size, found = self._size, dict[int, list[int]]()
        if not self.can_grow:
            grown = [np.broadcast_to(0, [n + (n == size) for n in x.shape]) for x in arrays]
        for index, (x, y) in enumerate(zip(arrays, grown, strict=False)):
            pairs = enumerate(zip(x.shape, y.shape, strict=False))
            axes = [axis for axis, (n, more) in pairs if n and n * (size + 1) == more * size]
            found |= {index: axes} if axes and x.dtype.kind == "f" and x.ndim == y.ndim else {}
        return found if len(arrays) == len(grown) else {}

    def _changes(
        self, first: Sequence[Array], second: Sequence[Array], axes: Axes, floors: Floors = ()
    ) -> dict[int, Array]:
        return {
            i: differences(first[i], second[i], _floor(first, floors, i))
            for i in axes
            if len(first) == len(second) and first[i].shape == second[i].shape
        }

    def _leaks(self, changes: dict[int, Array], axes: Axes, replaced: list[int]) -> bool:
        """Whether an element changed that belongs to a replaced sample along no axis."""

        def is_explained(change: Array, axes: list[int]) -> bool:
            # An axis may be several made into one, with the samples' anywhere among them.
            counts = [change.shape[axis] // self._size for axis in axes]
            strides = [[n for n in range(1, count + 1) if count % n == 0] for count in counts]
            for choice in product(*strides):
                rest = change.copy()
                for axis, stride in zip(axes, choice, strict=True):
                    owners = np.arange(change.shape[axis]) // stride % self._size
                    np.moveaxis(rest, axis, 0)[np.isin(owners, replaced)] = False
                if not rest.any():
                    return True
            return False

        return not all(is_explained(change, axes[index]) for index, change in changes.items())

    def _unequal(self, arrays: Sequence[Array], axes: Axes, floors: Floors = ()) -> bool:
        """Whether the rows differ, in all the arrays that have one row a sample."""
        rows = {i: x[0] for i, x in axes.items() if [arrays[i].shape[a] for a in x] == [self._size]}
        return bool(rows) and all(
            differences(arrays[i], np.roll(arrays[i], 1, axis), _floor(arrays, floors, i)).any()
            for i, axis in rows.items()
        )

    def _origin(self, rows: list[int], replaced: list[int]) -> str:
        traces = [ForwardTrace(with_events=True) for _ in range(3)]
        self._run(self._rows, trace=traces[0])
        self._run(rows, unlike=bool(replaced), trace=traces[1])
        self._run([*self._rows, self._size - 1] if self.can_grow else rows, trace=traces[2])
        events = list(zip(*(each.events for each in traces), strict=False))

        def is_faulty(index: int) -> bool:
            plain, other, grown = (
                (x.arrays for x in events[index]) if events[index:] else ([], [], [])
            )
            axes = self._axes(plain, grown)
            if replaced:
                return self._leaks(self._changes(plain, other, axes), axes, replaced)
            return len(plain) == len(other) and any(
                self._unequal(other, {i: axes[i]}) for i in axes
            )

        return path_at(traces[0].events, origin(traces[0].events, is_faulty))


def _floor(arrays: Sequence[Array], floors: Floors, index: int) -> float:
    return max([_LEAST_LEAK * scale_of(arrays[index]), *floors[index : index + 1]])
