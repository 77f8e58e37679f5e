"""Names each way in which a clause fails, so that a known failure excuses no other."""

import hashlib
import re
from collections import defaultdict

from conformance.runner.search import Failure, Search

# Initial values may be random, and tolerances and machines differ.
_NUMBERS = re.compile(r"[\d.]+e[-+]?\d+|\b(?:nan|inf|0x\w+)\b|, whose element \d+ is|[\W\d]")
_MARK_DIGITS = 5


def failures_by_mark(search: Search, worst: Failure) -> dict[str, tuple[Failure, list[Failure]]]:
    """For each way, its worst failure, and those of the pinned cases.

    A way is one expectation of one test. Its mark is a digest of which pinned cases fail there, how
    far each got, and whether that is silent. Drawn cases vary with the seed, so a test that fails
    on those alone has its name for a mark. A route has a way of its own only where the case doesn't
    fail alike on the default route.
    """
    ways: dict[object, dict[str, Failure]] = defaultdict(dict)
    for (position, route), result in search.pinned.items():
        if isinstance(result, Failure):
            usual = search.pinned[position, ""]
            is_alike = isinstance(usual, Failure) and _gist(usual) == _gist(result)
            way = result.test.name, result.place, result.is_crash, "" if is_alike else route
            ways[way][f"{position}{route}"] = result
    found = {
        _mark(cases): (min(cases.values(), key=search.rank), [*cases.values()])
        for cases in ways.values()
    }
    marked = {failure.test.name for failure, _ in found.values()}
    for failure in sorted([worst, *(each for _, each in search.drawn)], key=search.rank):
        if failure.test.name not in marked:
            found.setdefault(failure.test.name, (failure, []))
    return found


def _gist(failure: Failure) -> tuple[object, ...]:
    return failure.place, failure.is_crash, failure.violation.silent, _words(failure)


def _words(failure: Failure) -> str:
    return _NUMBERS.sub("", f"{failure.violation.expected} {failure.violation.seen}")


def _mark(cases: dict[str, Failure]) -> str:
    # One is enough to be silent, since a library may warn only once in a process.
    facts = [str(any(failure.is_silent for failure in cases.values()))]
    for position, failure in cases.items():
        facts.append(f"{position} {failure.trace.requests} {failure.is_crash} {_words(failure)}")
    return hashlib.sha256("\n".join(facts).encode()).hexdigest()[:_MARK_DIGITS]
