"""How far rounding alone moves a model's results. A smaller difference blames nobody.

No fixed tolerance will do: a deep network can blow one rounding up to the size of its output, and
GPU kernels, TF32 and bfloat16 don't even repeat. So the noise is measured, by moving each weight
by a rounding and running again.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotJudged
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace
from conformance.model_checks.harness.values import differ, differences, rounded_otherwise, scale_of
from conformance.protocol.tensor import Array

_TRIES = 3
_MARGIN = 4
# A long sum in float32 rounds more than once. Half precision sums in float32.
_LEAST_ROUNDING = 2.0**-21
# Under more noise than this, a fault of ordinary size could hide.
_LOUD = 0.1


def outputs_of(model: ModelCopy) -> list[Array]:
    return model.run().outputs


def noise_floors(
    subject: CheckedModel,
    prepare: Callable[[], ModelCopy],
    observe: Callable[[ModelCopy], Sequence[Array]] = outputs_of,
    rounding: float = _LEAST_ROUNDING,
) -> list[float]:
    """For each array that is observed of a prepared model, the difference that is only noise."""
    size = max(rounding, *(run.trace.rounding for run in subject.first_runs.values()))
    first = observe(prepare())
    floors = [0.0] * len(first)
    for seed in range(_TRIES):

        def round_off(place: int, array: Array, seed: int = seed) -> Array:
            return rounded_otherwise(array, size, seed << 32 | place)

        other = observe(prepare().update(round_off, set(subject.names)))
        gaps = map(_gap, first, other) if len(first) == len(other) else [np.inf] * len(first)
        floors = [max(floor, _MARGIN * gap) for floor, gap in zip(floors, gaps, strict=True)]
    return floors


def _gap(first: Array, second: Array) -> float:
    if first.shape != second.shape:
        return np.inf
    gaps = np.abs(first.astype(np.float64) - second)
    return float(gaps[np.isfinite(gaps)].max(initial=0))


def above_noise(first: Sequence[Array], second: Sequence[Array], floors: list[float]) -> int | None:
    """The index of an array that differs for another reason than noise, if there is one."""
    if not len(first) == len(second) == len(floors):
        return None if np.inf in floors else 0
    for index, (a, b, floor) in enumerate(zip(first, second, floors, strict=True)):
        if floor < np.inf and (a.shape != b.shape or differences(a, b, floor).any()):
            return index
    return None


def require_quiet(arrays: Sequence[Array], floors: list[float]) -> None:
    """For a difference that was put down to noise: that is no pass if the noise is loud."""
    if any(floor > _LOUD * scale_of(x) > 0 for x, floor in zip(arrays, floors, strict=False)):
        raise NotJudged("rounding or chance alone changes its results as much as a fault would")


def samples(model: ModelCopy) -> bool:
    """Whether its output is random. Inputs of other shapes then get other random numbers."""
    first = model.run()
    return first.drew and differ(first.outputs, model.run(rewind=False).outputs)


def training_alike(subject: CheckedModel, *examples: Callable[[], Any]) -> ModelCopy | None:
    """A model in training mode, if its outputs on these examples of one shape can be compared.

    Batch norm mixes everything by design. A forward may change the state. And experts that get
    other tokens draw other dropout masks.
    """
    if True not in subject.modes():
        return None
    model, courses = subject.trained(), []
    if any(isinstance(info.layer, subject.traits.norms) for info in model.layers.values()):
        return None
    first = model.run().outputs
    for example in examples:
        try:
            model.run(example(), trace=(trace := ForwardTrace(with_events=True)))
        except ModelError:
            return None
        courses.append([(x.layer, [each.shape for each in x.arrays]) for x in trace.events])
    is_alike = all(each == courses[0] for each in courses)
    return model if is_alike and not differ(first, model.run().outputs) else None


def really_differ(
    subject: CheckedModel,
    prepare: Callable[[], ModelCopy],
    first: list[Array],
    second: list[Array],
    *,
    least: float = 0,
) -> bool:
    """Whether two outputs of a model that was so prepared differ by more than its noise.

    They must also differ by more than the fraction `least` of their size.
    """
    if above_noise(first, second, [least and least * scale_of(x) for x in first]) is None:
        return False
    floors = noise_floors(subject, prepare)
    if above_noise(first, second, floors) is not None:
        return True
    require_quiet(first, floors)
    return False
