"""`author.no-trace`: a call leaves nothing behind that changes a later one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import really_differ
from conformance.model_checks.harness.sequences import long_examples
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, parting, path_at
from conformance.model_checks.harness.values import differ, shrunk
from conformance.model_checks.result import Finding

_MOST_SIZES = 4
_LONG = 300


def no_trace(subject: CheckedModel) -> Iterator[Finding]:
    subject.modes(needed=False)
    subject.require_numbers()
    model = subject.unused(False)
    before, expected = model.fingerprints(), model.run().outputs
    unused = partial(subject.unused, False)
    if model.changed_since(before) or really_differ(subject, unused, expected, model.run().outputs):
        raise NotApplicable("it changes with any call, which is for `author.evaluation` to judge")
    del model
    for choices in _other_examples(subject):
        for what, make in choices:  # noqa: B007
            used = partial(_after_call, subject, make)
            with suppress(ModelError):  # It need not take that input.
                model = used()
                break
        else:
            continue
        if model.changed_since(before):
            raise NotApplicable(
                "its saved state changes, which is for `author.evaluation` to judge"
            )
        try:
            found = model.run().outputs
        except ModelError as error:
            problem = f"raises {error.quoted} on the example after a call on {what}"
            yield _finding(error.path, problem)
            return
        del model
        if really_differ(subject, unused, expected, found):
            problem = f"gives the example another output after a call on {what}"
            yield _finding(_parting(unused, used), problem)
            return
    if len(subject.modes()) == 2:
        yield from _after_evaluation(subject)


def _finding(path: str, problem: str) -> Finding:
    repair = "keep nothing from a call, or work it out again whenever what it came from changes"
    return Finding(path, problem, "a result depends on the calls before it", repair)


def _parting(*prepared: Callable[[], ModelCopy]) -> str:
    traces = [ForwardTrace(with_events=True) for _ in prepared]
    for prepare, trace in zip(prepared, traces, strict=True):
        prepare().run(trace=trace)
    return path_at(traces[0].events, parting(traces[0].events, traces[1].events))


def _after_call(subject: CheckedModel, make: Callable[[], Any]) -> ModelCopy:
    (model := subject.unused(False)).run(make())
    return model


def _other_examples(subject: CheckedModel) -> Iterator[list[tuple[str, Callable[[], Any]]]]:
    """Of each list, the first that the model takes will do."""
    arrays, other_data = subject.input_arrays, ("other data", subject.other_inputs)
    if not subject.backend.forgives(subject.copy().root):
        yield [other_data]
        return
    # For a cache that goes by the shape. Ids and edges only change places.
    moved = {key: shrunk(x) if x.dtype.kind == "f" else np.roll(x, 1) for key, x in arrays.items()}
    yield [("other data", partial(subject.inputs_with, moved)), other_data]
    sizes = dict.fromkeys(n for each in arrays.values() for n in each.shape if n > 1)
    for size in list(sizes)[:_MOST_SIZES]:
        half = (size + 1) // 2
        cut = {
            key: each[tuple(slice(half if n == size else n) for n in each.shape)]
            for key, each in arrays.items()
            if size in each.shape
        }
        yield [(f"an input of size {half} in place of {size}", partial(subject.inputs_with, cut))]
    yield long_examples(subject, _LONG)


def _after_evaluation(subject: CheckedModel) -> Iterator[Finding]:
    def second_step(evaluates: bool) -> ModelCopy:
        (model := subject.unused(True)).run()
        if evaluates:
            model.set_mode(False).run()
        return model.set_mode(True)

    plain, evaluated = partial(second_step, False), partial(second_step, True)
    first, second = (each().run().outputs for each in (plain, evaluated))
    if differ(first, second) and really_differ(subject, plain, first, second):
        problem = "gives another output in training after a call in evaluation mode"
        yield _finding(_parting(plain, evaluated), problem)
