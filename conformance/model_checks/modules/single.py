"""`author.batch-of-one`: one sample by itself gets the outputs that it gets among copies."""

from collections.abc import Iterator, Sequence

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable, NotTried
from conformance.model_checks.harness.batches import Batch, batch_axis
from conformance.model_checks.harness.noise import really_differ, samples
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, first_fault
from conformance.model_checks.harness.values import differ
from conformance.model_checks.result import Finding
from conformance.protocol.tensor import Array

_CONSEQUENCE = "a single prediction, or the last batch of an epoch, goes wrong"
_REPAIR = "give each squeeze its axis, and check what broadcasts"
# One row runs other kernels, and an adaptive solver then takes other steps. A broadcast does more.
_LEAST = 1e-3


def batch_of_one(subject: CheckedModel) -> Iterator[Finding]:
    subject.modes(needed=False)
    subject.require_numbers()
    batch, model = Batch(subject, batch_axis(subject)), subject.evaluated()
    if not batch.size:
        raise NotTried("give example_input a batch, or pass batch_axis=")
    growing = batch.growing(model)
    is_told = subject.options.batch_axis is not None
    if not growing or (not is_told and (batch.links_rows(growing[0]) or batch.groups_rows())):
        raise NotTried(f"if axis {batch.axis} holds samples that stand alone, pass batch_axis=")
    # Inputs that the model broadcasts would bring their own rows back.
    keys = tuple(dict.fromkeys([*growing[0], *batch.candidates]))
    try:
        two, three = (model.run(batch.rearranged(keys, [0] * n)).outputs for n in (2, 3))
    except ModelError:
        keys = growing[0]
        two, three = (model.run(batch.rearranged(keys, [0] * n)).outputs for n in (2, 3))
    is_random = samples(model)
    if not is_random and really_differ(subject, subject.evaluated, *_shared(two, three)):
        raise NotApplicable("its samples mix, which is for `author.independent` to judge")
    try:
        one = model.run(batch.rearranged(keys, [0])).outputs
    except ModelError as error:
        yield Finding(error.path, f"raised {error.quoted} on a batch of one", _CONSEQUENCE, _REPAIR)
        return
    if shapes := _wrong_shapes(one, two, three):
        problem = f"gives a batch of one the shape {shapes[0]}, where two samples get {shapes[1]}"
    elif not is_random and really_differ(
        subject, subject.evaluated, *_shared(one, two), least=_LEAST
    ):
        problem = "gives a sample other outputs in a batch of one than among copies of itself"
    else:
        return

    def is_faulty(*runs: list[Array]) -> bool:
        return bool(_wrong_shapes(*runs) if shapes else differ(*_shared(*runs[:2])))

    traces = [ForwardTrace(with_events=True) for _ in range(3)]
    for count, trace in enumerate(traces, 1):
        model.run(batch.rearranged(keys, [0] * count), trace=trace)
    yield Finding(first_fault(traces, is_faulty), problem, _CONSEQUENCE, _REPAIR)


def _wrong_shapes(*runs: Sequence[Array]) -> tuple[tuple[int, ...], ...]:
    """Of an output for one sample and for two, if it has lost or gained an axis."""
    for one, two, three in zip(*runs, strict=True) if len(set(map(len, runs))) == 1 else ():
        is_by_sample = any(n * 3 == m * 2 > 0 for n, m in zip(two.shape, three.shape, strict=False))
        if is_by_sample and one.ndim != two.ndim == three.ndim:
            return one.shape, two.shape
    return ()


def _shared(fewer: Sequence[Array], more: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """The first sample's part of each output that has one more row for one more sample."""
    first, second = [], []
    for a, b in zip(fewer, more, strict=False):
        growth = np.subtract(b.shape, a.shape) if a.ndim == b.ndim else np.zeros(0)
        is_by_sample = growth.sum() == np.abs(growth).sum() == 1 and a.dtype.kind == "f"
        first.append(np.take(a, 0, growth.argmax()) if is_by_sample and a.size else np.empty(0))
        second.append(np.take(b, 0, growth.argmax()) if is_by_sample and a.size else np.empty(0))
    return first, second
