"""`author.moves` and `author.half`: the model works on another device, and in another dtype."""

from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable, NotJudged, NotTried
from conformance.model_checks.harness.copying import Copier, Original
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import noise_floors
from conformance.model_checks.harness.sequences import long_examples
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, TraceEvent
from conformance.model_checks.harness.values import scale_of
from conformance.model_checks.result import Finding
from conformance.protocol.tensor import Array

ROUNDINGS = {"float16": 2.0**-10, "bfloat16": 2.0**-7}
# As the outliers of a trained transformer are. A square of it is past the largest float16.
_LARGE = 2000.0
_FAR = 0.1
_LONG = 1000


def moves(subject: CheckedModel) -> Iterator[Finding]:
    if not subject.traits.repairs.left_behind:
        raise NotApplicable(f"{subject.traits.name} has no call that moves or converts a model")
    backend, training = subject.backend, subject.modes()[-1]
    repair, model = subject.traits.repairs.left_behind, subject.copy().set_mode(training)
    registered = {id(each) for info in model.layers.values() for each in info.buffers}
    if not (
        held := [
            (path, x)
            for path, x in model.constants()
            if id(x) not in registered or subject.traits.is_pure
        ]
    ):
        return
    floats = {model.copied[id(x)]: path for path, x in held if 0 < backend.rounding(x) < 1e-6}
    for path in (left := backend.left_on_device(model.root, model.example(), held)):
        problem = "stays behind when the model moves to another device, and is used as it is"
        yield Finding(path, problem, "the forward raises on a GPU", repair)
    if left:
        return

    def outcome(taken_along: Container[int]) -> list[float] | None:
        """The precision of the outputs in bfloat16, or None if the forward raises."""
        model = subject.copy(
            lambda x: backend.in_precision(x, "bfloat16") if id(x) in taken_along else None
        )
        with suppress(ModelError):
            backend.cast(model.root, "bfloat16")
            values = model.set_mode(training).run(_in_precision(subject, None, "bfloat16")).values
            return [backend.rounding(each) for each in values]
        return None

    if not floats or (best := outcome(floats)) is None or (found := outcome(())) == best:
        return
    needed = [path for key, path in floats.items() if outcome(floats.keys() - {key}) != best]
    for path in needed or floats.values():
        consequence = "the forward raises" if found is None else "the outputs are float32 again"
        problem = "stays float32 when the model is converted to half precision"
        yield Finding(path, problem, consequence, repair, is_warning=found is not None)


def _in_precision(subject: CheckedModel, example: Any, dtype: str) -> Any:
    backend = subject.backend
    original = subject.example if example is None else Original(backend, example)
    copier = Copier(
        original, lambda x: backend.in_precision(x, dtype) if backend.rounding(x) else None
    )
    return copier.of(original.root)


def half(subject: CheckedModel) -> Iterator[Finding]:
    if not subject.options.half:
        raise NotTried("if it runs in half precision, pass half=True")
    subject.modes(needed=False)
    subject.require_numbers()
    if subject.first_runs[False].trace.rounding > 1e-6:
        raise NotJudged("half= compares it with itself in float32; check it in that")
    for dtype in subject.options.half:
        for what, prepare, make in _trials(subject):
            if finding := _compare(subject, dtype, what, prepare, make):
                yield finding
                break


def _trials(
    subject: CheckedModel,
) -> Iterator[tuple[str, Callable[[], ModelCopy], Callable[[], Any]]]:
    yield "the example", subject.evaluated, subject.inputs
    for what, make in long_examples(subject, _LONG):
        with suppress(ModelError):
            subject.evaluated().run(make())
            yield what, subject.evaluated, make
            break
    key, data = next(iter(subject.input_arrays.items()), (0, np.zeros(1, int)))
    for what, size in ((f"values up to {_LARGE:.0f}", _LARGE), ("zeros", 0.0)):

        def scaled(array: Array, size: float = size) -> Array:
            return array * (size / (scale_of(array) or 1))

        if data.dtype.kind == "f":
            yield (
                f"an input of {what}",
                subject.evaluated,
                partial(subject.inputs_with, {key: scaled(data)}),
            )
        elif (
            tables := [x for x in subject.names if "embed" in x or "wte" in x][:1]
            or subject.names[:1]
        ):

            def prepare(scaled: Any = scaled, tables: list[str] = tables) -> ModelCopy:
                return subject.evaluated().update(lambda _, array: scaled(array), tables)

            yield f"{what} in `{tables[0]}`", prepare, subject.inputs


def _compare(
    subject: CheckedModel,
    dtype: str,
    what: str,
    prepare: Callable[[], ModelCopy],
    make: Callable[[], Any],
) -> Finding | None:
    """Layer by layer, since an untrained model's output hardly heeds its positions."""

    def events(model: ModelCopy, example: Any) -> list[TraceEvent]:
        model.run(example, trace=(trace := ForwardTrace(with_events=True)))
        return trace.events

    def observe(model: ModelCopy) -> list[Array]:
        return [each for event in events(model, make()) for each in event.arrays]

    try:
        expected = events(prepare(), make())
    except ModelError:
        return None
    subject.backend.cast((model := prepare()).root, dtype)
    try:
        found = events(model, _in_precision(subject, make(), dtype))
    except ModelError as error:
        problem = f"raised {error.quoted} in {dtype}, on {what}"
        return Finding(error.path, problem, "it cannot run so", "mend what that error names")
    floors: list[float] = []
    places = [
        (e, f, i) for e, f in zip(expected, found, strict=False) for i in range(len(e.arrays))
    ]
    for number, (event, theirs, index) in enumerate(places):
        if (event.layer, [x.shape for x in event.arrays]) != (
            theirs.layer,
            [x.shape for x in theirs.arrays],
        ):
            return None  # Rounding has chosen another expert.
        a, b = event.arrays[index], theirs.arrays[index]
        if a.dtype.kind != "f":
            continue
        if np.isnan(a).any() or (dtype == "float16" and (a > np.finfo(np.float16).max).any()):
            return None  # No code could give that in this dtype.
        shown = np.abs(a) < 1e4
        gap = np.abs(np.nan_to_num(b, nan=np.inf, posinf=np.inf) - a)[shown].max(initial=0)
        if gap <= max(_FAR * scale_of(a), ROUNDINGS[dtype] ** 2):
            continue
        if np.isfinite(gap):
            floors = floors or noise_floors(subject, prepare, observe, ROUNDINGS[dtype])
            if gap <= floors[number]:
                continue
        problem = (
            f"is off by {gap / (scale_of(a) or 1):.0%}"
            if np.isfinite(gap)
            else "gives NaN or infinity"
        )
        return Finding(
            event.path,
            f"{problem} in {dtype}, on {what}",
            "it is another model in half precision",
            "compute positions, squares and sums in float32, and convert the result",
        )
    return None
