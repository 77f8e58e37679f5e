"""Tells a warning about what went wrong from one that an implementation gives in sound use too."""

import re
from contextlib import suppress
from functools import cached_property

from conformance.runner.checks import checks_of
from conformance.subject.endings import SetAside, Unjudged, Violation
from conformance.subject.subject import Subject
from conformance.subject.trace import Trace

# The first case of each of these does nothing that deserves a warning.
_SOUND_USES = (
    "state.round-trip",
    "checkpoint.round-trip",
    "mode.propagates",
    "freeze.stops-gradient",
    "tape.gradients",
    "custom.forward",
    "optim.step",
)
_VARYING = re.compile(r"\S*[\d/\\]\S*")


class Routine:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def others(self, warnings: list[str]) -> list[str]:
        return [text for text in dict.fromkeys(warnings) if _gist(text) not in self._gists]

    @cached_property
    def _gists(self) -> set[str]:
        connection, found = self._subject.connection, set[str]()
        used, connection.used = connection.used, set()
        for clause_id in _SOUND_USES:
            check, connection.trace = checks_of(clause_id)[0], Trace()
            with suppress(Violation, Unjudged, SetAside):
                check.run(self._subject, next(check.pinned()))
                found.update(map(_gist, connection.trace.warnings))
        connection.used = used
        return found


def _gist(text: str) -> str:
    """Without its numbers and paths."""
    return _VARYING.sub("", text)
