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
        return
    # A norm starts alike each time, so the output doesn't show that it is new.
    for path in dict.fromkeys(trial.users_of_outside_parameters(False, lasting=False)):
        problem = "makes new parameters in each forward"
        yield Finding(path, problem, "they are never trained or saved", "make them in __init__")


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
    batch = _Batch(trial, axis, main)
    if not batch.mixes():
        if (path := batch.heeds_position()) is not None:
            yield Finding(
                path,
                f"gives equal samples along axis {axis} unequal outputs, in evaluation mode",
                "a prediction depends on its place in the batch",
                "check the axis along which it adds positions",
            )
        return
    trial.require_repeatable(False)
    repair = "check the axes of its reshapes, softmaxes and means"
    if not axis and (layers := [n.path for n in trial.nodes.values() if is_time_first(n.module)]):
        repair = f"give {some_of(layers)} batch_first=True, or {repair}"
        # Where the output has no axis for them, the samples don't lie along axis 1.
        with suppress(NotJudged):
            if main[1] < 2 or not _Batch(trial, 1, main).mixes():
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
    """The example, read as samples along an axis of its main input."""

    def __init__(self, trial: ModuleTrial, axis: int, shape: tuple[int, ...]) -> None:
        self._trial, self._axis, self.size = trial, axis, shape[axis]
        self._tokens = shape[0] * shape[1]
        self._replaced: list[int] = []
        self._is_all_replaced = False
        roundings = (trial.framework.rounding(tensor) for _, tensor in trial.parameters())
        self._tolerance = max(_LEAST_LEAK, _ROUNDINGS * max(roundings, default=0))
        self._outputs = trial.outputs(self._run([]))

    def mixes(self) -> bool:
        shown = False
        # Each end by itself, since a running sum leaks one way only.
        first, *middle, last = range(self.size)
        for self._replaced in filter(None, ([first], [last], middle)):
            changes = self._changes(self._outputs, self._trial.outputs(self._run(self._replaced)))
            if self._leaks(changes):
                return True
            shown |= any(each.any() and not self._strays(each) for each in changes)
        if not shown:
            raise NotJudged("no output with a row for each sample changed when a sample did")
        return False

    def origin(self) -> str:
        first, second = (self._run(each, traced=True).events for each in ([], self._replaced))

        def leaks(i: int) -> bool:
            return i < len(second) and self._leaks(self._changes(first[i].arrays, second[i].arrays))

        return origin(first, leaks)

    def heeds_position(self) -> str | None:
        """The layer from which on equal samples get unequal outputs, if there is one."""

        def are_unequal(arrays: Sequence[Array]) -> list[bool]:
            return [
                bool(differences(each, np.roll(each, 1, self._axis), self._tolerance).any())
                for each in arrays
                if each.dtype.kind == "f" and self._sample_axes(each) == [self._axis]
                if each.shape[self._axis] == self.size
            ]

        everyone = list(range(self.size))
        outputs = self._trial.outputs(self._run(everyone, alike=True))
        # One that ignores the input, such as a table of anchors, has no samples in it.
        pairs = zip(outputs, self._outputs, strict=False)
        unequal = are_unequal([each for each, before in pairs if differ([each], [before])])
        # Noise, or an input that was left alone, tells the samples apart by right.
        is_fair = self._is_all_replaced and not self._trial.snapshot.drew_random_numbers()
        if not (is_fair and unequal and all(unequal)):
            return None
        self._trial.require_repeatable(False)
        events = self._run(everyone, alike=True, traced=True).events
        return origin(events, lambda index: any(are_unequal(events[index].arrays)))

    def _run(self, samples: list[int], alike: bool = False, traced: bool = False) -> Pass:
        """A forward in which samples are replaced: by the first, or by one like a neighbour."""
        framework, axis = self._trial.framework, self._axis
        changed: list[Any] = []
        self._is_all_replaced = True

        def replace(item: Any) -> Any:
            shape = framework.view(item).shape if framework.is_value(item) else ()
            # A later input that is square, such as a mask over positions, is shared by all.
            is_shared = changed and shape[:2] == (self.size, self.size)
            if not samples or shape[axis : axis + 1] != (self.size,) or is_shared:
                self._is_all_replaced &= isinstance(item, bool | None)
                return item
            array = framework.array(item)
            rows, old = (np.moveaxis(each, axis, 0) for each in (array, framework.view(item)))
            for sample in samples:
                other = old[sample - 1, ...]
                if alike:
                    rows[sample] = old[0]
                elif array.dtype.kind == "f":
                    rows[sample] = altered(other)
                else:
                    rows[sample] = np.roll(other, not changed)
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

    def _strays(self, change: Array) -> bool:
        """Whether an element changed that belongs to a replaced sample along no axis."""
        others, axes = change.copy(), self._sample_axes(change)
        for axis in axes:
            if change.shape[axis] == self.size:
                np.moveaxis(others, axis, 0)[self._replaced] = False
        if 0 not in axes:
            return bool(others.any())
        # Axis 0 may be several axes made into one, with the samples' anywhere among them.
        rows = np.flatnonzero(others.any(tuple(range(1, others.ndim))))
        count = len(change) // self.size
        return not any(
            np.isin(rows // run % self.size, self._replaced).all()
            for run in range(1, count + 1)
            if count % run == 0
        )

    def _leaks(self, changes: list[Array]) -> bool:
        """Only in what has a row for each sample or token. The rest may sum over the batch."""
        return any(
            self._strays(each)
            for each in changes
            if self.size in each.shape or len(each) == self._tokens
        )
