"""`author.causal`: in a causal model, no output depends on a later input."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from conformance.model_checks.errors import NotApplicable, NotTried
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.alignment import aligned, without_caches
from conformance.model_checks.harness.example import by_name
from conformance.model_checks.harness.masks import unpadded
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import really_differ, training_alike
from conformance.model_checks.harness.sequences import Sequences, require_sequences, sequences_of
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, first_fault
from conformance.model_checks.harness.values import differ
from conformance.model_checks.result import Finding
from conformance.protocol.tensor import Array


def is_causal(subject: CheckedModel) -> bool:
    """Whether the caller or the model says so of the first input."""
    if subject.options.causal is not None:
        return subject.options.causal
    ran = subject.first_runs[False].trace.ran
    layers = [x.layer for x in subject.copy().layers.values() if x.path in ran]
    flags = [
        objects.attributes(x).get("is_causal", getattr(type(x), "is_causal", 0)) for x in layers
    ]
    flags = [each for each in flags if type(each) is bool]
    return (
        by_name(subject.example.root, subject.forward_names).get("is_causal") is True
        or (bool(flags) and all(flags))
        or (subject.setting("is_decoder") is True and not subject.setting("is_encoder_decoder"))
    )


def causal(subject: CheckedModel) -> Iterator[Finding]:
    if subject.options.causal is False:
        raise NotApplicable("the caller has said that it is not causal")
    if not is_causal(subject) and "decoder_input_ids" not in subject.input_names:
        require_sequences(subject)
        raise NotTried("if no output may depend on a later input, pass causal=True")
    subject.modes(needed=False)
    subject.require_numbers()
    model = subject.evaluated()
    sequences = sequences_of(subject, model, is_decoder=True)
    length = sequences.length
    # Each end, and two neighbours between them, since a leak may stay within a block.
    starts = {1, length // 2, length // 2 + 1, length - 1} & set(range(1, length))
    outcomes = [_leak(model, sequences, start, False) for start in sorted(starts, reverse=True)]
    examples = subject.inputs, partial(subject.inputs_with, _changed(sequences, length // 2))
    is_sound = any(outcomes) and not any(isinstance(each, str) for each in outcomes)
    if trained := is_sound and training_alike(subject, *examples):
        outcomes.append(_leak(trained, sequences, length // 2, True))
    for path in outcomes:
        if isinstance(path, str):
            yield Finding(
                path,
                f"lets a later position along axis {sequences.axis} change an earlier output"
                + " in training mode" * is_sound,
                "training sees the answers, and generation doesn't",
                "mask what lies above the diagonal, and pad a convolution on the left alone",
            )
            return
    if not any(outcomes):
        raise NotTried(
            f"no output heeds the first input and has a place for each position along its axis "
            f"{sequences.axis}; pass time_axis=, or a call= with the causal input first"
        )


def _changed(sequences: Sequences, start: int) -> dict[int, Array]:
    """With other values from `start` on. The outputs for padding mean nothing, so there is none."""
    later = np.arange(sequences.length)[None] >= start
    return sequences.refilled(later, unpadded(sequences.subject))


def _leak(model: ModelCopy, sequences: Sequences, start: int, training: bool) -> str | bool:
    """The layer that lets the inputs from `start` on leak back. Or else whether one could show."""
    past, length, subject = np.arange(start), sequences.length, sequences.subject
    base, can_cut = unpadded(subject), sequences.can_cut(model, start)

    def examples() -> list[object]:
        whole, other = map(subject.inputs_with, (base, _changed(sequences, start)))
        return [whole, other, *([sequences.at(past, base)] if can_cut else [])]

    def earlier(*runs: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        pairs = []
        for whole, changed, *cut in zip(*runs, strict=False):
            # Only what has a place for each position can be early.
            short = cut[0].shape if cut else tuple(start if n == length else n for n in whole.shape)
            is_timed = short != whole.shape and whole.shape == changed.shape
            pairs.append(
                aligned(whole, changed, short if is_timed else (), past, length, is_past=True)
            )
        return [each for each, _ in pairs], [each for _, each in pairs]

    runs = [without_caches(x.paths, x.outputs) for x in map(model.run, examples())]
    first, second = earlier(*runs)
    if not really_differ(
        subject, subject.trained if training else subject.evaluated, first, second
    ):
        return any(each.size for each in first) and differ(*runs[:2])
    traces = [ForwardTrace(with_events=True) for _ in runs]
    for example, trace in zip(examples(), traces, strict=True):
        model.run(example, trace=trace)
    return first_fault(traces, lambda *arrays: differ(*earlier(*arrays)))
