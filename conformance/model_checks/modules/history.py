"""`author.no-trace`: a call leaves nothing behind that changes a later one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable, NotTried
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import really_differ
from conformance.model_checks.harness.sequences import long_example
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, parting, path_at
from conformance.model_checks.harness.values import differ, shrunk
from conformance.model_checks.result import Finding

_MOST_SIZES = 4


def no_trace(subject: CheckedModel) -> Iterator[Finding]:
    subject.modes(needed=False)
    subject.require_numbers()
    model = subject.unused(False)
    before, expected = model.fingerprints(), model.run().outputs
    unused = partial(subject.unused, False)
    if model.changed_since(before) or really_differ(subject, unused, expected, model.run().outputs):
        raise NotApplicable("it changes with any call, which is for `author.evaluation` to judge")
    del model
    for what, make in _other_examples(subject):

        def used(make: Callable[[], Any] = make) -> ModelCopy:
            (model := unused()).run(make())
            return model

        try:
            model = used()
        except ModelError:
            continue  # It need not take that input.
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


def _other_examples(subject: CheckedModel) -> Iterator[tuple[str, Callable[[], Any]]]:
    arrays = subject.input_arrays
    yield "other data", subject.other_inputs
    if not subject.backend.forgives(subject.copy().root):
        return
    # All the data of one shape, for a cache that goes by the shape: ids and edges change places.
    moved = {
        key: shrunk(x) if x.dtype.kind == "f" else np.roll(x, 1)
        for key, x in arrays.items()
        if x.size > 1
    }
    yield "other data", partial(subject.inputs_with, moved)
    sizes = dict.fromkeys(n for each in arrays.values() for n in each.shape if n > 1)
    for size in list(sizes)[:_MOST_SIZES]:
        cuts = {
            key: tuple(slice((n + 1) // 2 if n == size else n) for n in x.shape)
            for key, x in arrays.items()
        }
        cut = {key: arrays[key][index] for key, index in cuts.items() if size in arrays[key].shape}
        yield (
            f"an input with {(size + 1) // 2} in place of {size} along an axis",
            partial(subject.inputs_with, cut),
        )
    with suppress(NotApplicable, NotTried):
        length, make = long_example(subject)
        yield f"an input of length {length:,}", make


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
