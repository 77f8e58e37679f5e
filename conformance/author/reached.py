"""`author.modes` and `author.reached`: the forward runs, and trains every parameter."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from conformance.author.arguments import switches
from conformance.author.result import Finding, NotApplicable, NotJudged, mode_name, quoted, some_of
from conformance.author.trial import ModuleTrial
from conformance.author.values import differ
from conformance.protocol.tensor import Array

# A layer that is used half of the time is missed once in 16 million checks.
TRIES = 24


def both_modes(trial: ModuleTrial) -> Iterator[Finding]:
    (working, *_) = trial.modes()
    for training, failure in trial.first_runs.items():
        if isinstance(failure, NotJudged):
            error = failure.__cause__
            yield Finding(
                trial.raised_in(error) if error else "",
                f"{f'raised {quoted(error)}' if error else 'gave no tensor'} in "
                f"{mode_name(training)}",
                f"the other duties were judged in {mode_name(working)} alone",
                "mend that, or give an example that both modes take",
            )


def require_trainable(trial: ModuleTrial) -> list[str]:
    if not trial.trainable:
        listed = trial.parameters()
        raise NotApplicable("all its parameters are frozen" if listed else "it lists no parameters")
    return trial.trainable


def reached(trial: ModuleTrial) -> Iterator[Finding]:
    missed = require_trainable(trial)
    training = trial.modes()[0]
    for _ in range(TRIES if training else 1):
        run = trial.run(training)
        try:
            found = set(trial.framework.gradients(trial.model, run))
        except Exception as error:
            if not training:
                raise NotJudged(
                    f"it cannot train, and its backward raised {quoted(error)}"
                ) from error
            problem = f"raised {quoted(error)} when its gradients were taken"
            yield Finding("", problem, "it cannot be trained", "mend what that error names")
            return
        missed = [name for name in missed if name not in found]
        if not missed:
            return
    if not training:
        # They may be ones that only training uses.
        failure = trial.first_runs[True]
        raise NotJudged(f"`{missed[0]}` gets no gradient in evaluation mode, and {failure}")
    del run
    forward = getattr(trial.model, trial.adapter.native_name("forward"))
    choices = switches(forward, trial.framework.leading_arguments, trial.example)
    doubtful = {}
    if choices:
        problem = f"has no effect on the output with these values of {some_of(choices)}"
        doubtful = dict.fromkeys(_idle(trial, missed), problem)
    if rest := [name for name in missed if name not in doubtful]:
        problem = "gets no gradient from this input, since the data decide which layers run"
        doubtful |= dict.fromkeys(_routed(trial, rest), problem)
    for name in missed:
        if name in doubtful:
            consequence = "this input doesn't train it"
            repair = "give an example that uses it, or freeze it if none does"
            yield Finding(name, doubtful[name], consequence, repair, is_warning=True)
        else:
            yield Finding(
                name,
                "gets no gradient from the outputs for this input in training mode",
                "such inputs never train it",
                "use it in the forward without detaching it, or freeze or remove it",
            )


def _idle(trial: ModuleTrial, missed: list[str]) -> list[str]:
    """Those that the output doesn't depend on. The others were cut off from their gradients."""

    def outputs(moved: list[str]) -> list[Array]:
        trial.reset()
        trial.step()
        trial.step(moved, seed=1, signs=True)
        return trial.outputs(trial.run(True))

    def search(groups: list[list[str]]) -> list[str]:
        names = [name for group in groups for name in group]
        with suppress(NotJudged):
            if not differ(unmoved, outputs(names)):
                return names
        half = len(groups) // 2
        return search(groups[:half]) + search(groups[half:]) if half else []

    # Repeated blocks are moved together, so that the number of forwards doesn't grow with depth.
    by_kind = defaultdict(list)
    for name in missed:
        by_kind[re.sub(r"\d+", "", name)].append(name)
    try:
        unmoved = outputs([])
    except NotJudged:
        return []
    return search(list(by_kind.values()))


def _routed(trial: ModuleTrial, missed: list[str]) -> set[str]:
    """The missed parameters that other data reach, or whose peers come and go with the data."""
    shapes = {name: trial.framework.shape(tensor) for name, tensor in trial.parameters()}

    def groups(name: str) -> set[Any]:
        """Peers' names differ in one part, as experts' do: a number, or any at equal shapes."""
        parts = tuple(name.split("."))
        return {
            (parts[:i], parts[i + 1 :], part.isdigit() or shapes.get(name))
            for i, part in enumerate(parts)
        }

    routed: set[str] = set()
    # Every varied run draws the same random numbers, so it is the data that make them differ.
    first = None
    for run in trial.varied_runs(True, TRIES):
        try:
            now = set(trial.framework.gradients(trial.model, run))
        except Exception:
            continue
        first = now if first is None else first
        varying = {group for name in now ^ first for group in groups(name)}
        routed |= {name for name in missed if name in now or varying & groups(name)}
        if len(routed) == len(missed):
            break
    return routed
