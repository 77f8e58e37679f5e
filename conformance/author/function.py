"""A custom function under test, and `author.pure`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from conformance.author.framework import Call, Framework
from conformance.author.result import Finding, NotJudged, quoted
from conformance.author.snapshot import Snapshot
from conformance.author.values import same_values, uneven
from conformance.protocol.tensor import Array

_REPEATS = 8


class FunctionTrial:
    def __init__(
        self, framework: Framework, function: Any, examples: object, sample: int = 64
    ) -> None:
        if framework.is_tensor(examples):
            examples = [examples]
        if not isinstance(examples, list | tuple) or not examples:
            raise TypeError("example_inputs must be a list with one or more inputs, as in [x]")
        self.framework = framework
        self.sample = sample
        self._function = function
        self._examples = examples
        self.inputs, self.positions = framework.function_inputs(examples)
        cls = function if isinstance(function, type) else type(function)
        base = framework.adapter.class_named("CustomFunction")
        own = tuple(each for each in cls.__mro__ if each not in base.__mro__)
        self.snapshot = Snapshot(framework, function, own)
        self._arguments = Snapshot(framework, examples)

    def reset(self) -> None:
        self._arguments.restore()
        self.snapshot.restore()

    def call(self, inputs: list[Any], tracked: Sequence[int]) -> Call:
        mask = [position in tracked for position in range(len(inputs))]
        try:
            return self.framework.call(self._function, self._examples, inputs, mask)
        except Exception as error:
            raise NotJudged(f"on the example inputs, the forward raised {quoted(error)}") from error

    def arrays(self, items: Sequence[Any]) -> list[Array | None]:
        """Copies of the tensors among the items."""
        framework = self.framework
        return [framework.array(each) if framework.is_tensor(each) else None for each in items]

    def outputs(self, call: Call) -> list[Array]:
        return [self.framework.array(each) for each in call.outputs]

    def upstreams(self, call: Call) -> list[Array]:
        random = np.random.default_rng(0)
        return [uneven(each, random) for each in compress(self.outputs(call), call.differentiable)]


def same_arrays(first: Sequence[Array | None], second: Sequence[Array | None]) -> bool:
    return len(first) == len(second) and all(
        a is b if a is None or b is None else same_values(a, b)
        for a, b in zip(first, second, strict=True)
    )


def pure(trial: FunctionTrial) -> Iterator[Finding]:
    call = trial.call(trial.inputs, trial.positions)
    for position, after in enumerate(trial.arrays(call.arguments)):
        if after is None or position in call.overwritten:
            continue
        if not same_values(trial.framework.array(trial.inputs[position]), after):
            yield _overwrites(f"inputs[{position}]", "forward")
    outputs = trial.outputs(call)
    yield from _pure_backward(trial, call)
    repeats = (trial.outputs(trial.call(trial.inputs, trial.positions)) for _ in range(_REPEATS))
    if not all(same_arrays(outputs, again) for again in repeats):
        yield Finding(
            "forward",
            "gives different outputs for the same inputs",
            "a recomputed output would not be the one that was differentiated",
            "pass what varies, such as a random mask, as an input",
        )
    # Names in double underscores are the library's: an operator's first call caches its kernel.
    for path in (each for each in trial.snapshot.changes() if ".__" not in each):
        yield Finding(
            path.removesuffix(".cell_contents"),
            "is changed by a call",
            "two uses of the function, in one graph or on two threads, disturb each other",
            "keep nothing on the function between calls",
        )


def _overwrites(path: str, method: str) -> Finding:
    consequence = "other users of that value compute with the wrong one"
    return Finding(path, f"is written to by the {method}", consequence, "work on a copy")


def _pure_backward(trial: FunctionTrial, call: Call) -> Iterator[Finding]:
    upstreams = trial.upstreams(call)
    if not upstreams or not trial.positions:
        return
    lent = [each.copy() for each in upstreams]
    before = trial.arrays([*call.arguments, *call.outputs])
    try:
        first = trial.arrays(call.backward(lent))
    except Exception as error:
        raise NotJudged(f"the backward raised {quoted(error)}") from error
    paths = [f"inputs[{position}]" for position in range(len(call.arguments))]
    paths += ["output"] * len(call.outputs) + ["upstream"] * len(lent)
    after = trial.arrays([*call.arguments, *call.outputs])
    rows = zip(paths, [*before, *upstreams], [*after, *lent], strict=True)
    if written := [path for path, old, new in rows if not same_arrays([old], [new])]:
        yield from (_overwrites(path, "backward") for path in written)
        return
    # Another use of the function in between shows what a forward leaves for its backward.
    other = list(trial.inputs)
    for position in trial.positions:
        other[position] = np.asarray(other[position] * -0.7 + 0.1, other[position].dtype)
    with suppress(NotJudged):
        trial.call(other, trial.positions)
    try:
        repeats = same_arrays(first, trial.arrays(call.backward(lent)))
        problem = "gives other gradients when it runs again, after another forward"
    except Exception as error:
        repeats, problem = False, f"raised {quoted(error)} when it ran again"
    if not repeats:
        consequence = "a graph that uses the function twice, or runs backwards twice, goes wrong"
        yield Finding("backward", problem, consequence, "compute from what this call was given")
