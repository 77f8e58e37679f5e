"""Runs one clause's cases, and comes to a verdict."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import hypothesis
import msgspec
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.internal.conjecture import providers

from conformance import spec
from conformance.reporting.report import Verdict
from conformance.runner.checks import Case, Check
from conformance.runner.settings import Settings
from conformance.subject.endings import AdapterError, Fatal, Unjudged, Violation
from conformance.subject.subject import Subject

# Counts, not times, so that verdicts repeat.
_SHRINK_TRIES = 150
_FATAL_TRIES = 2
_MAX_TEXT = 2000
_MAX_CASE_LINES = 40
_VARYING = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}|\S*conformance-case-[^/\\\s]+")


class _Enough(BaseException):
    """Ends Hypothesis's search, which catches every Exception."""


class _Found(Exception):
    """Tells Hypothesis that a case fails. One type from one line, so that it sees one bug."""


@dataclass(frozen=True)
class _Failure:
    case: Case
    size: int
    violation: Violation


def judge(check: Check, subject: Subject, settings: Settings) -> Verdict:
    clause = spec.clauses()[check.clause_id]
    subject.connection.used.clear()
    trial = _Trial(check, subject, settings, harm_matters=clause.risk == "silent")
    try:
        if (stored := settings.replay.get(check.clause_id)) is not None:
            trial.attempt(check.decode(stored))
        else:
            trial.search()
        verdict = trial.verdict()
    except AdapterError as error:
        verdict = Verdict("error", _tidy(str(error)), case_text=_describe(trial.current))
    greeting = subject.connection.greeting
    calls = (call for name, call in greeting.operations.items() if name in subject.connection.used)
    verdict.native_calls = sorted(set(calls) - {""})
    if verdict.verdict != "pass":
        verdict.note = greeting.notes.get(check.clause_id, "")
    if verdict.verdict in ("fail", "error"):
        verdict.rerun = settings.command(check.clause_id)
    return verdict


class _Trial:
    """Keeps the worst failure: one that shows harm before one that doesn't, then the smallest."""

    def __init__(
        self, check: Check, subject: Subject, settings: Settings, harm_matters: bool
    ) -> None:
        self._check = check
        self._subject = subject
        self._settings = settings
        self._harm_matters = harm_matters
        self._seen: dict[bytes, Violation | None] = {}
        self._judged = 0
        self._unjudged: Counter[str] = Counter()
        self._fatal = 0
        self._worst: _Failure | None = None
        self._tries_left = _SHRINK_TRIES
        self.current: Case = {}

    def search(self) -> None:
        with suppress(_Enough):
            for case in self._check.pinned():
                if self._is_decisive(self.attempt(case)):
                    break
            self._generate(harmless_counts=False)
            # Harm was looked for first. If there is none, shrink the difference that was found.
            if self._worst is not None and not self._is_decisive(self._worst.violation):
                self._generate(harmless_counts=True)

    def attempt(self, case: Case) -> Violation | None:
        key = msgspec.json.encode(case)
        if key in self._seen:
            return self._seen[key]
        decided = self._worst is not None and self._is_decisive(self._worst.violation)
        if (decided and not self._settings.shrink) or self._fatal > _FATAL_TRIES:
            raise _Enough
        self.current = case
        violation = None
        try:
            self._check.run(self._subject, case)
            self._judged += 1
        except Unjudged as reason:
            self._unjudged[_tidy(str(reason))] += 1
        except Violation as found:
            violation = found.with_traceback(None)
            self._judged += 1
            self._fatal += isinstance(found, Fatal)
            failure = _Failure(case, len(key), violation)
            self._worst = min(self._worst or failure, failure, key=self._rank)
        self._seen[key] = violation
        return violation

    def verdict(self) -> Verdict:
        counts: dict[str, Any] = {
            "cases_judged": self._judged,
            "cases_unjudged": self._unjudged.total(),
        }
        reasons = "; ".join(reason for reason, _ in self._unjudged.most_common(3))
        if self._worst is not None:
            case, violation = self._worst.case, self._worst.violation
            expected, observed = _tidy(violation.expected), _tidy(violation.observed)
            return Verdict(
                "fail",
                f"expected {expected}; observed {observed}",
                silent=self._harm_matters and violation.silent,
                expected=expected,
                observed=observed,
                case=msgspec.json.decode(msgspec.json.encode(case)),
                case_text=_describe(case),
                **counts,
            )
        if not self._judged:
            return Verdict("unsupported", reasons, **counts)
        left_out = f"; {self._unjudged.total()} not judged: {reasons}" if reasons else ""
        return Verdict("pass", f"held on {self._judged} cases{left_out}", **counts)

    def _is_decisive(self, violation: Violation | None) -> bool:
        return violation is not None and (violation.silent or not self._harm_matters)

    def _rank(self, failure: _Failure) -> tuple[bool, int]:
        return not self._is_decisive(failure.violation), failure.size

    def _generate(self, harmless_counts: bool) -> None:
        strategy = self._check.strategy()
        if strategy is None or (harmless_counts and not self._settings.shrink):
            return
        shrinking = False

        @hypothesis.seed(f"{self._settings.seed} {self._check.clause_id}")
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=self._settings.examples,
            phases=[Phase.generate, Phase.shrink],
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @hypothesis.given(strategy)
        def explore(case: Case) -> None:
            nonlocal shrinking
            self._tries_left -= shrinking
            if self._tries_left < 0:
                raise _Enough
            try:
                violation = self.attempt(case)
            except AdapterError as error:
                raise _Enough from error
            if self._is_decisive(violation) or (violation is not None and harmless_counts):
                shrinking = True
                raise _Found

        try:
            with _without_local_constants(), suppress(_Found):
                explore()
        except _Enough as ending:
            raise ending.__cause__ or ending from None


@contextmanager
def _without_local_constants() -> Iterator[None]:
    """Hypothesis mixes in constants from any module that is imported, with no switch for it."""
    original = providers._get_local_constants
    none = providers.Constants()  # type: ignore[attr-defined]
    providers._get_local_constants = lambda: none
    providers.CONSTANTS_CACHE.cache.clear()
    try:
        yield
    finally:
        providers._get_local_constants = original
        providers.CONSTANTS_CACHE.cache.clear()


def _tidy(text: str) -> str:
    """Bounded, and without the addresses and scratch paths that differ from run to run."""
    text = _VARYING.sub("...", text[: _MAX_TEXT * 2])
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "..."


def _describe(case: Case) -> str:
    lines = []
    for name, value in case.items():
        first, *rest = _show(value).splitlines() or [""]
        lines += [f"{name} = {first}", *(" " * (len(name) + 3) + line for line in rest)]
    if len(lines) > _MAX_CASE_LINES:
        lines[_MAX_CASE_LINES:] = [f"and {len(lines) - _MAX_CASE_LINES} more lines"]
    return "\n".join(line[:200] for line in lines)


def _show(value: object) -> str:
    if isinstance(value, list | tuple) and value and isinstance(value[0], msgspec.Struct):
        return "\n".join(map(str, value))
    return repr(value) if isinstance(value, str) else str(value)
