"""What a difference means, and to whom."""

import enum
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from conformance.surface.model import Place, abridged, printable


class Effect(enum.Enum):
    CALLERS = "breaks callers"
    IMPLEMENTERS = "breaks implementers"
    TYPES = "breaks type checks"
    ADDITION = "addition"

    @property
    def rank(self) -> int:
        """The gravest has the lowest."""
        return list(Effect).index(self)


CALLERS, IMPLEMENTERS, TYPES, ADDITION = Effect
Finding = tuple[Effect, str]


@dataclass(frozen=True)
class Change:
    effect: Effect
    name: str
    what: str
    also: tuple[str, ...] = ()  # the other names under which it shows
    place: Place | None = None

    def __str__(self) -> str:
        """What identifies it in a file of accepted breaks."""
        also = f" (also {abridged(self.also)})" if self.also else ""
        return printable(f"{self.name}: {self.what}{also}")


@dataclass(frozen=True)
class Context:
    """What bears on the comparison of two entries."""

    lineage: Mapping[str, list[str]] = field(default_factory=dict)
    seen: Mapping[str, list[str]] = field(default_factory=dict)
    unrecorded: Set[str] = frozenset()
    is_duty: bool = False  # Others implement it, and must accept whatever it newly allows.
    is_enforced: bool = False
    class_variables: int = 0  # So many type variables are the class's, then as now.

    @property
    def wider(self) -> Effect:
        return IMPLEMENTERS if self.is_duty else ADDITION

    def of_types(self, effect: Effect, what: str) -> list[Finding]:
        """A change to annotations alone."""
        if "types" in self.unrecorded:
            return []
        return [(effect if effect is ADDITION or self.is_enforced else TYPES, what)]
