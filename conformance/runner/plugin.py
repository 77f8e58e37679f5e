"""The pytest side of judging: which tests run, and what outcome each verdict gets."""

import msgspec
import pytest

from conformance.adapters.errors import AdapterError
from conformance.client.subject import Subject
from conformance.reporting.findings import explain
from conformance.reporting.wording import one_line
from conformance.runner.clause_tests import JUDGING, clause_of
from conformance.runner.judging import Judge, stored_test
from conformance.runner.known_failures import departure
from conformance.runner.options import Files, read_options
from conformance.runner.remote import RemoteWorkers
from conformance.runner.settings import Settings
from conformance.runner.summary import Summary


def configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        settings = msgspec.json.decode(config.workerinput["conformance"], type=Settings)
        config.pluginmanager.register(Judging(settings, None), JUDGING)
        config.option.loadgroup = True
        return
    if config.option.help:
        return
    settings, files = read_options(config)
    if config.getoption("dist", "no") == "load":
        config.option.dist = "loadgroup"
    _refuse_stale_cases(settings)
    try:
        subject = settings.open_subject()
    except AdapterError as error:
        first, *rest = str(error).splitlines()
        lines = [f"--impl: {first}", *rest]
        raise pytest.UsageError("\n".join(one_line(line, 1000) for line in lines)) from None
    config.add_cleanup(subject.connection.close)
    if settings.profile is None and subject.supports("slow"):
        settings = msgspec.structs.replace(settings, examples=settings.examples // 4, shrink=False)
    _refuse_mixed_report(files, subject.connection.handshake.name)
    config.pluginmanager.register(Judging(settings, subject), JUDGING)
    config.pluginmanager.register(RemoteWorkers())
    config.pluginmanager.register(Summary(config, settings, files, subject.connection))


def _refuse_stale_cases(settings: Settings) -> None:
    for clause_id in filter(settings.replay.__contains__, settings.selected):
        stored = settings.replay[clause_id]
        try:
            stored_test(clause_id, stored).decode(stored.case)
        except ValueError as error:
            raise pytest.UsageError(
                f"the case of {clause_id} in {settings.replay_file} doesn't fit its "
                f"test: {one_line(str(error), 200)}. Make the report again with --report"
            ) from None


def _refuse_mixed_report(files: Files, name: str) -> None:
    if files.updates_replayed_report:
        assert files.replay is not None
        if (other := files.replay.report.implementation.name) != name:
            raise pytest.UsageError(
                f"--report would mix these verdicts with those on {one_line(other, 100)} in "
                f"{files.report}. Name another file"
            )


class Judging:
    def __init__(self, settings: Settings, subject: Subject | None) -> None:
        self._settings = settings
        self._subject = subject
        self._judge: Judge | None = None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        """One item for each clause, which runs all of that clause's tests."""
        by_clause = {clause_of(item): item for item in reversed(items)}
        others = [item for item in items if clause_of(item) is None]
        by_clause.pop(None, None)
        chosen = {id: by_clause.pop(id) for id in self._settings.selected if id in by_clause}
        config.hook.pytest_deselected(items=list(by_clause.values()))
        items[:] = [*others, *chosen.values()]
        for clause_id, item in chosen.items():
            item.user_properties.append(("clause", clause_id))

    def pytest_sessionfinish(self) -> None:
        if self._subject is not None:
            self._subject.connection.close()

    def judge(self, item: pytest.Item, clause_id: str) -> None:
        settings = self._settings
        self._subject = self._subject or settings.open_subject()
        self._judge = self._judge or Judge(self._subject, settings)
        verdict = self._judge.verdict(clause_id)
        listed = (settings.known or {}).get(clause_id)
        unlike = settings.known is not None and departure(verdict, listed)
        verdict.known = listed is not None and verdict.verdict == listed.verdict and not unlike
        item.user_properties.append(("verdict", msgspec.json.encode(verdict).decode()))
        complaints = [f"{clause_id} {unlike}"] if unlike else []
        if settings.replay_file and verdict.verdict == "unsupported" and not verdict.known:
            complaints.append(f"{clause_id} was not judged again: {one_line(verdict.detail, 200)}")
        if verdict.verdict in ("fail", "error") and not verdict.known:
            complaints += explain(clause_id, verdict)
        if complaints:
            pytest.fail("\n".join(complaints), pytrace=False)
        if verdict.verdict == "fail":
            pytest.xfail("a known failure")
        if verdict.verdict == "unsupported":
            pytest.skip(f"{clause_id}: {one_line(verdict.detail, 200)}")
