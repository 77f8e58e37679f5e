"""`author.padding`: a row's outputs don't depend on its padding."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotTried
from conformance.model_checks.harness.alignment import aligned, without_caches
from conformance.model_checks.harness.batches import Batch, batch_axis
from conformance.model_checks.harness.masks import HOW_TO_MASK, Mask, mask_names, mask_of
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import really_differ, samples, training_alike
from conformance.model_checks.harness.sequences import (
    DECODER_INPUTS,
    Sequences,
    padded_sequences,
    require_sequences,
)
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, first_fault
from conformance.model_checks.harness.values import differ
from conformance.model_checks.modules.causality import is_causal
from conformance.model_checks.result import Finding
from conformance.protocol.tensor import Array

_CONSEQUENCE = "a prediction depends on how long the other rows of its batch are"


def padding(subject: CheckedModel) -> Iterator[Finding]:
    if not (mask := mask_of(subject)):
        require_sequences(subject)
        if taken := [name for name in subject.forward_names if name in mask_names(subject)]:
            raise NotTried(f"give example_input a tensor for `{taken[0]}`")
        raise NotTried(
            f'if it takes padded sequences, {HOW_TO_MASK}, or "~name" if it marks padding'
        )
    subject.modes(needed=False)
    subject.require_numbers()
    sequences, real = padded_sequences(subject, mask)
    if not real.any(1).all():
        other = "~" * (not mask.marks_padding) + mask.name
        why = f"by `{mask.name}`, a row is all padding"
        raise NotTried(f'{why}; if it means the reverse, pass mask="{other}"')
    if sequences.length < 2:
        raise NotTried("give example_input sequences of two or more positions")
    positions = np.arange(sequences.length)
    # An example without padding gets some. A causal model would hide that on the right.
    layouts = [] if real.all() else [real]
    if real.all() or real.sum(1).min() == 1:  # A single position has nothing to be mixed with.
        layouts.append(_last_row(np.ones_like(real), positions < len(positions) * 2 // 3))
    has_flags = subject.input_arrays[mask.key].ndim > 1
    is_decoder = subject.input_names.keys().isdisjoint(DECODER_INPUTS) and is_causal(subject)
    if has_flags and real[:, 0].all() and is_decoder:
        layouts.append(_last_row(np.ones_like(real), positions >= max(1, len(positions) // 3)))
    for layout in layouts:
        try:
            finding = _Experiment(sequences, mask, layout, real).fault()
        except (ModelError, NotTried):
            if layout is layouts[0]:
                raise
            return  # To refuse padding on the left is no fault.
        if finding:
            yield finding
            return


def _last_row(real: Array, row: Array) -> Array:
    return np.concatenate([real[:-1], [row]])


class _Experiment:
    """The shortest row of a padded batch, against that row with no padding or with another."""

    def __init__(self, sequences: Sequences, mask: Mask, real: Array, given: Array) -> None:
        """`real` has the positions to take for real, and `given` those of the example."""
        self._given, is_given = given, real is given
        self._sequences, self._subject, self._real = sequences, sequences.subject, real
        self._mask, self._is_given, self._model = mask, is_given, self._subject.evaluated()
        self._prepare: Callable[[], ModelCopy] = self._subject.evaluated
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
            filled = sequences.refilled(~self._given, {})[sequences.main]
            is_id = type(pad) is int and pad >= 0
            changed[sequences.main] = np.where(is_real, filled, pad) if is_id else filled
        return changed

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
            if not is_right and not self._is_given:
                consequence = "it cannot generate from a batch of prompts"
                return Finding(path, problem, consequence, repairs.padding, is_warning=True)
            return Finding(path, problem, _CONSEQUENCE, repairs.padding)
        if not is_right:
            if is_alone and self._is_given and (path := self._parting(self._cut)) is not None:
                problem = "gives a row other outputs alone than when it is padded on the left"
                repair = "count positions from a row's first real place, or pass them in"
                return Finding(path, problem, _CONSEQUENCE, repair, is_warning=True)
            return None
        if is_alone and sequences.widened():
            with suppress(ModelError):
                if self._parting(self._cut) is not None:
                    raise NotTried("give the inputs that the mask is not for another length")
        if not (model := training_alike(self._subject, self._whole, self._refilled)):
            return None
        self._model, self._prepare = model, self._subject.trained
        if (path := self._parting(self._refilled)) is None:
            return None
        problem = "lets what stands in the padded places change a row's outputs in training mode"
        is_id = sequences.arrays[sequences.main].dtype.kind != "f"
        return Finding(path, problem, "it trains on its padding", repairs.padding, is_id)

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
        if not really_differ(self._subject, self._prepare, first, second):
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
