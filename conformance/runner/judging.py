"""From the search of a clause's cases to its verdict."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from conformance import spec
from conformance.adapters.errors import AdapterError
from conformance.client.subject import Subject
from conformance.protocol import codec
from conformance.reporting.report import DEFAULT_ROUTE, Verdict, Way
from conformance.runner.clause_tests import Case, ClauseTest, Tags, find_tests
from conformance.runner.marks import failures_by_mark
from conformance.runner.search import Failure, Search
from conformance.runner.settings import Settings, StoredCase
from conformance.runner.usual_warnings import UsualWarnings

_MAX_TEXT = 2000
_MAX_CASE_LINES = 40
_MAX_WARNINGS = 5
_PACKED_FROM = 100
_PENDING = Verdict("unsupported", "")
_VARYING = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}|\S*conformance-case-[^/\\\s]+")


class Judge:
    def __init__(
        self,
        subject: Subject,
        settings: Settings,
        tests: Callable[[str], list[ClauseTest]] = find_tests,
    ) -> None:
        self._subject = subject
        self._settings = settings
        self._find_tests = tests
        self._usual_warnings = UsualWarnings(subject)
        self._verdicts: dict[str, Verdict] = {}
        self._safe_by_default: set[str] = set()
        """The clauses that pass on the default route, or warn where they fail."""

    def verdict(self, clause_id: str) -> Verdict:
        """On the clause's stored case if the run replays one, and otherwise on all its cases."""
        if (stored := self._settings.replay.get(clause_id)) is not None:
            return self._judge(clause_id, stored)
        return self._in_full(clause_id)

    def _in_full(self, clause_id: str) -> Verdict:
        if clause_id not in self._verdicts:
            # Until it is known, this clause excuses no other, so that no two excuse each other.
            self._verdicts[clause_id] = _PENDING
            try:
                self._verdicts[clause_id] = self._judge(clause_id, None)
            except BaseException:
                del self._verdicts[clause_id]  # Or it would read as unsupported from now on.
                raise
        return self._verdicts[clause_id]

    def _judge(self, clause_id: str, stored: StoredCase | None) -> Verdict:
        connection, tests = self._subject.connection, self._find_tests(clause_id)
        tags = tests[0].tags
        subject = Subject(connection, self._subject.tolerance, tags.real_containers)
        if moot := why_moot(subject, tags):
            return Verdict("unsupported", moot, note=connection.handshake.notes.get(clause_id, ""))
        if connection.capabilities.ranks is not None:
            tests = [test.reshaped(subject.nearest_shape) for test in tests]
        harm_matters = spec.clauses()[clause_id].risk == "silent"
        search = Search(subject, self._settings, harm_matters, self._usual_warnings)
        used = connection.used = set()
        try:
            if stored is None:
                search.run(tests)
            elif stored.route in ("", *connection.handshake.routes):
                tests = [stored_test(clause_id, stored)]
                search.attempt(tests[0], tests[0].decode(stored.case), stored.route)
            else:
                return Verdict("unsupported", f"it has no route {stored.route!r}")
            if search.crashed:
                connection.close()
            verdict = _verdict(search, search.worst or self._unreported(search), tests)
            if stored is not None:
                verdict.ways = {}  # One case cannot tell in which ways the clause fails.
            usual = search.by_route.get("")
            if verdict.verdict != "unsupported" and (usual is None or usual.trace.warnings):
                self._safe_by_default.add(clause_id)
            if verdict.silent and self._holds_by_file(tags.file_clause):
                verdict.silent = False
                verdict.routes = {
                    r: s.replace("silent", "differs") for r, s in verdict.routes.items()
                }
                verdict.detail += (
                    f". The route that its guide teaches is not silent: see {tags.file_clause}"
                )
        except AdapterError as error:
            connection.close()  # What went wrong there may have left it in any state.
            verdict = Verdict("error", _tidy(str(error)), case_text=_describe(search.current))
        handshake = connection.handshake.on(verdict.route)
        verdict.native_calls = sorted({handshake.operations.get(name, "") for name in used} - {""})
        if verdict.verdict in ("pass", "fail"):
            of_area = handshake.code_of.get(spec.area_of(clause_id), "")
            verdict.code_of = handshake.code_of.get(clause_id, of_area)
        if verdict.verdict != "pass":
            verdict.note = handshake.notes.get(clause_id, "")
        if verdict.verdict in ("fail", "error"):
            verdict.rerun = self._settings.command(clause_id)
        return verdict

    def _holds_by_file(self, file_clause: str) -> bool:
        if not file_clause or not self._subject.has_own_format:
            return False
        self._in_full(file_clause)
        return file_clause in self._safe_by_default

    def _unreported(self, search: Search) -> Failure | None:
        """A case that was set aside for clauses that were all judged, and of which none fails."""
        for owners, failure in search.set_aside.items():
            if not any(self._excuses(owner) for owner in owners):
                for owner in owners:
                    if (verdict := self._in_full(owner)).verdict == "error":
                        raise AdapterError(f"in {owner}, which it relies on: {verdict.detail}")
                return failure
        return None

    def _excuses(self, owner: str) -> bool:
        verdict = self._in_full(owner)
        return verdict is not _PENDING and verdict.verdict in ("fail", "unsupported")


