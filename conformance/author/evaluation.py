"""`author.evaluation` and `author.independent`: a prediction depends on its sample alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.author.arguments import converted
from conformance.author.framework import Pass
from conformance.author.reached import TRIES
from conformance.author.result import Finding, NotApplicable, NotJudged, some_of
from conformance.author.tracing import origin, parting
from conformance.author.trial import ModuleTrial
from conformance.author.values import altered, differ, differences
from conformance.protocol.tensor import Array

# A batch with other rows may be summed in another order.
_LEAST_LEAK = 1e-4
_ROUNDINGS = 8


def _start(trial: ModuleTrial) -> None:
    trial.modes(needed=False)
    trial.reset()
    trial.step()
    trial.settle()
    trial.set_mode(False)


def evaluation(trial: ModuleTrial) -> Iterator[Finding]:
    _start(trial)
    before = trial.fingerprints()
    differs = _unequal_runs(trial, traced=False)
    changed = defaultdict(list)
    for key in trial.changed_since(before):
        changed[key.rpartition(".")[0]].append(key)
    for path, keys in changed.items():
        yield Finding(
            path,
            f"changes {some_of(keys)} in evaluation mode",
            "validation data leak into the model",
            "update it in training mode only",
        )
    missed = list(_uncalled_overrides(trial))
    yield from missed
    if differs:
        _start(trial)
        runs = _unequal_runs(trial, traced=True)
        path = parting(runs[0].events, runs[1].events) if runs else ""
        if path not in changed and all(path != each.path for each in missed):
            yield Finding(
                path,
                "gives another output each time in evaluation mode",
                "predictions and metrics don't repeat",
                "make dropout and noise heed the mode, and make layers in __init__",
            )


def _unequal_runs(trial: ModuleTrial, traced: bool) -> tuple[Pass, Pass] | None:
    first = trial.forward(traced=traced)
    outputs = trial.outputs(first)
    for _ in range(TRIES if trial.snapshot.drew_random_numbers() else 2):
        if differ(outputs, trial.outputs(again := trial.forward(traced=traced))):
            return first, again
    return None


def _uncalled_overrides(trial: ModuleTrial) -> Iterator[Finding]:
    """A parent switches its children through the mode setter, and never calls their `eval`."""
    nodes = [
        node
        for node in trial.nodes.values()
        if node is not trial.root and trial.is_users(node.module, "eval")
    ]
    if not nodes:
        return
    runs = []
    for called in ([], nodes):
        _start(trial)
        for node in called:
            node.module.eval()
        runs.append(trial.rerun(traced=True))
    if differ(*map(trial.outputs, runs)):
        trial.require_repeatable(False)
        start = parting(runs[0].events, runs[1].events)
        around = [node for node in nodes if f"{start}.".startswith(f"{node.path}.")]
        yield Finding(
            (around or nodes)[-1].path,
            "overrides eval, which its parent never calls",
            "it gives another output than it would if it were evaluated by itself",
            f"override {trial.framework.mode_setter} in its place",
        )


def independent(trial: ModuleTrial) -> Iterator[Finding]:
    trial.modes(needed=False)
    tensors: list[Any] = []
    converted(trial.example, tensors.append)
    shapes = [
        trial.framework.view(each).shape for each in tensors if trial.framework.is_value(each)
    ]
    # A vector by itself is one sample.
    main = next((shape for shape in shapes if len(shape) > 1), ())
    is_time_first = trial.framework.is_time_first
    axis = int(is_time_first(trial.model))
    if not main or main[axis] < 2:
        raise NotApplicable("the example is no batch of two or more samples")
    batch = _Batch(trial, axis, main[axis])
    if not batch.mixes():
        return
    trial.require_repeatable(False)
    repair = "check the axes of its reshapes, softmaxes and means"
    if not axis and (layers := [n.path for n in trial.nodes.values() if is_time_first(n.module)]):
        repair = f"give {some_of(layers)} batch_first=True, or {repair}"
        # Where the output has no axis for them, the samples don't lie along axis 1.
        with suppress(NotJudged):
            if main[1] < 2 or not _Batch(trial, 1, main[1]).mixes():
                raise NotApplicable(
                    f"it mixes along axis 0 and not along axis 1, which is right only if the "
                    f"example has time first, as batch_first=False of {some_of(layers)} says"
                )
    yield Finding(
        batch.origin(),
        f"lets one sample along axis {axis} change the output for another, in evaluation mode",
        "a prediction depends on what else is in the batch",
        repair,
    )


class _Batch:
    """The example, read as `size` samples along an axis."""

    def __init__(self, trial: ModuleTrial, axis: int, size: int) -> None:
        self._trial, self._axis, self.size = trial, axis, size
        self._sample = 0
        roundings = (trial.framework.rounding(tensor) for _, tensor in trial.parameters())
        self._tolerance = max(_LEAST_LEAK, _ROUNDINGS * max(roundings, default=0))

    def mixes(self) -> bool:
        outputs, shown = self._trial.outputs(self._run(None)), False
        # Both ends, since a running sum leaks one way only.
        for sample in (0, self.size - 1):
            self._sample = sample
            other = self._trial.outputs(self._run(sample))
            changes = self._changes(outputs, other)
            if self._leaks(changes):
                return True
            shown |= any(each.any() for each in changes)
        if not shown:
            raise NotJudged("no output with a row for each sample changed when a sample did")
        return False

    def origin(self) -> str:
        first, second = (self._run(each, traced=True).events for each in (None, self._sample))

        def leaks(i: int) -> bool:
            return i < len(second) and self._leaks(self._changes(first[i].arrays, second[i].arrays))

        return origin(first, leaks)

    def _run(self, sample: int | None, traced: bool = False) -> Pass:
        """A forward in which one sample is replaced by something like its neighbour."""
        framework, axis = self._trial.framework, self._axis
        changed: list[Any] = []

        def replace(item: Any) -> Any:
            shape = framework.view(item).shape if framework.is_value(item) else ()
            # A later input that is square, such as a mask over positions, is shared by all.
            is_shared = changed and shape[:2] == (self.size, self.size)
            if sample is None or shape[axis : axis + 1] != (self.size,) or is_shared:
                return item
            array = framework.array(item)
            rows = np.moveaxis(array, axis, 0)
            other = rows[sample - 1, ...]
            rows[sample] = (
                altered(other) if array.dtype.kind == "f" else np.roll(other, not changed)
            )
            changed.append(item)
            return framework.like(item, array)

        _start(self._trial)
        return self._trial.rerun(example=converted(self._trial.example, replace), traced=traced)

    def _changes(self, first: Sequence[Array], second: Sequence[Array]) -> list[Array]:
        """Where the values differ, in those that have an axis for the samples."""
        return [
            differences(a, b, self._tolerance)
            for a, b in zip(first, second, strict=False)
            if a.shape == b.shape and a.dtype.kind == "f" and self._sample_axes(a)
        ]

    def _sample_axes(self, array: Array) -> list[int]:
        """Those of the batch's size, and the first if each sample may have several rows there."""
        return [
            axis
            for axis, size in enumerate(array.shape)
            if size == self.size or (axis == 0 and size and size % self.size == 0)
        ]

    def _leaks(self, changes: list[Array]) -> bool:
        """Whether an element changed that belongs to the sample along no axis."""
        for change in changes:
            others = change.copy()
            for axis in self._sample_axes(change):
                rows = change.shape[axis] // self.size
                np.moveaxis(others, axis, 0)[self._sample * rows :][:rows] = False
            if self.size in change.shape and others.any():
                return True
        return False
