"""`author.pure` and `author.gradient`: the duties of a custom function."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, compress
from typing import Any

import numpy as np

from conformance.author.differences import TOLERANCE, Comparison, Mismatch, off_ties
from conformance.author.framework import Call, Framework
from conformance.author.result import Finding, NotApplicable, NotJudged, quoted
from conformance.author.snapshot import Snapshot
from conformance.author.trial import same_values
from conformance.protocol.tensor import Array

_MOST_INPUTS = 12
_REPEATS = 8


class FunctionTrial:
    def __init__(self, framework: Framework, function: Any, examples: Sequence[Any]) -> None:
        if not isinstance(examples, list | tuple) or not examples:
            raise TypeError("example_inputs must be a list with one or more inputs, as in [x]")
        self.framework = framework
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
        """Uneven weights of both signs, since ones would hide a backward that ignores them."""
        random = np.random.default_rng(0)
        found = []
        for output in compress(self.outputs(call), call.differentiable):
            weights = random.uniform(0.5, 1.5, output.shape) * random.choice([-1, 1], output.shape)
            found.append(np.where(np.isfinite(output), weights, 0).astype(output.dtype))
        return found


def _same(first: Sequence[Array | None], second: Sequence[Array | None]) -> bool:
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
    if not all(_same(outputs, again) for again in repeats):
        yield Finding(
            "forward",
            "gives different outputs for the same inputs",
            "a recomputed output would not be the one that was differentiated",
            "pass what varies, such as a random mask, as an input",
        )
    for path in trial.snapshot.changes():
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
    if written := [path for path, old, new in rows if not _same([old], [new])]:
        yield from (_overwrites(path, "backward") for path in written)
        return
    # Another use of the function in between shows what a forward leaves for its backward.
    other = list(trial.inputs)
    for position in trial.positions:
        other[position] = np.asarray(other[position] * -0.7 + 0.1, other[position].dtype)
    with suppress(NotJudged), np.errstate(all="ignore"):
        trial.call(other, trial.positions)
    try:
        repeats = _same(first, trial.arrays(call.backward(lent)))
        problem = "gives other gradients when it runs again, after another forward"
    except Exception as error:
        repeats, problem = False, f"raised {quoted(error)} when it ran again"
    if not repeats:
        consequence = "a graph that uses the function twice, or runs backwards twice, goes wrong"
        yield Finding("backward", problem, consequence, "compute from what this call was given")


def gradient(trial: FunctionTrial) -> Iterator[Finding]:
    call = trial.call(trial.inputs, trial.positions)
    yield from _declared_shape(trial, call)
    positions = [position for position in trial.positions if trial.inputs[position].size]
    if not positions or not any(each.size for each in trial.upstreams(call)):
        raise NotApplicable("it has no floating-point input and output with elements in them")
    if len(trial.positions) > _MOST_INPUTS:
        raise NotJudged(f"more than {_MOST_INPUTS} floating-point inputs have too many masks")
    with np.errstate(all="ignore"):
        findings, unresolved = _Sweep(trial, trial.inputs).run()
        nudged = off_ties([trial.inputs[position] for position in trial.positions])
        if nudged and (unresolved or any(isinstance(key, int) for key in findings)):
            moved = dict(zip(trial.positions, nudged, strict=True))
            with suppress(NotJudged):
                again, still = _Sweep(trial, [moved.get(*e) for e in enumerate(trial.inputs)]).run()
                for position in set(positions) - still:
                    if position not in again:
                        findings.pop(position, None)
                    findings = again | findings
                unresolved &= still
    yield from findings.values()
    if unresolved:
        raise NotJudged(
            f"finite differences cannot tell an error of 1% for inputs[{min(unresolved)}]; "
            "try inputs of moderate size, away from kinks and flat regions"
        )


def _declared_shape(trial: FunctionTrial, call: Call) -> Iterator[Finding]:
    try:
        declared = call.declared_shape()
    except Exception as error:
        problem = f"raised {quoted(error)}"
    else:
        if declared is None or declared == call.outputs[0].shape:
            return
        problem = f"declares {declared} where the forward gives {call.outputs[0].shape}"
    yield Finding("output_shape", problem, "a tape refuses the call", "declare the forward's shape")


class _Sweep:
    """Every mask, at one point."""

    def __init__(self, trial: FunctionTrial, inputs: list[Any]) -> None:
        self._trial = trial
        self._inputs = inputs
        trial.reset()
        self._call = trial.call(inputs, trial.positions)
        self._upstreams = trial.upstreams(self._call)
        self._weights = np.concatenate([each.ravel() for each in self._upstreams])
        # Mismatches by position, which a kink may explain, and other findings by path.
        self._findings: dict[int | str, Finding] = {}
        self._unresolved: set[int] = set()
        self._judged: dict[int, list[Array]] = {position: [] for position in trial.positions}
        outputs = trial.outputs(self._call)
        self._must_reset = bool(trial.snapshot.changes()) or not self._gives(outputs)
        trial.reset()
        if not self._gives(outputs):
            raise NotJudged("the forward doesn't repeat, even from the same random state")

    def _gives(self, outputs: list[Array]) -> bool:
        return _same(outputs, self._trial.outputs(self._trial.call(self._inputs, ())))

    def run(self) -> tuple[dict[int | str, Finding], set[int]]:
        everything = tuple(self._trial.positions)
        # A backward must be linear in its upstream, so a multiple must change nothing.
        cases = [(everything, 1.0), (everything, -4.0)]
        for count in range(1, len(everything)):
            cases += [(tracked, 1.0) for tracked in combinations(everything, count)]
        for tracked, factor in cases:
            flags = [position in tracked for position in range(len(self._inputs))]
            under = f" under the mask {flags}" if len(everything) > 1 else ""
            for position, found in self._gradients(tracked, factor, under):
                self._compare(position, found / factor, under)
        return self._findings, self._unresolved

    def _blame(self, path: str, problem: str, repair: str) -> None:
        self._findings.setdefault(path, Finding(path, problem, "the backward pass fails", repair))

    def _gradients(
        self, tracked: tuple[int, ...], factor: float, under: str
    ) -> Iterator[tuple[int, Array]]:
        framework, count = self._trial.framework, len(self._inputs)
        self._trial.reset()
        call = self._trial.call(self._inputs, tracked)
        try:
            returned = call.backward([np.asarray(each * factor) for each in self._upstreams])
        except Exception as error:
            repair = "give a gradient of the right shape for each input that needs one"
            self._blame("backward", f"raised {quoted(error)}{under}", repair)
            return
        if not isinstance(returned, list | tuple) or len(returned) != count:
            problem = f"doesn't give a list of length {count}{under}"
            self._blame("backward", problem, "give one gradient, or None, for each input")
            return
        for position, found in enumerate(returned):
            path = f"inputs[{position}]"
            if found is None and position not in tracked:
                continue
            shape = self._inputs[position].shape
            if found is None and not framework.none_is_zero:
                self._blame(path, f"gets None as its gradient{under}", "give one; zeros will do")
                continue
            array = np.zeros(shape) if found is None else framework.array(found)
            if array.shape != shape or array.dtype.kind not in "biuf":
                problem = f"has shape {shape} but gets {array.dtype} of shape {array.shape}{under}"
                self._blame(path, problem, "sum the gradient over the axes that were broadcast")
            elif position in tracked and array.size:
                yield position, array.astype(np.float64)

    def _compare(self, position: int, found: Array, under: str) -> None:
        judged = self._judged[position]
        if position in self._findings or any(
            np.allclose(found, each, rtol=TOLERANCE / 10, atol=0, equal_nan=True) for each in judged
        ):
            return
        suspects = [int(np.abs(found - each).argmax()) for each in judged]
        suspects += np.flatnonzero(~np.isfinite(found))[:8].tolist()
        judged.append(found)
        comparison = Comparison(
            lambda value: self._forward(position, value),
            self._inputs[position],
            self._weights.astype(np.float64),
            found,
        )
        verdict = comparison.verdict(suspects)
        if isinstance(verdict, Mismatch):
            path = f"inputs[{position}]"
            self._unresolved.discard(position)
            self._findings[path if np.isnan(verdict.claimed) else position] = Finding(
                path,
                f"gets a gradient of {verdict.claimed:.5g} {verdict.where}{under}, "
                f"where finite differences give {verdict.measured:.5g}",
                "training follows the wrong slope",
                "correct the backward" + ("" if found.any() else ", which gives None or zeros"),
            )
        elif not verdict:
            self._unresolved.add(position)

    def _forward(self, position: int, value: Array) -> Array:
        trial = self._trial
        inputs = list(self._inputs)
        if value.dtype != inputs[position].dtype:
            for each in trial.positions:
                inputs[each] = inputs[each].astype(value.dtype)
        inputs[position] = value
        if self._must_reset:
            trial.reset()
        with suppress(NotJudged):
            outputs = compress(trial.outputs(trial.call(inputs, ())), self._call.differentiable)
            flat = np.concatenate([each.ravel() for each in outputs])
            if flat.shape == self._weights.shape:
                return flat
        return np.full(self._weights.shape, np.nan, np.float32)
