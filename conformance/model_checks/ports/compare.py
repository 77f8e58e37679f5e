"""The checks of a port, over all trials of two sides."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from conformance.model_checks.errors import NotApplicable, NotJudged
from conformance.model_checks.ports.causes import cause_of
from conformance.model_checks.ports.distance import Distances
from conformance.model_checks.ports.files import File
from conformance.model_checks.ports.inputs import other_trials
from conformance.model_checks.ports.layers import Comparison, Mismatch
from conformance.model_checks.ports.record import EXAMPLE, Place, Side, Trial, arrays_in, is_within
from conformance.model_checks.ports.weights import Weights
from conformance.model_checks.result import Finding, Result
from conformance.model_checks.verdict import Check

# Under more noise than this, a mistake of ordinary size could hide.
_LOUD = 0.5


class Port:
    """What the checks share."""

    def __init__(self, sides: tuple[Side, Side], example: Any, renames: Mapping[str, str]) -> None:
        self.sides, self.renames, self.result = sides, renames, Result(sides[0].name)
        files = [each for each in sides if isinstance(each, File)]
        self._leader: Side = next(iter(files), sides[0])
        self._example = files[0].trials[EXAMPLE].example if example is None else example
        for file in files:
            if not _is_same_example(self._example, file.trials[EXAMPLE].example):
                raise ValueError(
                    f"{file.path} was recorded on another example; use the same on both sides"
                )
        self._first = [side.trial(EXAMPLE, self._example) for side in sides]
        self.weights = Weights(*sides, renames)
        self.agreeing: set[str] = set()
        layers = {call.layer for call in self._first[0].calls} if self._first[0] else set()
        for old in renames:
            if not any(is_within(path, old) for path in (*layers, *sides[0].weights)):
                raise ValueError(f"cannot rename {old!r}: the original has no such layer or tensor")

    def trials(self) -> Iterator[tuple[Trial, Trial]]:
        (mine, theirs), self._first, leader = self._first, [], self._leader
        if mine and theirs:
            yield mine, theirs
        stored = list(leader.trials.values()) if isinstance(leader, File) else None
        for led in other_trials(leader, self._example) if stored is None else stored:
            if led.name != EXAMPLE:
                mine, theirs = (
                    led if x is leader else x.trial(led.name, led.example) for x in self.sides
                )
                if mine and theirs and _is_same_example(mine.example, theirs.example):
                    yield mine, theirs

    def noise(self, mine: Trial, theirs: Trial) -> dict[Place, float]:
        """Where only the port's is known, its largest stands for all."""
        if own := self.sides[0].noise(mine):
            return own
        largest = max(self.sides[1].noise(theirs).values(), default=None)
        return {} if largest is None else dict.fromkeys(mine.places(), largest)


def _is_same_example(first: Any, second: Any) -> bool:
    mine, theirs = list(arrays_in(first)), list(arrays_in(second))
    distances = Distances()
    return len(mine) == len(theirs) and all(
        distances.between(a, b) < 1e-6 for a, b in zip(mine, theirs, strict=True)
    )


def layers(port: Port) -> Iterator[Finding]:
    sides, noise, order = port.sides, dict[Place, float](), list[Place]()
    settings = max(each.rounding for each in sides), port.renames, port.weights.holders
    best: tuple[int, Finding, list[str]] | None = None
    for trials in port.trials():
        is_first = not order
        order, noise = order or trials[0].places(), noise or port.noise(*trials)
        found = (comparison := Comparison(trials, noise, *settings)).mismatch()
        if found and not is_first:  # Another input may have other noise.
            own = port.noise(*trials)
            louder = {key: max(noise.get(key, 0), each) for key, each in own.items()}
            found = (comparison := Comparison(trials, louder, *settings)).mismatch()
        if is_first:
            _note(port, comparison, found)
        place = trials[0].places()[found.at] if found else None
        rank = order.index(place) if place in order else len(order)
        if found and (not best or rank < best[0]):
            table = comparison.table(found, (sides[0].name, sides[1].name))
            best = rank, _finding(port, comparison, found), table
        del comparison, trials
    if best:
        port.result.table = best[2]
        yield best[1]


def _note(port: Port, comparison: Comparison, found: Mismatch | None) -> None:
    unpaired, calls = comparison.unpaired(), comparison.calls
    port.result.unpaired = list(dict.fromkeys(x.layer for x in calls if x.layer in unpaired))
    pairs = zip(calls, comparison.errors, comparison.tolerances, strict=True)
    port.agreeing = {call.layer for call, error, allowed in pairs if error <= allowed}
    # A layer that has no partner was still run, and a whole that agrees speaks for it.
    port.agreeing |= unpaired if not found else set()
    if not found and comparison.tolerances[-1] > _LOUD:
        raise NotJudged(
            "rounding alone changes its outputs as much as a mistake would; compare in float32",
            True,
        )


def _finding(port: Port, comparison: Comparison, found: Mismatch) -> Finding:
    call, name = comparison.calls[found.at], comparison.mine.name
    own = [key for key in port.weights.missing if key.rpartition(".")[0] == call.layer]
    shapes = [x.calls[-1].outputs[0].shape for x in (comparison.mine, comparison.theirs)]
    repair = (
        f"the port has other values for its `{own[0].rpartition('.')[2]}`, or none"
        if own and found.error > 0.02
        else ""
    )
    if not call.layer and shapes[0] != shapes[1] and np.isinf(found.error):
        problem = f"gives the shape {shapes[0]} on {name}, and the port {shapes[1]}"
        repair = "if they are meant to give different things, pass call= or port_call="
    elif np.isinf(found.error):
        problem = f"gives another size, or NaN, in the port on {name}, although its inputs agree"
    elif found.is_reordered:
        problem = f"has its values in another order in the port, on {name}"
    else:
        name = f"a {found.probe} input" if found.probe else name
        problem = f"is off by {found.error:.0e} in the port on {name}, although its inputs agree"
    repair = cause_of(port.sides, comparison, found) or repair or "compare the two layers' code"
    return Finding(call.layer, problem, "the port is another model", repair)


def weights(port: Port) -> Iterator[Finding]:
    if not port.sides[0].weights:
        raise NotApplicable("the original has no state")
    yield from port.weights.findings(port.agreeing)


def keys(port: Port) -> Iterator[Finding]:
    original, other = port.sides
    if not original.is_file or original.name != other.name or original.framework != other.framework:
        raise NotApplicable("the original is no record of the same class")
    yield from port.weights.changed_keys()


PORT_CHECKS: dict[str, Check[Port]] = {
    "author.port": layers,
    "author.port-weights": weights,
    "author.port-keys": keys,
}
