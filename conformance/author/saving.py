"""`author.round-trip` and `author.fresh`: a saved state holds all that the model depends on."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from conformance.author import graph
from conformance.author.arguments import converted
from conformance.author.framework import Event
from conformance.author.result import (
    Finding,
    Inconclusive,
    NotJudged,
    joined,
    mode_name,
    quoted,
    some_of,
)
from conformance.author.tracing import parting
from conformance.author.trial import ModuleTrial, holdings, prefixes
from conformance.author.values import altered, differ, fingerprint
from conformance.protocol.tensor import Array

_SAMPLED_ELEMENTS = 64
_Parts = dict[tuple[str, str], list[Array]]


def round_trip(trial: ModuleTrial) -> Iterator[Finding]:
    """Save the state after one history, and load it after another."""
    trial.parameters()
    if back_edge := _failing_cycle(trial):
        yield Finding(
            back_edge,
            "is a child that leads back to its own parent",
            "state_dict recurses without end and the model cannot be saved",
            f"hold it in {trial.framework.reference_holder}",
        )
        return
    modes = trial.modes()
    try:
        ignored = _ignored_by_a_load(trial)
        lost, before, after = _save_and_load(trial, modes, traced=False)
    except NotJudged:
        raise
    except Exception as error:
        yield Finding(
            "",
            f"raised {quoted(error)} when its own state was taken and loaded back",
            "its checkpoints cannot be used",
            "make state_dict and load_state_dict agree on keys and shapes",
        )
        return
    for key in dict.fromkeys(ignored + lost):
        consequence = "a checkpoint doesn't restore it"
        repair = "put it in the state, and store exactly what a load gives"
        yield Finding(key, "doesn't take the saved value in a load", consequence, repair)
    if ignored or lost or not differ(before.arrays, after.arrays):
        return
    trial.require_repeatable(modes[-1])
    _, before, after = _save_and_load(trial, modes, traced=True)
    start = parting(before.events, after.events)
    yield Finding(
        "",
        "gives another output after its state is loaded back"
        + (f", from `{start}` on" if start else ""),
        "a checkpoint doesn't hold all that the output depends on",
        "register what the forward updates as a buffer, and drop caches in a load",
    )


class _Seen(NamedTuple):
    arrays: list[Array]
    events: list[Event]


def _failing_cycle(trial: ModuleTrial) -> str | None:
    try:
        trial.adapter.state_dict(trial.model)
    except RecursionError:
        for node in trial.nodes.values():
            for name, child in node.children:
                above = trial.nodes.get(id(child))
                if above and (not above.path or f"{node.path}.".startswith(f"{above.path}.")):
                    return joined(node.path, name)
    except Exception:
        pass  # The round trip itself meets this error, and reports it.
    return None


def _load_altered(trial: ModuleTrial, state: Any, keys: list[str]) -> list[str]:
    """Load the state with other values for `keys`. Give those that did get another."""
    framework, changed = trial.framework, []
    # A model may refuse values that are not its own.
    with suppress(Exception):
        for key in filter(lambda key: framework.is_float(state[key]), keys):
            before = framework.view(state[key])
            state[key] = framework.like(state[key], altered(before))
            is_other = fingerprint(framework.view(state[key])) != fingerprint(before)
            changed += [key] * is_other
        trial.adapter.load_state_dict(trial.model, state)
        return changed
    return []


def _own_state(trial: ModuleTrial) -> Any:
    state = trial.adapter.state_dict(trial.model)
    return copy.copy(state) if isinstance(state, dict) else dict(state)


def alter_state(trial: ModuleTrial, seed: int) -> None:
    """Give the buffers and all parameters other values."""
    parameters = dict(trial.parameters())
    # A state that cannot be taken is `author.round-trip`'s to report.
    with suppress(Exception):
        state = _own_state(trial)
        _load_altered(trial, state, [key for key in state if key not in parameters])
        del state
    trial.step(trial.names, seed)


def _ignored_by_a_load(trial: ModuleTrial) -> list[str]:
    state, before = _own_state(trial), trial.fingerprints()
    # A name that is listed twice is `author.names`'s to report.
    counts = Counter(trial.names)
    given = _load_altered(trial, state, [name for name in state if counts[name] == 1])
    del state
    changed = set(trial.changed_since(before))
    return [name for name in given if name not in changed]


def _save_and_load(
    trial: ModuleTrial, modes: list[bool], traced: bool
) -> tuple[list[str], _Seen, _Seen]:
    """The keys that a load didn't restore, and the forwards at the save and after the load."""

    def observe() -> _Seen:
        # With no switch of mode, which would clear many a cache.
        try:
            run = trial.rerun(traced=traced)
        except Exception as error:
            raise NotJudged(f"a later forward raised {quoted(error)}") from error
        return _Seen(trial.outputs(run), run.events)

    trial.reset()
    # A branch whose last weight starts at zero would hide all that it holds.
    state = _own_state(trial)
    _load_altered(trial, state, [name for name in trial.trainable if name in state])
    del state
    try:
        trial.run(modes[0])
    except NotJudged:
        trial.reset()
        trial.run(modes[0])
    trial.settle()
    trial.set_mode(modes[-1])  # Some layers fold weights together when the mode changes.
    state, saved, before = trial.state(trial.model), trial.fingerprints(), observe()
    trial.reset()
    alter_state(trial, seed=1)
    for training in (modes[0], *modes):
        with suppress(NotJudged):
            trial.run(training)
    trial.adapter.load_state_dict(trial.model, state)
    del state
    return trial.changed_since(saved), before, observe()


