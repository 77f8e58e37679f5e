"""Tries one clause's cases, and keeps the worst failure."""

import random
import traceback
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from conformance.adapters.errors import AdapterError, Unsupported
from conformance.client.capabilities import Capabilities
from conformance.client.errors import Crash, Fatal, SetAside, Violation
from conformance.client.subject import Subject
from conformance.client.trace import Trace
from conformance.protocol import codec
from conformance.runner.clause_tests import Case, ClauseTest
from conformance.runner.drawing import Drawer
from conformance.runner.settings import Settings
from conformance.runner.usual_warnings import UsualWarnings

# Counts, not times, so that verdicts repeat.
_SHRINK_TRIES = 150
_FATAL_TRIES = 2
_DRAWS = 4  # for each example
_ON_A_ROUTE = (3, 1)  # pinned cases of the main test, and of each other one
_TRIES_ON_A_ROUTE = 4  # for each of those
_EXAMPLES_FOR_ONE_MORE = 24
_SMALL_BYTES = 8000


class _Enough(Exception):
    """Ends the search."""


@dataclass(frozen=True)
class Failure:
    test: ClauseTest
    case: Case
    size: int
    violation: Violation
    trace: Trace = field(default_factory=Trace)
    place: tuple[int, ...] = ()
    """The lines from the test to the expectation that wasn't met."""
    is_silent: bool = False
    route: str = ""

    @property
    def is_crash(self) -> bool:
        return isinstance(self.violation, Crash)


Result = Failure | Unsupported | SetAside | None
"""None where the case passed."""


@dataclass(frozen=True)
class _Tried:
    """A case on the default route."""

    case: Case
    encoded: bytes
    asked: set[str]
    result: Result
    position: int | None
    """Among the pinned cases."""


