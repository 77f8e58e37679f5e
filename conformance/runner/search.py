"""Tries one clause's cases, and keeps the worst failure."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.errors import Unsatisfiable
from hypothesis.internal.conjecture import providers

from conformance.protocol import codec
from conformance.runner.checks import Case, Check
from conformance.runner.routine import Routine
from conformance.runner.settings import Settings
from conformance.subject.endings import (
    AdapterError,
    Crash,
    Fatal,
    Moot,
    SetAside,
    Unfit,
    Unjudged,
    Violation,
)
from conformance.subject.subject import Subject
from conformance.subject.trace import Trace

# Counts, not times, so that verdicts repeat.
_SHRINK_TRIES = 150
_FATAL_TRIES = 2
_REDRAWS = 3  # for each example


class _Enough(BaseException):
    """Ends Hypothesis's search, which catches every Exception."""


class _Found(Exception):
    """Tells Hypothesis that a case fails. One type from one line, so that it sees one bug."""


@dataclass(frozen=True)
class Failure:
    check: Check
    case: Case
    size: int
    violation: Violation
    trace: Trace = field(default_factory=Trace)

    @property
    def is_silent(self) -> bool:
        return self.violation.silent and not self.trace.warnings

    @property
    def is_crash(self) -> bool:
        return isinstance(self.violation, Crash)


class Search:
    """The worst failure is a silent one, then a crash, then any other, and the smallest such."""

    def __init__(self, subject: Subject, settings: Settings, harm_matters: bool) -> None:
        self._subject = subject
        self._settings = settings
        self._harm_matters = harm_matters
        self._routine = Routine(subject)
        self._seen: dict[tuple[str, bytes], Failure | None] = {}
        self._fatal = 0
        self._unfit: set[tuple[str, bytes]] = set()
        self._was_unfit = False
        self._tries_left = _SHRINK_TRIES
        self.current: Case = {}
        self.judged: Counter[str] = Counter()
        """By the test's name."""
        self.unjudged: Counter[str] = Counter()
        """By the reason."""
        self.moot: Counter[str] = Counter()
        self.set_aside: dict[tuple[str, ...], Failure] = {}
        """By the clauses that should report it, the first case that met a departure."""
        self.worst: Failure | None = None
        self.crashed = False

    def run(self, checks: list[Check]) -> None:
        with suppress(_Enough):
            for check in checks:
                for case in check.pinned():
                    failure = self.attempt(check, case)
                    # A later case may show the same with no injected fault.
                    if failure and self._is_decisive(failure) and not failure.trace.injected:
                        break
                self._generate(check, is_main=check is checks[0], harmless_counts=False)
                if self._is_decided():
                    return
            # Harm was looked for first. If there is none, shrink the difference that was found.
            if self.worst is not None and self._settings.shrink:
                check = self.worst.check
                self._generate(check, is_main=check is checks[0], harmless_counts=True)

    def attempt(self, check: Check, case: Case) -> Failure | None:
        key = check.name, codec.encode(case, 0)
        self._was_unfit = key in self._unfit
        if key in self._seen:
            return self._seen[key]
        if (self._is_decided() and not self._settings.shrink) or self._fatal > _FATAL_TRIES:
            raise _Enough
        self.current = case
        failure = None
        trace = self._subject.connection.trace = Trace()
        try:
            check.run(self._subject, case)
            self.judged[check.name] += 1
        except Moot as reason:
            self.moot[str(reason)] += 1
            if isinstance(reason, Unfit):
                self._was_unfit = True
                self._unfit.add(key)
        except Unjudged as reason:
            self.unjudged[str(reason)] += 1
        except SetAside as reason:
            self.unjudged[str(reason)] += 1
            expected = f"what {' and '.join(reason.clause_ids)} asks, which this case relies on"
            unmet = Violation(expected, reason.observed, silent=False)
            self.set_aside.setdefault(reason.clause_ids, Failure(check, case, len(key[1]), unmet))
        except Violation as found:
            self.judged[check.name] += 1
            self._fatal += isinstance(found, Fatal)
            self.crashed |= isinstance(found, Crash)
            trace.warnings = self._routine.others(trace.warnings)
            failure = Failure(check, case, len(key[1]), found.with_traceback(None), trace)
            self.worst = min(self.worst or failure, failure, key=self._rank)
        self._seen[key] = failure
        return failure

    def _is_decisive(self, failure: Failure | None) -> bool:
        return failure is not None and (failure.is_silent or not self._harm_matters)

    def _is_decided(self) -> bool:
        return self._is_decisive(self.worst)

    def _rank(self, failure: Failure) -> tuple[int, ...]:
        # Where a convention is plainly not kept, a crash on an odd case is for another clause.
        harms = (failure.is_silent, failure.is_crash, failure.violation.silent)
        merits = harms if self._harm_matters else (not failure.is_crash,)
        return *(not merit for merit in merits), failure.trace.injected, failure.size

    def _generate(self, check: Check, is_main: bool, harmless_counts: bool) -> None:
        strategy = check.strategy()
        examples = self._settings.examples // (1 if is_main else 2)
        if strategy is None or not examples:
            return
        # Only where some case fits: for the others, redrawing would only take time.
        shrinking, redraws = False, _REDRAWS * examples * bool(self.judged[check.name])

        @hypothesis.seed(f"{self._settings.seed} {check.clause_id} {check.name}")
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=examples,
            phases=[Phase.generate, Phase.shrink],
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @hypothesis.given(strategy)
        def explore(case: Case) -> None:
            nonlocal shrinking, redraws
            self._tries_left -= shrinking
            if self._tries_left < 0:
                raise _Enough
            try:
                failure = self.attempt(check, case)
            except AdapterError as error:
                raise _Enough from error
            if self._is_decisive(failure) or (failure is not None and harmless_counts):
                shrinking = True
                raise _Found
            if self._was_unfit and (redraws := redraws - 1) >= 0:
                hypothesis.reject()

        try:
            with _without_local_constants(), suppress(_Found, Unsatisfiable):
                explore()
        except _Enough as ending:
            raise ending.__cause__ or ending from None


@contextmanager
def _without_local_constants() -> Iterator[None]:
    """Hypothesis mixes in constants from any module that is imported, with no switch for it.

    These names are private, which is why pyproject.toml caps its version at the one that CI runs.
    """
    original = providers._get_local_constants
    none = providers.Constants()  # type: ignore[attr-defined]
    providers._get_local_constants = lambda: none
    providers.CONSTANTS_CACHE.cache.clear()
    try:
        yield
    finally:
        providers._get_local_constants = original
        providers.CONSTANTS_CACHE.cache.clear()