def fresh(trial: ModuleTrial, make: Callable[[], Any]) -> Iterator[Finding]:
    """Save after some use, load into a new instance, and compare what the two do next."""
    blamed = set()
    for saved_in in reversed(trial.modes()):
        if (finding := _resume(trial, make, saved_in)) and finding.path not in blamed:
            blamed.add(finding.path)
            yield finding


def _first_use(trial: ModuleTrial) -> None:
    """On other data, or a new instance would take from its first batch what the old one did."""
    framework, training = trial.framework, trial.modes()[0]
    tensors: list[Any] = []
    converted(trial.example, tensors.append)
    # Later inputs may be masks or positions, which a model is free to cache.
    data = next(filter(framework.is_value, tensors), None)

    def vary(item: Any) -> Any:
        is_data = item is data and framework.is_float(item)
        return framework.like(item, altered(framework.view(item))) if is_data else item

    trial.reset()
    trial.set_mode(training)
    try:
        trial.forward(example=converted(trial.example, vary))
    except Exception:
        trial.reset()
        trial.run(training)


def _resume(trial: ModuleTrial, make: Callable[[], Any], saved_in: bool) -> Finding | None:
    _first_use(trial)
    trial.step()
    trial.settle()
    trial.run(saved_in)
    try:
        new = make()
    except Exception as error:
        raise NotJudged(f"fresh() raised {quoted(error)}") from error
    if new is trial.model or not isinstance(new, trial.framework.module):
        raise NotJudged("fresh() must give a new instance of the model at each call")
    try:
        trial.adapter.load_state_dict(new, _own_state(trial))
    except Exception as error:
        problem = f"raised {quoted(error)} when a new instance loaded its state"
        repair = "make every parameter and buffer in __init__, with its final shape"
        return Finding("", problem, "training cannot be resumed", repair)
    unsaved = _unsaved(trial, new)
    for training in reversed(trial.modes()):
        old_parts, old_events = _next(trial, trial.model, training)
        may_be_chance = trial.snapshot.drew_random_numbers(own=True)
        try:
            new_parts, new_events = _next(trial, new, training)
        except Exception as error:
            what, path, may_be_chance = f"raises {quoted(error)}", "", False
        else:
            key = _first_difference(old_parts, new_parts)
            if key is None:
                continue
            what = f"gives another {'training step' if training else 'output'}"
            path = key[1].rpartition(".")[0] if key[1] else parting(old_events, new_events)
        try:
            trial.require_repeatable(training)
        except NotJudged as reason:
            if training and len(trial.modes()) > 1:
                # As Reformer does, which seeds its dropout from the system.
                raise Inconclusive(f"it agrees in evaluation mode; in training, {reason}") from None
            raise
        # The cause may be a flag of a layer around it.
        names = [
            joined(p, n)
            for p in dict.fromkeys([path, *prefixes(path)[::-1], ""])
            for n in unsaved.get(p, ())
        ]
        return Finding(
            path,
            f"{what} in a new instance that has loaded its state, saved in {mode_name(saved_in)}"
            + (f" (the two differ in {some_of(names)})" if names else ""),
            "a checkpoint doesn't hold all that the model depends on",
            "save the state of its random generator too, if its noise must repeat"
            if may_be_chance
            else "keep what differs in a persistent buffer, or work it out again in a load",
            is_warning=may_be_chance,
        )
    return None


def _first_difference(old: _Parts, new: _Parts) -> tuple[str, str] | None:
    # The caller may have frozen a part of one instance, which then lacks its gradients.
    common = [key for key in old if key in new]
    # A gradient that is zero but for rounding must be measured against the others.
    sizes = (np.abs(old[key][0]).max(initial=0) for key in common if key[0] == "gradient")
    scale = max(sizes, default=0)
    for key in common:
        pair = [old[key], new[key]]
        if key[0] == "gradient":
            pair = [[np.append(each, scale)] for (each,) in pair]
        if differ(*pair):
            return key
    return None


def _next(trial: ModuleTrial, model: Any, training: bool) -> tuple[_Parts, list[Event]]:
    """The outputs, and in training a sample of the state afterwards and of the gradients."""

    def sample(tensor: Any) -> Array:
        flat = trial.framework.view(tensor).reshape(-1)
        return np.array(flat[:: flat.size // _SAMPLED_ELEMENTS | 1])

    trial.set_mode(training, model)
    run = trial.rerun(model, traced=True)
    parts = {("outputs", ""): trial.outputs(run)}
    for event in run.events:
        event.values, event.arrays = [], list(map(sample, event.arrays))
    if training:
        parts |= {("state", key): [sample(each)] for key, each in trial.tensors(model).items()}
        gradients = trial.framework.gradients(model, run)
        parts |= {("gradient", name): [sample(each)] for name, each in gradients.items()}
    return parts, run.events


def _unsaved(trial: ModuleTrial, new: Any) -> dict[str, list[str]]:
    """By layer, the tensors and numbers that differ between the two instances."""
    framework = trial.framework

    def held(module: Any) -> dict[str, object]:
        return {
            name: fingerprint(framework.view(value)) if framework.is_tensor(value) else value
            for name, value in holdings(module)
            if name.lstrip("_") != "training"
            and (framework.is_tensor(value) or type(value) in graph.SCALARS)
        }

    theirs = {node.path: held(node.module) for node in trial.survey(new).values()}
    return {
        node.path: [
            n for n, value in held(node.module).items() if value != theirs[node.path].get(n)
        ]
        for node in trial.nodes.values()
        if node.path in theirs
    }
