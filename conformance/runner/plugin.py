"""The pytest side of judging: which tests run, and what outcome each verdict gets."""

import msgspec
import pytest

from conformance import spec
from conformance.reporting.report import Verdict
from conformance.reporting.wording import explain, one_line
from conformance.runner.checks import JUDGING, Check, check_of
from conformance.runner.judging import judge
from conformance.runner.known_failures import surprise
from conformance.runner.settings import Settings, settings_from
from conformance.runner.tally import Tally
from conformance.subject.endings import CannotStart
from conformance.subject.subject import Subject


def configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        settings = msgspec.json.decode(config.workerinput["conformance"], type=Settings)
        config.pluginmanager.register(Judging(settings, None), JUDGING)
        return
    if config.option.help:
        return
    settings = settings_from(config)
    try:
        subject = settings.open_subject()
    except CannotStart as error:
        first, *rest = str(error).splitlines()
        lines = [f"--impl: {first}", *rest]
        raise pytest.UsageError("\n".join(one_line(line, 1000) for line in lines)) from None
    config.add_cleanup(subject.connection.close)
    config.pluginmanager.register(Judging(settings, subject), JUDGING)
    config.pluginmanager.register(Tally(config, settings, subject.connection))


class Judging:
    def __init__(self, settings: Settings, subject: Subject | None) -> None:
        self._settings = settings
        self._subject = subject

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        order = {clause_id: place for place, clause_id in enumerate(self._settings.selected)}
        places = {item: order.get(check.clause_id) for item in items if (check := check_of(item))}
        config.hook.pytest_deselected(items=[item for item in places if places[item] is None])
        items[:] = [item for item in items if places.get(item, -1) is not None]
        items.sort(key=lambda item: places.get(item) or 0)
        for item in items:
            if check := check_of(item):
                item.user_properties.append(("clause", check.clause_id))
                self._refuse_stale_case(check)

    def _refuse_stale_case(self, check: Check) -> None:
        if (stored := self._settings.replay.get(check.clause_id)) is None:
            return
        try:
            check.decode(stored)
        except ValueError as error:
            raise pytest.UsageError(
                f"the case of {check.clause_id} in {self._settings.replay_file} doesn't fit its "
                f"test: {one_line(str(error), 200)}. Make the report again with --report"
            ) from None

    def pytest_sessionfinish(self) -> None:
        if self._subject is not None:
            self._subject.connection.close()

    def judge(self, item: pytest.Item, check: Check) -> None:
        self._subject = self._subject or self._settings.open_subject()
        verdict = judge(check, self._subject, self._settings)
        listed = self._settings.known.get(check.clause_id)
        verdict.known = verdict.verdict == listed
        item.user_properties.append(("verdict", msgspec.json.encode(verdict).decode()))
        holds_to_a_file = item.config.option.known_failures is not None
        _conclude(check.clause_id, verdict, surprise(verdict, listed) if holds_to_a_file else None)


def _conclude(clause_id: str, verdict: Verdict, departure: str | None) -> None:
    lines = []
    if departure:
        lines.append(f"{clause_id} {departure}. Update the file with --write-known-failures")
    if verdict.verdict in ("fail", "error") and not verdict.known:
        lines.append(explain(spec.clauses()[clause_id], verdict))
    if lines:
        pytest.fail("\n".join(lines), pytrace=False)
    if verdict.verdict == "fail":
        pytest.xfail("a known failure")
    if verdict.verdict == "unsupported":
        pytest.skip(f"{clause_id}: {one_line(verdict.detail, 200)}")
