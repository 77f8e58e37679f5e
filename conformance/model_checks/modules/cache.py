"""`author.cache`: to step through a sequence with a cache gives what one pass does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable, NotJudged, NotTried
from conformance.model_checks.harness.example import by_name
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import above_noise, noise_floors, require_quiet, samples
from conformance.model_checks.harness.sequences import (
    Sequences,
    require_sequences,
    sequences_of,
)
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, first_fault
from conformance.model_checks.harness.values import differ
from conformance.model_checks.modules.causality import is_causal
from conformance.model_checks.result import Finding
from conformance.protocol.tensor import Array

_HOW = (
    "pass step=, a function from the model, a piece of the example and a cache to (outputs, cache)"
)
_MOST_STEPS = 12
# Given at the first step alone, as in transformers' generate.
_OF_THE_PROMPT = ("pixel_", "image_", "video_")


def cache(subject: CheckedModel) -> Iterator[Finding]:
    model = subject.copy()
    if not model.step and not _by_convention(subject, model):
        require_sequences(subject)
        raise NotTried(f"if it can be stepped with a cache, {_HOW}")
    subject.modes(needed=False)
    subject.require_numbers()
    model = subject.evaluated()
    if samples(model):
        raise NotJudged("its output is random in evaluation mode")
    sequences = sequences_of(subject, model, is_decoder=True)
    if (length := sequences.length) < 4:
        raise NotTried("give example_input sequences of four or more positions")
    experiment = _Experiment(sequences, model, model.step or _by_convention(subject, model))
    last = min(length, 2 + _MOST_STEPS)
    # A long prompt, which may overflow a window, a short one, and then several positions at once.
    schedules = [0, length - 2, length - 1, length], [0, *range(2, last + 1)]
    for bounds in (*schedules, sorted({0, length // 3 + 1, length - 2, length})):
        try:
            finding = experiment.fault(bounds)
        except ModelError as error:
            if bounds not in schedules:
                return  # To refuse several positions at once is no fault.
            raise NotTried(f"with a cache, {error}; {_HOW}") from error.__cause__
        if finding:
            yield finding
            return
    # A step must go on masking the padding of its prompt.
    with suppress(ModelError, NotTried):
        if experiment.pad_on_the_left() and (finding := experiment.fault(schedules[0])):
            yield replace(
                finding, problem=f"{finding.problem}, after a prompt with padding on the left"
            )


def _by_convention(subject: CheckedModel, model: ModelCopy) -> Any:
    """The step of a model that takes its cache as those of transformers or of mlx-lm do."""
    names = [] if subject.traits.interface else subject.forward_names
    caches = "past_key_values", "cache_params", *["cache"] * ("use_cache" in names)
    if name := next((each for each in caches if each in names), None):
        return partial(_step_by_keyword, names, name)
    if "cache" in names and hasattr(type(model.root), "make_cache"):
        return partial(_step_in_place, names)
    return None


def _step_by_keyword(names: list[str], name: str, model: Any, piece: Any, cache: Any) -> Any:
    given = by_name(piece, names) | {name: cache}
    if cache is not None:
        given = {key: x for key, x in given.items() if not key.startswith(_OF_THE_PROMPT)}
        # A recurrent model has no positions, and takes a mask for the prompt alone.
        is_recurrent = "use_cache" in names and "position_ids" not in names
        if is_recurrent and "attention_mask" in given and given["attention_mask"].all():
            del given["attention_mask"]
    outputs = model(**given | ({"use_cache": True} if {"use_cache", "**"} & {*names} else {}))
    if isinstance(outputs, tuple) and not hasattr(outputs, name):
        return outputs, outputs[-1]
    return outputs, outputs.get(name) if isinstance(outputs, Mapping) else getattr(
        outputs, name, None
    )


def _step_in_place(names: list[str], model: Any, piece: Any, cache: Any) -> Any:
    cache = model.make_cache() if cache is None else cache
    return model(**by_name(piece, names) | {"cache": cache}), cache


class _Experiment:
    def __init__(self, sequences: Sequences, model: ModelCopy, step: Any) -> None:
        self._sequences, self._subject, self._model = sequences, sequences.subject, model
        self._step, self._base, mask = step, {}, sequences.mask
        # A prompt is padded on the left if at all. The outputs for padding mean nothing.
        self._real = None
        if mask and mask.name == "attention_mask" and sequences.arrays[mask.key].ndim == 2:
            self._real = np.maximum.accumulate(sequences.arrays[mask.key], 1)
            self._base = {mask.key: self._real}
        run = model.run(self._subject.inputs_with(self._base))
        timed = [i for i, x in enumerate(run.outputs) if self._time_axis(x) is not None]
        if not timed:
            raise NotTried("make call= give an output with a place for each position")
        self._index, self._whole, self._floor = timed[0], run.outputs[timed[0]], list[float]()

    def pad_on_the_left(self) -> bool:
        """The last row's first position, if the example has a mask and no such padding."""
        if self._real is None or not self._real.all():
            return False
        self._real[-1, 0] = 0
        self._whole = self._model.run(self._subject.inputs_with(self._base)).outputs[self._index]
        return not np.isnan(self._whole).any()

    def _time_axis(self, output: Array) -> int | None:
        sequences = self._sequences
        found = [a for a, n in enumerate(output.shape) if n == sequences.length]
        if not found or output.dtype.kind != "f" or output.ndim < 2:
            return None
        return sequences.axis if sequences.axis in found else found[0]

    def _run(self, bounds: Sequence[int], trace: ForwardTrace | None = None) -> list[Array]:
        """The output of each step. A trace has the last step alone."""
        backend, sequences, is_told = self._subject.backend, self._sequences, self._model.step
        mask = "decoder_" * ("decoder_input_ids" in self._subject.input_names) + "attention_mask"
        pieces = [
            # In transformers, the mask also covers what is in the cache.
            sequences.at(np.arange(a, b), self._base, **({} if is_told else {mask: np.arange(b)}))
            for a, b in pairwise(bounds)
        ]

        def call(model: Any, pieces: list[Any]) -> list[Any]:
            cache, found = None, []
            for piece in pieces:
                if trace:
                    trace.events.clear()
                outputs, cache = self._step(model, piece, cache)
                if cache is None and not is_told:
                    return []
                tensors = [x for _, x in backend.tensors_in(outputs) if backend.rounding(x)]
                # A step may write its output into a buffer that the next one uses again.
                found += [x * 1 for x in tensors if len(x.shape) >= 2][:1]
            return found

        return self._model.run(pieces, call=call, trace=trace).outputs

    def fault(self, bounds: Sequence[int]) -> Finding | None:
        if len(outputs := self._run(bounds)) != len(bounds) - 1:
            raise NotApplicable("a step gives no cache back, or no output")
        for number, (output, (start, end)) in enumerate(
            zip(outputs, pairwise(bounds), strict=True)
        ):
            if self._differs(output, start, end):
                if not number and not self._model.step and not is_causal(self._subject):
                    raise NotTried(
                        "its prompt is read both ways; if that is not meant, pass causal=True"
                    )
                traces = ForwardTrace(with_events=True), ForwardTrace(with_events=True)
                self._run(bounds[: number + 2], traces[0])
                self._model.run(self._subject.inputs_with(self._base), trace=traces[1])
                places = (
                    f"position {start}" if end - start == 1 else f"positions {start} to {end - 1}"
                )
                return Finding(
                    first_fault(traces, partial(self._parts, start, end)),
                    f"gives {places} other outputs in a step with the cache than in one pass",
                    "generation runs another model than the one that was trained",
                    "go on from the cache's length in positions and masks, and keep in the cache "
                    "all that a step needs",
                )
        return None

    def _differs(self, output: Array, start: int, end: int) -> bool:
        subject, whole, axis = self._subject, self._whole, self._time_axis(self._whole) or 0
        output = np.expand_dims(output, axis) if output.ndim == whole.ndim - 1 else output
        is_last_only = output.shape[axis : axis + 1] == (1,)
        places = np.arange(end - 1 if is_last_only else start, end)
        expected = np.take(whole, places, axis)
        if expected.shape != output.shape:
            why = f"a step gives the shape {output.shape}, where one pass has {expected.shape}"
            raise NotTried(f"{why}; {_HOW}")
        if self._real is not None and expected.shape[:2] == self._real[:, places].shape:
            expected, output = (x[self._real[:, places] != 0] for x in (expected, output))
        if not differ([expected], [output]):
            return False
        self._floor = self._floor or noise_floors(subject, subject.evaluated)[self._index :][:1]
        if above_noise([expected], [output], self._floor) is None:
            require_quiet([expected], self._floor)
            return False
        return True

    def _parts(self, start: int, end: int, stepped: list[Array], whole: list[Array]) -> bool:
        """Whether the arrays of an event differ, in those that have a place for each position."""
        if self._real is not None and not self._real[:, start:end].all():
            return False
        for mine, theirs in zip(stepped, whole, strict=True):
            sizes = list(zip(mine.shape, theirs.shape, strict=False))
            odd = [axis for axis, (n, m) in enumerate(sizes) if n != m]
            is_timed = [sizes[axis] for axis in odd] == [(end - start, self._sequences.length)]
            is_timed &= mine.ndim == theirs.ndim
            if is_timed and differ([np.take(theirs, range(start, end), odd[0])], [mine]):
                return True
        return False
