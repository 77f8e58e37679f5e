"""The example, read as samples along an axis."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.values import same_values, shrunk
from conformance.protocol.tensor import Array


class Batch:
    """Other batches are made of whole samples of the example, and so are as valid as it is."""

    def __init__(self, subject: CheckedModel, axis: int, main: int | None = None) -> None:
        self._subject, self.axis, self.arrays = subject, axis, subject.input_arrays
        """The example's tensors, by their ids."""
        # A vector by itself is one sample, unless the caller has said otherwise.
        least = axis + 1 if subject.options.batch_axis is not None else 2
        main = main or next((key for key, each in self.arrays.items() if each.ndim >= least), None)
        if subject.takes_one_sample:
            main = None
        self.size = 0 if main is None else self.arrays[main].shape[axis]
        others = [k for k, x in self.arrays.items() if x.shape[axis : axis + 1] == (self.size,)]
        self.candidates = list(dict.fromkeys([main, *others])) if main else []
        """The tensors that may have a row for each sample, the main one first."""
        self.axes = {
            k: x.shape.index(self.size) for k, x in self.arrays.items() if self.size in x.shape
        }
        """Also of those that may have them along another axis, as an RNN's state does."""
        self.axes |= dict.fromkeys(self.candidates, axis)

    def rearranged(self, keys: Collection[int], rows: Sequence[int], unlike: bool = False) -> Any:
        """The example with these rows. If `unlike`, a row differs from the one that it replaces."""
        changed = {}
        for key in keys:
            old = np.moveaxis(self.arrays[key], self.axes[key], 0)
            new: Array = old[list(rows)]
            for place, row in enumerate(rows if unlike and old.dtype.kind == "f" else ()):
                if place != row and same_values(old[place], old[row]):
                    new[place] = shrunk(old[row, ...])
            changed[key] = np.moveaxis(new, 0, self.axes[key])
        return self._subject.inputs_with(changed)

    def grown(self, keys: Collection[int]) -> Any:
        """The example with one more sample, which shows the axes that hold samples."""
        return self.rearranged(keys, [*range(self.size), self.size - 1])

    def choices(self) -> list[tuple[int, ...]]:
        """Sets of the tensors that may hold the samples. A size may equal the batch's by chance."""
        main, *others = self.candidates
        oblong = [key for key in others if self.arrays[key].shape[:2] != (self.size, self.size)]
        return [(main,), (main, *oblong), (main, *others), tuple(self.axes)]

    def growing(self, model: ModelCopy) -> tuple[tuple[int, ...], list[Array]] | None:
        """The fewest tensors to which the model lets a sample be added, and its outputs then."""
        before, taken = [x.shape for x in self._subject.first_runs[False].outputs], None
        for keys in dict.fromkeys(self.choices()):
            with suppress(ModelError):
                outputs = model.run(self.grown(keys)).outputs
                if [each.shape for each in outputs] != before:
                    return keys, outputs
                taken = taken or (keys, outputs)  # A loss, or the new sample was passed over.
        return taken

    def links_rows(self, keys: Collection[int]) -> bool:
        """Whether an input other than these may say which rows belong together, as edges do."""
        others = [x for key, x in self.arrays.items() if key not in keys]
        others += map(self._subject.backend.array, self._subject.call_tensors)

        def are_rows(x: Array) -> bool:
            are_positions = x.ndim == 0 or (x == np.arange(x.shape[-1])).all()
            return x.dtype.kind in "iu" and not are_positions and x.max() <= self.size

        return any(are_rows(x) or x.shape == (self.size, self.size) for x in others)

    def groups_rows(self) -> bool:
        """Whether an input numbers runs of rows, as 0, 0, 1, 1, 1 does."""
        vectors = [x for x in self.arrays.values() if x.shape == (self.size,)]
        steps = [set(np.diff(x).tolist()) for x in vectors if x.dtype.kind in "iu" and not x[0]]
        return any(each in ({0}, {0, 1}) for each in steps)


def batch_axis(subject: CheckedModel) -> int:
    if subject.options.batch_axis is not None:
        return subject.options.batch_axis
    return int(subject.backend.describe(subject.copy().root).time_first)
