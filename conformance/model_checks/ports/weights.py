"""The two states, tensor by tensor. A port may rename, transpose, join and split them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from conformance.model_checks.ports.distance import error
from conformance.model_checks.ports.pairing import renamed
from conformance.model_checks.ports.record import Side, Weight
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import subtrees

_NAMED = 4


def _reals(side: Side) -> dict[str, Weight]:
    """Integers, such as a count of batches, are the framework's own bookkeeping."""
    return {
        key: x for key, x in side.weights.items() if x.sample.dtype.kind == "f" and x.sample.size
    }


def count(side: Side) -> int:
    return sum(math.prod(each.shape) for each in _reals(side).values())


class Weights:
    def __init__(self, original: Side, port: Side, renames: Mapping[str, str]) -> None:
        self._sides, self._renames = (original, port), renames
        self._rounding = max(original.rounding, port.rounding)
        mine, theirs = _reals(original), _reals(port)
        by_size, self.holders, matched = defaultdict(list), dict[str, str](), set[str]()
        for key, weight in theirs.items():
            by_size[math.prod(weight.shape)].append(key)
        self.missing = []
        for key, weight in mine.items():
            alike = by_size[math.prod(weight.shape)]
            same = [x for x in alike if error(weight.sample, theirs[x].sample) <= self._rounding]
            matched.update(same)
            self.missing += [key] * (not same)
            if len(same) == 1 and np.ptp(weight.sample):
                self.holders.setdefault(key.rpartition(".")[0], same[0].rpartition(".")[0])
        left = [key for key in theirs if key not in matched]
        self.extra = self._not_among(port, left, original, self.missing)
        self.missing = self._not_among(original, self.missing, port, left)

    def _not_among(self, side: Side, keys: list[str], other: Side, others: list[str]) -> list[str]:
        """Those that are not made of the others' values, as the parts of a joined matrix are."""
        if not keys or not others:
            return keys
        wanted = np.concatenate([side.weights[key].sample for key in keys])
        found = np.concatenate([wanted[np.isin(wanted, other.values(key))] for key in others])
        return [key for key in keys if np.isin(side.weights[key].sample, found).mean() < 0.95]

    def findings(self, agreeing: set[str]) -> Iterator[Finding]:
        """A layer that is `agreeing` gives the same output, so its tensors may only be folded."""
        original, port = self._sides
        counts = f"the original has {count(original):,} weights, and the port {count(port):,}"
        for is_warning in (False, True):
            keys = [x for x in self.missing if (x.rpartition(".")[0] in agreeing) == is_warning]
            for key, part in subtrees(keys, original.weights).items():
                yield Finding(
                    key,
                    f"is nowhere in the port ({counts})",
                    "the port is right only if it has it in another form, or never needs it"
                    if is_warning
                    else "the port lacks a part of the model",
                    "check that it is listed in the port, and that the load maps its key",
                    is_warning,
                    part if len(keys) > _NAMED else "",
                )
        extra = [key for key in self.extra if np.ptp(port.weights[key].sample)]
        if extra and not self.missing:
            problem = f"has nothing like the port's `{extra[0]}` ({counts})"
            repair = "remove it from the port, or load it"
            yield Finding("", problem, "that tensor keeps its first values", repair, True)

    def changed_keys(self) -> Iterator[Finding]:
        """For two versions of one model, of which each must load the other's checkpoints."""
        old, new = (side.weights for side in self._sides)
        consequence, repair = (
            "checkpoints no longer load as they did",
            "undo that, or record it anew",
        )
        names = {key: renamed(key, self._renames) for key in old}
        added = [key for key in new if key not in names.values()]
        for key, weight in old.items():
            if not (now := new.get(names[key])):
                heirs = [x for x in added if np.array_equal(new[x].sample, weight.sample)]
                added = [x for x in added if x not in heirs[:1]]
                problem = f"is now `{heirs[0]}`" if heirs else "is gone from the state"
                yield Finding(key, problem, consequence, repair)
            elif (weight.shape, weight.dtype) != (now.shape, now.dtype):
                problem = f"was {weight.dtype} {weight.shape}, and is {now.dtype} {now.shape}"
                yield Finding(key, problem, consequence, repair)
        for key in added:
            yield Finding(key, "is new in the state", consequence, repair)
