"""`author.finite`: values and gradients are numbers, and a gradient is not always zero."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from conformance.author.framework import Pass
from conformance.author.result import Finding, NotJudged, mode_name, quoted, some_of
from conformance.author.tracing import origin
from conformance.author.trial import ModuleTrial, prefixes
from conformance.protocol.tensor import Array

_TRIES = 8


def _is_broken(array: Array) -> bool:
    """Minus infinity is how a logit is masked."""
    return array.dtype.kind == "f" and not (array < np.inf).all()


def _is_not_finite(array: Array) -> bool:
    return not np.isfinite(array).all()


def _is_zero(array: Array) -> bool:
    return bool(array.size) and not array.any()


def finite(trial: ModuleTrial) -> Iterator[Finding]:
    """Each kind of fault causes the next, so only the first kind is reported."""
    for kind in (_in_the_state, _in_the_outputs, _in_the_gradients):
        if findings := list(kind(trial)):
            yield from findings
            return


def _in_the_state(trial: ModuleTrial) -> Iterator[Finding]:
    parameters = dict(trial.parameters())
    for key, tensor in trial.tensors(trial.model).items():
        array = trial.framework.view(tensor)
        # A buffer may hold a mask, or a running minimum that starts at infinity.
        is_learnt = key in parameters or key.endswith(("running_mean", "running_var"))
        if _is_not_finite(array) if is_learnt else np.isnan(array).any():
            consequence = "all that is computed from it is lost"
            repair = "initialise it, or load a checkpoint from before it went wrong"
            yield Finding(key, "holds NaN or infinity", consequence, repair)


def _in_the_outputs(trial: ModuleTrial) -> Iterator[Finding]:
    trial.modes()
    for training, outputs in trial.first_runs.items():
        if isinstance(outputs, list) and any(map(_is_broken, outputs)):
            events = trial.run(training, traced=True).events
            broken = [any(map(_is_broken, event.arrays)) for event in events]
            yield Finding(
                origin(events, broken.__getitem__),
                f"is where NaN or infinity first appears, in {mode_name(training)}",
                "the output has them too",
                "guard its divisions, logarithms and roots, and check its input",
            )
            return


def _in_the_gradients(trial: ModuleTrial) -> Iterator[Finding]:
    if not trial.trainable:
        return
    training = trial.modes()[0]

    def having(is_faulty: Callable[[Array], bool], run: Pass) -> dict[str, bool]:
        gradients = trial.framework.gradients(trial.model, run).items()
        return {name: is_faulty(trial.framework.view(each)) for name, each in gradients}

    def faults(is_faulty: Callable[[Array], bool]) -> list[str]:
        trial.reset()
        run = trial.run(training)
        try:
            return [name for name, is_so in having(is_faulty, run).items() if is_so]
        except Exception as error:
            raise NotJudged(f"taking the gradients raised {quoted(error)}") from error

    if names := faults(_is_not_finite):
        trial.reset()
        for path, group in _by_origin(trial, training, names, _is_not_finite).items():
            yield Finding(
                _users_layer(trial, path),
                f"makes the gradient of {some_of(group)} NaN or infinite",
                "one step ruins the weights",
                "keep roots, logarithms and divisions away from zero, also in the branch that a "
                "`where` leaves out",
            )
        return
    names = faults(_is_zero)
    # Training cannot take a weight away from zero until it has a gradient.
    parameters = dict(trial.parameters())
    stuck = {n for n in names if n in parameters and _is_zero(trial.framework.view(parameters[n]))}
    tries = _TRIES
    for run in trial.varied_runs(training, _TRIES + len(stuck) if names else 0, stuck):
        with suppress(Exception):
            is_zero = having(_is_zero, run)
            names = [name for name in names if is_zero.get(name, True)]
        # A weight that has come free may free the next, so that try doesn't count.
        tries -= stuck.issubset(names)
        stuck.intersection_update(names)
        if not names or not tries:
            break
    if not names:
        return
    trial.reset()
    trial.step()
    for path, group in _by_origin(trial, training, names, _is_zero).items():
        yield Finding(
            path,
            f"gives {some_of(group)} a gradient of zero on every try, with other weights too",
            "training never moves what lies behind it",
            "give steps such as `round` a straight-through estimator, start at most one factor "
            "of a product at zero, or freeze what is unused",
        )


def _users_layer(trial: ModuleTrial, path: str) -> str:
    """A built-in layer's input has a NaN gradient too if the code around it uses that input."""
    written = {n.path for n in trial.nodes.values() if trial.is_users(n.module, "forward")}
    return next((each for each in (path, *prefixes(path)[::-1], "") if each in written), path)


def _by_origin(
    trial: ModuleTrial, training: bool, names: list[str], is_faulty: Callable[[Array], bool]
) -> dict[str, list[str]]:
    """Group parameters by the layer after them in which a sound gradient turns faulty."""
    framework, run = trial.framework, trial.run(training, traced=True)
    framework.gradients(trial.model, run)
    events, is_sound = run.events, []
    first_seen: dict[int, int] = {}
    for index, event in enumerate(events):
        first_seen |= {id(each): index for each in event.values if id(each) not in first_seen}
        found = [framework.gradient_of(run, value) for value in event.values]
        arrays = [framework.view(each) for each in found if each is not None]
        is_sound.append(bool(arrays) and not any(map(is_faulty, arrays)))
    entries = {event.end for event in events}
    returns = {event.path: index for index, event in enumerate(events) if index in entries}

    def start_of(name: str) -> str:
        holder = name.rpartition(".")[0]
        index = start = returns.get(holder, len(events))
        while index < len(events):
            event = events[index]
            if event.end and all(first_seen[id(each)] < start for each in event.values):
                index = event.end  # A branch beside the holder, and not after it.
            elif is_sound[index]:
                return event.path
            index += 1
        return holder

    groups = defaultdict(list)
    for name in names:
        groups[start_of(name)].append(name)
    return groups
