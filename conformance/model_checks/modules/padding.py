"""`author.padding`: a row's outputs don't depend on its padding."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotTried
from conformance.model_checks.harness.batches import Batch, batch_axis
from conformance.model_checks.harness.noise import really_differ, samples
from conformance.model_checks.harness.sequences import (
    Mask,
    Sequences,
    aligned,
    mask_names,
    mask_of,
    require_sequences,
    without_caches,
)
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, first_fault
from conformance.model_checks.harness.values import differ
from conformance.model_checks.modules.causality import is_causal
from conformance.model_checks.result import Finding
from conformance.protocol.tensor import Array

_HOW = 'pass mask="name" for the input that marks real places or holds lengths'
_CONSEQUENCE = "a prediction depends on how long the other rows of its batch are"


def padding(subject: CheckedModel) -> Iterator[Finding]:
    if not (mask := mask_of(subject)):
        require_sequences(subject)
        if taken := [name for name in subject.forward_names if name in mask_names(subject)]:
            raise NotTried(f"give example_input a tensor for `{taken[0]}`")
        raise NotTried(f'if it takes padded sequences, {_HOW}, or "~name" if it marks padding')
    subject.modes(needed=False)
    subject.require_numbers()
    sequences, real = _read(subject, mask)
    positions = np.arange(sequences.length)
    # An example without padding gets some. A causal model would hide that on the right.
    layouts = [] if real.all() else [real]
    if real.all() or real.sum(1).min() == 1:  # A single position has nothing to be mixed with.
        layouts.append(_last_row(np.ones_like(real), positions < len(positions) * 2 // 3))
    if subject.input_arrays[mask.key].ndim > 1 and real[:, 0].all() and is_causal(subject):
        layouts.append(_last_row(np.ones_like(real), positions >= max(1, len(positions) // 3)))
    for layout in layouts:
        try:
            finding = _Experiment(sequences, mask, layout, layout is real).fault()
        except ModelError:
            if layout is layouts[0]:
                raise
            return  # To refuse padding on the left is no fault.
        if finding:
            yield finding
            return


def _last_row(real: Array, row: Array) -> Array:
    return np.concatenate([real[:-1], [row]])


def _read(subject: CheckedModel, mask: Mask) -> tuple[Sequences, Array]:
    """The sequences that the mask belongs to, and whether each position of each row is real."""
    arrays, told = subject.input_arrays, subject.options.time_axis
    values, first = arrays[mask.key], batch_axis(subject)
    is_data = len(arrays) == 1  # As for ids in which 0 is padding.
    has_lengths = values.ndim == 1 and values.dtype.kind in "iu"
    rows, width = values.shape[:1], values.shape[1:] if values.ndim < 3 else values.shape[-1:]
    if is_data and values.ndim > 1:
        real = np.asarray(values.reshape(*values.shape[:2], -1).any(-1))
        return _checked(Sequences(subject, mask.key, 1, None), mask, real)
    if has_lengths or (values.ndim > 1 and values.size == rows[0] * width[0]):
        keys = sorted(arrays, key=lambda key: key != subject.input_names.get("input_ids"))
        places = [
            (key, axis)
            for key in keys
            for axis, size in enumerate(arrays[key].shape)
            if key != mask.key and told in (None, axis)
            if (size >= values.max() if has_lengths else size == width[0])
            if rows[0] in np.delete(arrays[key].shape, axis)
            if axis != first or size != rows[0]
        ]
        # Where several axes are long enough, the longest row most likely fills one.
        places.sort(key=lambda p: has_lengths and arrays[p[0]].shape[p[1]] != values.max())
        if places:
            sequences = Sequences(subject, *places[0], mask)
            if has_lengths:
                return _checked(sequences, mask, np.arange(sequences.length) < values[:, None])
            real = (values.reshape(len(values), -1) != 0) != mask.marks_padding
            return _checked(sequences, mask, real)
    why = (
        f"`{mask.name}` holds neither a length for each row of another input, nor a flag for each "
    )
    raise NotTried(f"{why}position; {_HOW}")


def _checked(sequences: Sequences, mask: Mask, real: Array) -> tuple[Sequences, Array]:
    if not real.any(1).all():
        other = "~" * (not mask.marks_padding) + mask.name
        why = (
            f'by `{mask.name}`, a row is all padding; if it means the reverse, pass mask="{other}"'
        )
        raise NotTried(why)
    if sequences.length < 2:
        raise NotTried("give example_input sequences of two or more positions")
    return sequences, real


class _Experiment:
    """The shortest row of a padded batch, against that row with no padding or with another."""

    def __init__(self, sequences: Sequences, mask: Mask, real: Array, is_given: bool) -> None:
        self._sequences, self._subject, self._real = sequences, sequences.subject, real
        self._mask, self._is_given, self._model = mask, is_given, self._subject.evaluated()
        self._row = int(np.argmin(real.sum(1)))
        self._places = np.flatnonzero(real[self._row])
        self._base = {} if is_given else self._padded(real)
        self._batch = Batch(self._subject, batch_axis(self._subject), sequences.main)
        self._growing = self._batch.growing(self._model) if self._batch.size == len(real) else None
        self._can_cut = sequences.can_cut(self._model, len(self._places))

    def _padded(self, real: Array) -> dict[int, Array]:
        sequences, mask = self._sequences, self._mask
        old, main = sequences.arrays[mask.key], sequences.arrays[sequences.main]
        if mask.key == sequences.main:
            return {mask.key: np.where(sequences.spread(real), old, 0)}
        if old.ndim == 1:
            return {mask.key: real.sum(1)}
        is_additive = mask.marks_padding and old.dtype.kind == "f"
        flags = np.where(real, 0, -np.inf) if is_additive else real != mask.marks_padding
        changed = {mask.key: flags.reshape(old.shape).astype(old.dtype)}
        if main.dtype.kind in "iu":  # A model may also find the padding by its id.
            pad, is_real = self._subject.setting("pad_token_id"), sequences.spread(real)
            filled = sequences.refilled(~self._given_real(), {})[sequences.main]
            is_id = type(pad) is int and pad >= 0
            changed[sequences.main] = np.where(is_real, filled, pad) if is_id else filled
        return changed

    def _given_real(self) -> Array:
        return _read(self._subject, self._mask)[1]

    def fault(self) -> Finding | None:
        sequences, repairs = self._sequences, self._subject.traits.repairs
        is_right = self._places[-1] == len(self._places) - 1
        is_alone = self._can_cut and not samples(self._model)
        where = "padded" if is_right else "left-padded"
        if is_alone and is_right and (path := self._parting(self._cut)) is not None:
            problem = "gives a row other outputs alone than when it is padded"
            return Finding(path, problem, _CONSEQUENCE, repairs.padding)
        if self._mask.key == sequences.main:
            if is_alone:
                return None
            raise NotTried("give an example that the model also takes at a shorter length")
        if (path := self._parting(self._refilled)) is not None:
            problem = f"lets what stands in the {where} places change a row's outputs"
            # It may know the padding by its id, as well as by the mask.
            may_be_meant = sequences.arrays[sequences.main].dtype.kind != "f"
            if may_be_meant and (is_right or not is_alone or self._parting(self._cut) is None):
                consequence = "it is right only if they hold the id that it expects"
                return Finding(path, problem, consequence, repairs.padding, True)
            return Finding(path, problem, _CONSEQUENCE, repairs.padding)
        is_asked = is_alone and not is_right and self._is_given
        if is_asked and (path := self._parting(self._cut)) is not None:
            problem = "gives a row other outputs alone than when it is padded on the left"
            repair = "count positions from a row's first real place, or pass them in"
            return Finding(path, problem, _CONSEQUENCE, repair, is_warning=True)
        return None

    def _whole(self) -> Any:
        return self._subject.inputs_with(self._base)

    def _cut(self) -> Any:
        return self._sequences.at(self._places, self._base)

    def _refilled(self) -> Any:
        return self._subject.inputs_with(self._sequences.refilled(~self._real, self._base))

    def _parting(self, other: Any) -> str | None:
        """The layer where the row's outputs begin to differ, if they do."""
        examples = [self._whole, other, self._cut if self._can_cut else self._whole]
        if growing := self._growing:
            examples.append(lambda: self._batch.grown(growing[0]))
        runs = [self._model.run(each()) for each in examples]
        first, second = self._of_the_row(*(without_caches(x.paths, x.outputs) for x in runs))
        if not any(each.size for each in first):
            raise NotTried("make call= give an output with a row for each sample")
        if not really_differ(self._subject, self._subject.evaluated, first, second):
            return None
        traces = [ForwardTrace(with_events=True) for _ in examples]
        for each, trace in zip(examples, traces, strict=True):
            with suppress(ModelError):
                self._model.run(each(), trace=trace)
        return first_fault(traces, lambda *arrays: differ(*self._of_the_row(*arrays)))

    def _of_the_row(self, *runs: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        """From each array of the whole, the other, the cut and the grown run."""
        size, pairs = len(self._real), []
        for whole, other, short, *grown in zip(*runs, strict=False):
            if grown and grown[0].ndim == whole.ndim:
                axes = [
                    a
                    for a, n in enumerate(whole.shape)
                    if (n, grown[0].shape[a]) == (size, size + 1)
                ]
            else:
                axes = [a for a, n in enumerate(whole.shape) if n == size][:1]
            is_sound = axes and all(
                x.ndim == whole.ndim and x.shape[a] == size for x in (other, short) for a in axes
            )
            index = tuple(self._row if a in axes else slice(None) for a in range(whole.ndim))
            rows = [x[index][None] if is_sound else np.empty(0) for x in (whole, other, short)]
            pairs.append(
                aligned(rows[0], rows[1], rows[2].shape, self._places, self._sequences.length)
            )
        return [each for each, _ in pairs], [each for _, each in pairs]