def why_moot(subject: Subject, tags: Tags) -> str:
    """Why no case of a clause can arise, or nothing."""
    if not tags.moot_if_immutable or subject.supports("mutation"):
        return ""
    name = subject.connection.handshake.name
    return f"moot, since the modules of {name} are immutable: {tags.moot_if_immutable}"


def stored_test(clause_id: str, stored: StoredCase) -> ClauseTest:
    """The test that a stored case is of. Raises ValueError if there is none."""
    for test in find_tests(clause_id):
        if stored.test in ("", test.name):
            return test
    raise ValueError(f"there is no {stored.test}")


def _verdict(search: Search, failure: Failure | None, tests: list[ClauseTest]) -> Verdict:
    judged, unjudged = search.judged.total(), search.unjudged.total()
    counts: dict[str, Any] = {"cases_judged": judged, "cases_unjudged": unjudged}
    by_route = search.by_route | ({failure.route: failure} if failure else {})
    if any(by_route):
        counts["routes"] = {name or DEFAULT_ROUTE: _standing(f) for name, f in by_route.items()}
    if failure is not None:
        violation = failure.violation
        expected, observed = _tidy(violation.expected), _tidy(violation.observed)
        return Verdict(
            "fail",
            f"expected {expected}; observed {observed}",
            silent=failure.is_silent,
            crash=failure.is_crash,
            warnings=list(map(_tidy, failure.trace.warnings[:_MAX_WARNINGS])),
            injected=failure.trace.injected,
            suspects=violation.suspects,
            expected=expected,
            observed=observed,
            test=failure.test.name,
            route=failure.route,
            case=msgspec.json.decode(codec.encode(failure.case, _PACKED_FROM)),
            case_text=_describe(failure.case),
            ways={mark: _way(*each) for mark, each in failures_by_mark(search, failure).items()},
            pinned_judged=sum(isinstance(each, Failure | None) for each in search.pinned.values()),
            **counts,
        )
    reasons = _commonest(search.unjudged)
    if not any(search.judged[each.name] for each in tests if each is tests[0] or each.suffices):
        return Verdict("unsupported", reasons or _commonest(search.moot), **counts)
    left_out = f"; {unjudged} not judged: {reasons}" if reasons else ""
    return Verdict("pass", f"passed on {judged} cases{left_out}", **counts)


def _way(failure: Failure, pinned: list[Failure]) -> Way:
    texts = _tidy(failure.violation.expected), _tidy(failure.violation.observed)
    routes = dict.fromkeys(each.route for each in (failure, *pinned))
    named = ", ".join(route or DEFAULT_ROUTE for route in routes) if any(routes) else ""
    return Way(failure.test.name, len(pinned), *texts, _describe(failure.case), named)


def _standing(failure: Failure | None) -> str:
    if failure is None:
        return "pass"
    return "crash" if failure.is_crash else "silent" if failure.is_silent else "differs"


def _commonest(reasons: Counter[str]) -> str:
    return "; ".join(text for text, _ in Counter(map(_tidy, reasons.elements())).most_common(3))


def _tidy(text: str) -> str:
    """Bounded, and without the addresses and scratch paths that differ from run to run."""
    text = _VARYING.sub("...", text[: _MAX_TEXT * 2])
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "..."


def _describe(case: Case) -> str:
    lines = []
    for name, value in case.items():
        first, *rest = _show(value).splitlines() or [""]
        if len(rest) > _MAX_CASE_LINES:
            rest[_MAX_CASE_LINES:] = [f"and {len(rest) - _MAX_CASE_LINES} more lines"]
        lines += [f"{name} = {first}", *(" " * (len(name) + 3) + line for line in rest)]
    return "\n".join(line[:200] for line in lines)


def _show(value: object) -> str:
    if isinstance(value, list | tuple) and value and isinstance(value[0], msgspec.Struct):
        return "\n".join(map(str, value))
    return repr(value) if isinstance(value, str) else str(value)