class Search:
    """The worst failure is a silent one, then a crash, then any other, and the smallest such.

    It goes on after a failure, so that one which is known hides no other.
    """

    def __init__(
        self, subject: Subject, settings: Settings, harm_matters: bool, usual: UsualWarnings
    ) -> None:
        self._subject = subject
        self._settings = settings
        self._harm_matters = harm_matters
        self._usual_warnings = usual
        self._seen: dict[tuple[str, bytes, str], Result] = {}
        self._tried: dict[str, list[_Tried]] = {}
        """By the test's name."""
        self._fatal = 0
        self.current: Case = {}
        self.judged: Counter[str] = Counter()
        """By the test's name."""
        self.unjudged: Counter[str] = Counter()
        """By the reason."""
        self.moot: Counter[str] = Counter()
        self.set_aside: dict[tuple[str, ...], Failure] = {}
        """By the clauses that should report it, the first case that met a departure."""
        self.pinned: dict[tuple[int, str], Result] = {}
        """By the case's position and the route."""
        self.drawn: list[tuple[bytes | None, Failure]] = []
        """With the bytes from which it can be shrunk."""
        self.by_route: dict[str, Failure | None] = {}
        """The worst failure of each route on which a case was judged."""
        self.worst: Failure | None = None
        self.crashed = False

    def run(self, tests: list[ClauseTest]) -> None:
        with suppress(_Enough):
            for test in tests:
                for case in test.pinned():
                    position = len(self.pinned)
                    self.pinned[position, ""] = self.attempt(test, case, position=position)
            for test in tests:
                self._draw(test, self._settings.examples // (1 if test is tests[0] else 2))
            for route in self._subject.connection.handshake.routes:
                for test in tests:
                    few = _ON_A_ROUTE[test is not tests[0]]
                    self._follow(route, test, len(self.pinned) if test.on_each_route else few)
            if self._settings.shrink and self.worst:
                self._shrink(self.worst)

    def attempt(
        self, test: ClauseTest, case: Case, route: str = "", position: int | None = None
    ) -> Result:
        """Run a case, unless it has been run, and count it."""
        key = test.name, codec.encode(case, 0), route
        if key in self._seen:
            return self._seen[key]
        if self._settings.stops_early and self.worst and self._is_decisive(self.worst):
            raise _Enough
        result, trace = self._run(test, case, len(key[1]), route)
        self._seen[key] = result
        if not route:
            tried = _Tried(case, key[1], trace.asked, result, position)
            self._tried.setdefault(test.name, []).append(tried)
        if isinstance(result, Unsupported):
            # What another route cannot do leaves no gap: it is no route for this case.
            (self.moot if result.moot or route else self.unjudged)[str(result)] += 1
        elif isinstance(result, SetAside):
            self.unjudged[str(result)] += 1
            expected = f"what {' and '.join(result.clause_ids)} asks, which this case relies on"
            unmet = Violation(expected, result.observed, silent=False)
            failure = Failure(test, case, len(key[1]), unmet, route=route)
            self.set_aside.setdefault(result.clause_ids, failure)
        else:
            self.judged[test.name] += 1
            failures = filter(None, (self.by_route.get(route), result))
            self.by_route[route] = min(failures, key=self.rank, default=None)
            if result:
                self.worst = min(self.worst or result, result, key=self.rank)
        return result

    def rank(self, failure: Failure) -> tuple[int, ...]:
        """The least is the worst. All but the last entry say what kind of failure it is."""
        # Where a convention is plainly not kept, a crash on an odd case is for another clause.
        harms = (failure.is_silent, failure.is_crash, failure.violation.silent)
        merits = harms if self._harm_matters else (not failure.is_crash,)
        side = failure.trace.injected, bool(failure.route)
        return *(not merit for merit in merits), *side, failure.size

    def _is_decisive(self, failure: Failure) -> bool:
        return failure.is_silent or not self._harm_matters

    def _run(self, test: ClauseTest, case: Case, size: int, route: str) -> tuple[Result, Trace]:
        if self._fatal > _FATAL_TRIES:
            raise _Enough
        # Once a clause has hung, to wait as long again would change no verdict.
        self._subject.connection.patience = 0.2 if self._fatal else 1
        self.current = case | ({"on the route": route} if route else {})
        trace = self._subject.connection.trace = Trace()
        with self._subject.connection.taking(route):
            try:
                test.run(self._subject, case)
            except (Unsupported, SetAside) as reason:
                self._note_crash(reason.__cause__)
                return reason.with_traceback(None), trace
            except Violation as found:
                self._note_crash(found)
                trace.warnings = self._usual_warnings.others(trace.warnings)
                place = tuple(line for _, line in traceback.walk_tb(found.__traceback__))
                is_silent = self._harm_matters and found.silent and not trace.warnings
                violation = found.with_traceback(None)
                return Failure(test, case, size, violation, trace, place, is_silent, route), trace
        return None, trace

    def _follow(self, route: str, test: ClauseTest, pinned: int) -> None:
        """Run on a route the cases that only it can judge, and some others that it bears on."""
        connection = self._subject.connection
        gained = Capabilities(connection.handshake.on(route)).names - connection.capabilities.names
        own, others = {*connection.handshake.routes[route].operations}, []
        for each in self._tried.get(test.name, ()):
            if isinstance(each.result, Unsupported) and each.result.need in gained:
                self._repeat(test, each, route, each.position)
            elif own & each.asked and len(each.encoded) < _SMALL_BYTES:
                others.append(each)
        # A case that holds on the default route can show a fault of this one's own.
        others.sort(
            key=lambda x: (x.result is not None, -len(own & x.asked), zlib.crc32(x.encoded))
        )
        fixed = [each for each in others if each.position is not None]
        for each in fixed[: pinned * _TRIES_ON_A_ROUTE]:
            pinned -= not isinstance(self._repeat(test, each, route, each.position), Unsupported)
            if not pinned:
                break
        more = min(len(others), self._settings.examples // _EXAMPLES_FOR_ONE_MORE)
        for each in random.Random(self._settings.seed).sample(others, more):
            self._repeat(test, each, route, None)

    def _repeat(self, test: ClauseTest, tried: _Tried, route: str, position: int | None) -> Result:
        is_new = (test.name, tried.encoded, route) not in self._seen
        result = self.attempt(test, tried.case, route)
        if position is not None:
            self.pinned[position, route] = result
        elif is_new and isinstance(result, Failure):
            self.drawn.append((None, result))
        return result

    def _note_crash(self, ending: BaseException | None) -> None:
        self._fatal += isinstance(ending, Fatal)
        self.crashed |= isinstance(ending, Crash)

    def _draw(self, test: ClauseTest, examples: int) -> None:
        if (strategy := test.strategy()) is None:
            return
        # Only where some case fits is one that doesn't replaced. Elsewhere that only takes time.
        draws = examples * (_DRAWS if self.judged[test.name] else 1)
        seed = f"{self._settings.seed} {test.clause_id} {test.name}"
        for data, case in Drawer(strategy).cases(seed, draws) if draws else ():
            result = self.attempt(test, case)
            if isinstance(result, Failure):
                self.drawn.append((data, result))
            examples -= not (isinstance(result, Unsupported) and result.need and result.moot)
            if not examples:
                return

    def _shrink(self, worst: Failure) -> None:
        """This only finds a smaller case of the same kind, so no verdict depends on it."""
        kind, tries = self.rank(worst)[:-1], iter(range(_SHRINK_TRIES))
        starts = [(d, f) for d, f in self.drawn if d is not None and self.rank(f)[:-1] == kind]
        if not starts:
            return
        data, start = min(starts, key=lambda each: each[1].size)
        test, strategy = start.test, start.test.strategy()

        def fails(case: Case) -> bool:
            if next(tries, None) is None:
                raise _Enough
            key = test.name, codec.encode(case, 0), ""
            try:
                if key not in self._seen:
                    self._seen[key] = self._run(test, case, len(key[1]), "")[0]
            except AdapterError:
                self.crashed = True  # The failure stands, but the process may be in any state.
                raise _Enough from None
            found = self._seen[key]
            if not isinstance(found, Failure) or self.rank(found)[:-1] != kind:
                return False
            self.worst = min(found, self.worst or found, key=self.rank)
            return True

        assert strategy is not None
        Drawer(strategy).shrink(data, fails)
