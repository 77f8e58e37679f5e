"""Tells a warning about what went wrong from one that an implementation gives in sound use too."""

import re
from contextlib import suppress

from conformance import spec
from conformance.adapters.errors import Unsupported
from conformance.client.errors import SetAside, Violation
from conformance.client.subject import Subject
from conformance.client.trace import Trace
from conformance.runner.clause_tests import find_tests

_VARYING = re.compile(r"\S*[\d/\\]\S*")


class UsualWarnings:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._by_route: dict[str, set[str]] = {}

    def others(self, warnings: list[str]) -> list[str]:
        route = self._subject.connection.route
        if warnings and route not in self._by_route:
            self._by_route[route] = self._gists()
        return [
            each for each in dict.fromkeys(warnings) if _gist(each) not in self._by_route[route]
        ]

    def _gists(self) -> set[str]:
        connection, found = self._subject.connection, set[str]()
        used, connection.used = connection.used, set()
        mains = (find_tests(clause_id)[0] for clause_id in spec.suite_clauses())
        for test in (each for each in mains if each.tags.ordinary_use):
            connection.trace = Trace()
            with suppress(Violation, Unsupported, SetAside):
                test.run(self._subject, next(test.pinned()))
                found.update(map(_gist, connection.trace.warnings))
        connection.used = used
        return found


def _gist(text: str) -> str:
    """Without its numbers and paths."""
    return _VARYING.sub("", text)
