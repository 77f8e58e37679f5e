"""`author.fresh`: a new instance that loads a saved state goes on as the old one would."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotJudged, NotTried
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import above_noise, noise_floors, require_quiet
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, parting, path_at
from conformance.model_checks.harness.values import altered, differ, fingerprint
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import joined, mode_name, prefixes, some_of
from conformance.protocol.tensor import Array

_SAMPLED_ELEMENTS = 64
_INCOMPLETE = "a checkpoint doesn't hold all that the model depends on"


def fresh(subject: CheckedModel) -> Iterator[Finding]:
    if not (make := subject.options.fresh):
        with suppress(NotJudged):
            yield from _unsaved_tensors(subject)
        raise NotTried("pass fresh=, a function that makes a new instance of the model")
    subject.require_numbers()
    for saved_in in reversed(subject.modes()):
        if finding := _resume(subject, make, saved_in):
            yield finding
            return


def _used(subject: CheckedModel, saved_in: bool) -> ModelCopy:
    """First on other data, or a new instance would take from its first batch what this one did."""
    training = subject.modes()[0]
    with suppress(ModelError):
        model = subject.copy().set_mode(training)
        model.run(subject.other_inputs())
        model.perturb(subject.trainable)
        if training:
            model.calibrate()
        if not any(np.isnan(x).any() for x in model.set_mode(saved_in).run().outputs):
            return model
    model = subject.copy().set_mode(saved_in)
    model.run()
    return model


def _resume(subject: CheckedModel, make: Callable[[], object], saved_in: bool) -> Finding | None:
    def pair() -> tuple[ModelCopy, ModelCopy]:
        new, old = subject.new_instance(make), _used(subject, saved_in)
        new.load(old.state())
        return old, new

    try:
        old, new = pair()
    except ModelError as error:
        problem = f"raised {error.quoted} when a new instance loaded its state"
        repair = "make every parameter and buffer in __init__, with its final shape"
        return Finding("", problem, "training cannot be resumed", repair)
    unsaved, when = _unsaved(old, new), f"that has loaded its state, saved in {mode_name(saved_in)}"
    modes = subject.modes()[::-1]
    old.own_randomness.rewind()
    noise = old.own_randomness.position()
    expected = _next(old, modes)
    may_be_chance = noise != old.own_randomness.position()
    del old
    try:
        found = _next(new, modes)
    except ModelError as error:
        problem = f"raises {error.quoted} in a new instance {when}"
        return Finding(
            error.path, problem, _INCOMPLETE, "work out in a load what the forward needs"
        )
    del new
    # The caller may have frozen a part of one instance, which then lacks its gradients.
    keys = [key for key in expected if key in found or key[1] == "output"]
    first, second = ([each.get(key, np.empty(0)) for key in keys] for each in (expected, found))
    if not differ(first, second):
        return None

    def observe(model: ModelCopy) -> list[Array]:
        seen = _next(model, modes)
        return [seen.get(key, np.empty(0)) for key in keys]

    floors = noise_floors(subject, partial(_used, subject, saved_in), observe)
    if (index := above_noise(first, second, floors)) is None:
        require_quiet(first, floors)
        return None
    training, kind, name = keys[index]
    traces = ForwardTrace(with_events=True), ForwardTrace(with_events=True)
    for model, trace in zip(pair() if kind == "output" else (), traces, strict=False):
        model.set_mode(training).run(trace=trace)
    path = path_at(traces[0].events, parting(traces[0].events, traces[1].events))
    path = path if kind == "output" else name.rpartition(".")[0]
    # The cause may be a flag of a layer around it.
    around = dict.fromkeys([path, *prefixes(path)[::-1], ""])
    names = [joined(each, name) for each in around for name in unsaved.get(each, ())]
    return Finding(
        path,
        f"gives another {'training step' if training else 'output'} in a new instance {when}"
        + (f" (the two differ in {some_of(names)})" if names else ""),
        _INCOMPLETE,
        "save the state of its random generator too, if its noise must repeat"
        if may_be_chance
        else f"find what differs and {subject.traits.repairs.unsaved}, or work it out in a load",
        is_warning=may_be_chance,
    )


def _next(model: ModelCopy, modes: list[bool]) -> dict[tuple[bool, str, str], Array]:
    """The outputs in each mode, and in training a sample of the gradients and of the new state."""

    def sample(array: Array) -> Array:
        return np.array(array.reshape(-1)[:: array.size // _SAMPLED_ELEMENTS | 1])

    seen: dict[tuple[bool, str, str], Array] = {}
    for training in modes:
        run = model.set_mode(training).run(gradients=training)
        seen |= {(training, "output", str(i)): each for i, each in enumerate(run.outputs)}
        state = model.each(sample) if training else {}
        seen |= {(training, "state", key): each for key, each in state.items()}
        seen |= {(training, "gradient", key): sample(x) for key, x in run.gradients.items()}
    return seen


def _unsaved(old: ModelCopy, new: ModelCopy) -> dict[str, list[str]]:
    """By layer, the tensors and numbers that differ between the two instances."""
    backend = old.backend

    def held(layer: Any) -> dict[str, object]:
        return {
            name: fingerprint(backend.array(value)) if backend.is_tensor(value) else value
            for name, value in objects.holdings(layer)
            if name.lstrip("_") != "training"
            and (backend.is_tensor(value) or type(value) in objects.SCALARS)
        }

    theirs = {info.path: held(info.layer) for info in new.layers.values()}
    return {
        info.path: [n for n, value in held(info.layer).items() if value != theirs[info.path].get(n)]
        for info in old.layers.values()
        if info.path in theirs
    }


def _unsaved_tensors(subject: CheckedModel) -> Iterator[Finding]:
    """Plain tensors that the output depends on. Only a new instance can tell if they are random."""
    backend, training = subject.backend, subject.modes()[-1]
    by_kind: dict[str, dict[int, str]] = defaultdict(dict)
    for path, key in _plain_tensors(subject):
        by_kind[re.sub(r"\d+", "", path)][key] = path

    def outputs(moved: dict[int, str]) -> list[Array]:
        def convert(tensor: Any) -> Any:
            if id(tensor) not in moved:
                return None
            array = backend.array(tensor)
            # Integers may be indices, so they only change places.
            is_float = array.dtype.kind == "f"
            other = altered(array) if is_float else np.ascontiguousarray(np.roll(array, 1, -1))
            return backend.tensor(other, tensor)

        return subject.copy(convert).perturb(subject.trainable).set_mode(training).run().outputs

    unmoved = outputs({}) if by_kind else []
    if by_kind and differ(unmoved, outputs({})):
        return
    for moved in by_kind.values():
        with suppress(ModelError):
            if not differ(unmoved, outputs(moved)):
                continue
        problem = "is a plain tensor that changes the output and is in no checkpoint"
        consequence = "a loaded model is another one, unless __init__ always gives it these values"
        repair = f"{subject.traits.repairs.unsaved}, or pass fresh= to have that tested"
        yield from (Finding(path, problem, consequence, repair, True) for path in moved.values())


def _plain_tensors(subject: CheckedModel) -> Iterator[tuple[str, int]]:
    """The path of each tensor that is neither declared nor saved, and the id of its original."""
    backend, model = subject.backend, subject.copy()
    saved = set(model.fingerprints().values())
    buffers = {id(each) for info in model.layers.values() for each in info.buffers}
    for path, item in model.constants():
        if id(item) not in buffers:
            array = backend.array(item)
            if array.size > (array.dtype.kind != "f") and fingerprint(array) not in saved:
                yield path, model.copied[id(item)]
