"""One trial of both sides: the first layer whose output differs although its inputs agree."""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from conformance.model_checks.ports.distance import error, in_any_layout
from conformance.model_checks.ports.live import FLOAT32
from conformance.model_checks.ports.pairing import GROSS, Pairing
from conformance.model_checks.ports.record import LayerCall, Place, Trial, is_within
from conformance.protocol.tensor import Array

_LEAST, _MARGIN = 64 * FLOAT32, 8
_UNMEASURED = 1e-5
_PROBED = 1e-3
_ROWS = 5, 3


class Mismatch(NamedTuple):
    at: int
    """The index of the original's call."""
    error: float
    probe: str = ""
    """The scale at which it shows, if only when the layer is called by itself."""
    is_reordered: bool = False


class Comparison:
    def __init__(
        self,
        trials: tuple[Trial, Trial],
        noise: Mapping[Place, float],
        rounding: float,
        renames: Mapping[str, str],
        holders: Mapping[str, str],
    ) -> None:
        self.mine, self.theirs = trials
        self.calls, self._rounding = self.mine.calls, rounding
        # Rounding adds up, so a later layer is allowed what any earlier one was.
        levels = accumulate(
            (noise.get(x, 0 if noise else _UNMEASURED) for x in self.mine.places()), max
        )
        coarser = max(1, rounding / FLOAT32 / 16)
        self.tolerances = [max(_LEAST, _MARGIN * level) * coarser for level in levels]
        self.pairing = pairing = Pairing(*trials, renames, holders, self.tolerances)
        self.partners = pairing.partners
        pairs = zip(self.calls[:-1], self.partners, strict=False)
        self.errors = [
            pairing.error(call, partner) if partner else np.nan for call, partner in pairs
        ]
        self.errors.append(self._output_error())
        for index in filter(self._is_another_cut, range(len(self.calls) - 1)):
            self.partners[index], self.errors[index] = None, np.nan

    def _output_error(self) -> float:
        """Element by element. An output that only one side has, such as a cache, is left out."""
        mine, theirs = self.calls[-1].outputs, self.theirs.calls[-1].outputs
        fewer, more = sorted((mine, theirs), key=len)
        errors = [min(in_any_layout(each, other) for other in more) for each in fewer]
        is_paired = [any(x.size == each.size for x in more) for each in fewer]
        return max(
            (e for e, paired in zip(errors, is_paired, strict=True) if paired), default=np.inf
        )

    def _agrees(self, index: int) -> bool:
        return self.errors[index] <= self.tolerances[index]

    def _is_another_cut(self, index: int) -> bool:
        """Whether a gross difference does no harm, as where one layer includes its activation."""
        call = self.calls[index]
        if not self.errors[index] > max(GROSS, self.tolerances[index]):
            return False
        later = range(index + 1, len(self.calls))
        if any(self._agrees(i) and is_within(call.layer, self.calls[i].layer) for i in later):
            return True
        old = {id(x) for each in self.calls[: index + 1] for x in (*each.inputs, *each.outputs)}
        for i in later:
            after = self.calls[i]
            takes_it = any(x is call.outputs[0] for x in after.inputs)
            made = after.outputs if takes_it or is_within(call.layer, after.layer) else after.inputs
            if new := [
                x for x in made[:1] if id(x) not in old and x.size >= call.outputs[0].size / 8
            ]:
                return self.pairing.nearest(new[0]) <= self.tolerances[i]
        return False

    def mismatch(self) -> Mismatch | None:
        differing = []
        for index, (call, partner) in enumerate(zip(self.calls, self.partners, strict=True)):
            if not partner:
                if found := self._seen_in_the_next(index):
                    return found
                continue
            has_input = not call.layer or self._has_input(index, partner)
            if not self._agrees(index):
                differing.append(index)
                if has_input:
                    return self._reordering(index, partner) or Mismatch(index, self.errors[index])
            elif has_input and self.pairing.input_error(call, partner) <= self.tolerances[index]:
                for scale in sorted(call.probes.keys() & partner.probes.keys(), reverse=True):
                    probed = error(call.probes[scale], partner.probes[scale])
                    if probed > max(_PROBED, 16 * self._rounding, 4 * self.errors[index]):
                        return Mismatch(index, probed, scale)
        # Each had other inputs already, and what holds them all gives nearly the same.
        subtle = [index for index in differing if self.errors[index] <= GROSS]
        return self._in_parent(subtle[0]) if subtle else None

    def _seen_in_the_next(self, index: int) -> Mismatch | None:
        """Where the port has a function for a layer, the layer after it shows what that gave."""
        call, tolerance, pairing = self.calls[index], self.tolerances[index], self.pairing
        for later in range(index + 1, len(self.calls) - 1):
            after, partner = self.calls[later], self.partners[later]
            if partner and after.inputs and after.inputs[0] is call.outputs[0]:
                found = pairing.input_error(after, partner)
                if self._agrees(later) or found <= tolerance or not call.inputs:
                    return None
                is_start = (
                    pairing.nearest(call.inputs[0]) <= tolerance < pairing.nearest(call.outputs[0])
                )
                return Mismatch(index, found) if is_start else None
        return None

    def _has_input(self, index: int, partner: LayerCall) -> bool:
        call, tolerance = self.calls[index], self.tolerances[index]
        if self.pairing.input_error(call, partner) <= tolerance:
            return True
        return self.pairing.nearest(call.inputs[0]) <= tolerance

    def _in_parent(self, index: int, is_reordered: bool = False) -> Mismatch:
        later = range(index + 1, len(self.calls))
        parent = next(i for i in later if is_within(self.calls[index].layer, self.calls[i].layer))
        return Mismatch(parent, self.errors[index], is_reordered=is_reordered)

    def _reordering(self, index: int, partner: LayerCall) -> Mismatch | None:
        """Layers are compared by their values, in any order. A wrong order shows in the next."""
        call, tolerance = self.calls[index], self.tolerances[index]
        mine, theirs = (
            (call.inputs, partner.inputs) if call.layer else (call.outputs, partner.outputs)
        )
        distances = self.pairing.distances
        alike = [x for x in theirs if mine and distances.between(mine[0], x) <= tolerance]
        if not alike or any(in_any_layout(mine[0], each) <= tolerance for each in alike):
            return None
        for earlier, each in enumerate(self.calls[:index]):
            if any(_is_same(x, mine[0]) for x in each.outputs):
                return Mismatch(earlier, self.errors[index], is_reordered=True)
        if not call.layer:
            return Mismatch(index, self.errors[index], is_reordered=True)
        return self._in_parent(index, is_reordered=True)

    def unpaired(self) -> set[str]:
        pairs = list(zip(self.calls, self.partners, strict=True))
        return {call.layer for call, x in pairs if not x} - {call.layer for call, x in pairs if x}

    def table(self, found: Mismatch, names: tuple[str, str]) -> list[str]:
        paired = [index for index, partner in enumerate(self.partners) if partner]
        start = min([found.at, *(index for index in paired if not self._agrees(index))])
        shown = [i for i in paired if i < start][-_ROWS[0] :] + [i for i in paired if i >= start][
            : _ROWS[1]
        ]
        rows = [("original", "port", "error", "allowed", "")]
        for index in sorted({*shown, found.at, paired[-1]}):
            partner, mark = self.partners[index], "<-" * (index == found.at)
            if mark and found.probe:
                mark += f" {found.error:.0e} on a {found.probe} input"
            mark += " the same values in another order" * bool(mark and found.is_reordered)
            figures = (
                f"{self.errors[index] if partner else found.error:.0e}",
                f"{self.tolerances[index]:.0e}",
            )
            theirs = (partner.layer or names[1]) if partner else "(none)"
            rows.append((self.calls[index].layer or names[0], theirs, *figures, mark))
        widths = [max(len(row[column]) for row in rows) for column in range(5)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _is_same(first: Array, second: Array) -> bool:
    return first is second or (first.shape == second.shape and np.array_equal(first, second))
