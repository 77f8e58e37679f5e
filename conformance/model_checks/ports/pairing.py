"""For each call of a layer of the original, the call in the port that stands for it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from conformance.model_checks.ports.distance import Distances, in_any_layout
from conformance.model_checks.ports.record import LayerCall, Trial, is_within
from conformance.protocol.tensor import Array

# Beyond this, two arrays are not one computation done a little differently.
GROSS = 0.02


def renamed(path: str, renames: Mapping[str, str]) -> str:
    """By the longest of the renames that the path starts with."""
    for old in sorted(renames, key=len, reverse=True):
        if is_within(path, old):
            return ".".join(filter(None, [renames[old], path[len(old) :].lstrip(".")]))
    return path


class Pairing:
    def __init__(
        self,
        mine: Trial,
        theirs: Trial,
        renames: Mapping[str, str],
        holders: Mapping[str, str],
        tolerances: list[float],
    ) -> None:
        """`holders` maps a layer of the original to the one of the port that has its weights."""
        self.distances, self._theirs = Distances(), theirs
        self._arrays: dict[int, dict[int, Array]] = defaultdict(dict)
        self._givers: dict[int, list[LayerCall]] = defaultdict(list)
        for call in theirs.calls:
            for array in (*call.inputs, *call.outputs):
                self._arrays[array.size][id(array)] = array
            for size in {each.size for each in call.outputs} if call.layer else ():
                self._givers[size].append(call)
        by_place = dict(zip(theirs.places(), theirs.calls, strict=True))
        self.partners: list[LayerCall | None] = []
        for (layer, number), call, tolerance in zip(
            mine.places()[:-1], mine.calls, tolerances, strict=False
        ):
            names = renamed(layer, renames), holders.get(layer)
            named = [by_place[n, number] for n in names if n and (n, number) in by_place]
            self.partners.append(self._partner(call, named, tolerance))
        self._by_order(mine, tolerances)
        self.partners.append(theirs.calls[-1])

    def nearest(self, array: Array) -> float:
        """The error of the port's array that is most like this one."""
        alike = self._arrays[array.size].values()
        best = min(alike, key=lambda x: self.distances.roughly(array, x), default=None)
        return np.inf if best is None else self.distances.between(array, best)

    def counterpart(self, call: LayerCall, partner: LayerCall) -> Array | None:
        """The partner's output for the call's first."""
        output = call.outputs[0]
        alike = [each for each in partner.outputs if each.size == output.size]
        if len(alike) == 1:
            return alike[0]
        return min(alike, key=lambda x: self.distances.roughly(output, x), default=None)

    def error(self, call: LayerCall, partner: LayerCall) -> float:
        other = self.counterpart(call, partner)
        return np.inf if other is None else self.distances.between(call.outputs[0], other)

    def input_error(self, call: LayerCall, partner: LayerCall) -> float:
        """Of the first input. Others, such as masks, often have another form in a port."""
        if not call.inputs or not partner.inputs:
            return 0.0
        return min(self.distances.between(call.inputs[0], each) for each in partner.inputs)

    def _partner(
        self, call: LayerCall, named: list[LayerCall], tolerance: float
    ) -> LayerCall | None:
        output = call.outputs[0]
        named.sort(key=lambda each: self.counterpart(call, each) is None)
        if close := [each for each in named if self.error(call, each) <= max(GROSS, tolerance)]:
            return close[0]

        def distance(other: LayerCall) -> float:
            return min(
                self.distances.roughly(output, x) for x in other.outputs if x.size == output.size
            )

        near = [
            each for each in self._givers[output.size] if distance(each) <= max(GROSS, tolerance)
        ]
        # Several may give one array, as a layer and the dropout after it do.
        near.sort(key=lambda x: (self.input_error(call, x) > tolerance, distance(x)))
        for other in near[:3]:
            if self.error(call, other) <= tolerance:
                return other
            # Normalised arrays have much the same values, so their places must agree too.
            same_input = other.inputs and self.input_error(call, other) <= tolerance
            if same_input and min(in_any_layout(output, x) for x in other.outputs) <= 5 * GROSS:
                return other
        return next(iter(named), None)

    def _by_order(self, mine: Trial, tolerances: list[float]) -> None:
        """A call that is left takes the first one left that is of its kind, and has its input."""
        used, parents = set(self.partners), (_parents(mine), _parents(self._theirs))
        for index, call in enumerate(mine.calls[:-1]):
            for other in self._givers[call.outputs[0].size] if not self.partners[index] else ():
                is_free = other not in used and call.inputs and other.inputs
                is_alike = (call.layer in parents[0]) == (other.layer in parents[1])
                if is_free and is_alike and self.input_error(call, other) <= tolerances[index]:
                    self.partners[index] = other
                    used.add(other)
                    break


def _parents(trial: Trial) -> set[str]:
    return {
        call.layer[:end] for call in trial.calls for end, x in enumerate(call.layer) if x == "."
    }
