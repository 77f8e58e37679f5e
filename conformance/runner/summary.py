"""Gathers a run's verdicts in one process, and ends the run: files, summary and exit status."""

import shlex
import textwrap
from collections.abc import Generator
from typing import Any

import hypothesis
import msgspec
import pytest

from conformance import __version__, spec
from conformance.client.connection import Connection
from conformance.files import UserFileError
from conformance.reporting.causes import cause_of_each, causes
from conformance.reporting.findings import Detail, explain_way, findings
from conformance.reporting.report import FORMAT, Implementation, Report, Verdict, write_report
from conformance.reporting.scoreboard import borrowed
from conformance.reporting.wording import (
    STANDINGS,
    count_standings,
    counted,
    is_partial_pass,
    one_line,
    table_by_area,
)
from conformance.runner.known_failures import KnownFailures, departure, unlisted_ways
from conformance.runner.options import Files
from conformance.runner.settings import Settings

_WAYS_SHOWN = 3


class Summary:
    def __init__(
        self, config: pytest.Config, settings: Settings, files: Files, connection: Connection
    ) -> None:
        self._option = config.option
        self._settings = settings
        self._files = files
        self._connection = connection
        self._found: dict[str, Verdict] = {}
        self._clause_of: dict[str, str] = {}
        self._closing_lines: list[str] = []

    @property
    def _verdicts(self) -> dict[str, Verdict]:
        return {id: self._found[id] for id in spec.clauses() if id in self._found}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["conformance"] = msgspec.json.encode(self._settings)
        self._connection.close()  # Each of xdist's workers starts a subject of its own.

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Name a test's file from the package, and not by the way there from the user's folder."""
        config: Any = session.config
        config.cwd_relative_nodeid = lambda nodeid: nodeid
        if reporter := config.pluginmanager.get_plugin("terminalreporter"):
            reporter.startpath = config.rootpath

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties: dict[str, Any] = dict(report.user_properties)
        # The report of an xdist worker's death has no properties, but that of the setup had.
        test = report.nodeid.partition("@")[0]  # Only some reports have xdist's group after it.
        clause_id = self._clause_of.setdefault(test, properties.get("clause", test))
        if "verdict" in properties:
            self._found[clause_id] = msgspec.json.decode(properties["verdict"], type=Verdict)
        elif report.failed:
            last_lines = "\n".join(report.longreprtext.strip().splitlines()[-4:])
            self._found[clause_id] = Verdict("error", f"the test itself failed: {last_lines}")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        status = pytest.ExitCode
        if session.exitstatus == status.INTERRUPTED and session.shouldfail:
            session.exitstatus = status.TESTS_FAILED  # xdist obeys -x by interrupting the run.
        finished = (status.OK, status.TESTS_FAILED, status.NO_TESTS_COLLECTED)
        if session.exitstatus not in finished or self._option.collectonly:
            return  # An interrupted run leaves the files of the last whole one.
        found = self._found
        if any(verdict.verdict == "error" for verdict in found.values()):
            session.exitstatus = status.INTERNAL_ERROR
        elif not any(verdict.verdict in ("pass", "fail") for verdict in found.values()):
            session.exitstatus = status.NO_TESTS_COLLECTED
            self._closing_lines.append("Nothing was judged: no clause was chosen and supported.")
        report = self._report()
        cause_of = cause_of_each(report)
        for clause_id, verdict in report.clauses.items():
            verdict.follows_from = cause_of.get(clause_id, "")
        try:
            if self._files.report:
                write_report(self._files.report, report)
            if path := self._files.write_known_failures:
                known = KnownFailures.read_for_update(path)
                known.write(path, self._verdicts)
        except UserFileError as error:
            session.exitstatus = status.USAGE_ERROR
            self._closing_lines.append(f"ERROR: {error}")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        if self._option.reportchars == "fE":  # pytest's own list would repeat the one below
            terminalreporter.reportchars = ""
        failed = terminalreporter.getreports("failed")
        if all("verdict" in dict(each.user_properties) for each in failed):
            terminalreporter.summary_failures = lambda: None  # They follow, the worst first.
        yield
        handshake, width = self._connection.handshake, terminalreporter._screen_width
        lines = []
        if self._verdicts:
            title = f"{handshake.name} {handshake.version} against SPEC.md {spec.version()}"
            terminalreporter.section(one_line(title, 100))
            lines = self._summary(width)
        lines += [one_line(handshake.caution, 200)] * bool(handshake.caution)
        lines += self._departures(width) + self._replay_hint()
        for line in lines + self._closing_lines:
            terminalreporter.write_line(line)

    def _summary(self, width: int) -> list[str]:
        report = msgspec.structs.replace(self._report(), clauses=self._verdicts)
        if self._option.verbose > 0:
            lines = findings(report, width, Detail.ALL) + self._unjudged(width)
            lines += ["", *table_by_area(report.clauses)]
        else:
            lines = findings(report, width, Detail.SILENT)
        lines += ["", *textwrap.wrap(" ".join([_headline(report), *borrowed(report)]), width)]
        verdicts = report.clauses.values()
        if self._option.verbose <= 0 and any(
            v.verdict != "pass" or v.cases_unjudged for v in verdicts
        ):
            lines.append("-v shows each failure in full, and what could not be judged.")
        return lines

    def _unjudged(self, width: int) -> list[str]:
        verdicts = self._verdicts.items()
        groups = {
            "Unsupported, so not judged (-rs says why)": [
                id for id, verdict in verdicts if verdict.verdict == "unsupported"
            ],
            "Passed in part, with cases not judged (--report says why)": [
                id for id, verdict in verdicts if is_partial_pass(verdict)
            ],
        }
        lines = []
        for heading, ids in groups.items():
            text = f"{heading}: {', '.join(ids)}"
            lines += ["", *textwrap.wrap(text, width, break_on_hyphens=False)] if ids else []
        return lines

    def _departures(self, width: int) -> list[str]:
        if (known := self._settings.known) is None:
            return []
        path, lines = self._files.known_failures, []
        for clause_id, verdict in self._verdicts.items():
            if text := departure(verdict, listed := known.get(clause_id)):
                lines.append(f"  {clause_id} {text}")
                for way in unlisted_ways(verdict, listed)[:_WAYS_SHOWN]:
                    lines += [f"  {line}" for line in explain_way(way)]
        option = shlex.quote(f"--write-known-failures={path}")
        if lines:
            advice = f"To accept this, or to adopt an upgrade's new clauses, run with {option}"
            return ["", f"Unlike {path}", *lines, advice]
        loose = [
            id for id, v in self._verdicts.items() if v.known and v.ways and not known[id].marks
        ]
        text = f"Listed with no marks, so a second fault there goes unseen: {', '.join(loose)}"
        advice = f"To add the marks, run with {option}"
        return ["", *textwrap.wrap(text, width, break_on_hyphens=False), advice] if loose else []

    def _replay_hint(self) -> list[str]:
        failed = [id for id, v in self._verdicts.items() if v.verdict == "fail" and not v.known]
        if not failed or not self._files.report or self._files.replay:
            return []
        replay = shlex.quote(f"--replay={self._files.report}")
        return ["", f"To run one failing case alone: {self._settings.command(failed[0])} {replay}"]

    def _report(self) -> Report:
        handshake, settings = self._connection.handshake, self._settings
        run = {
            "suite_version": __version__,
            "hypothesis_version": hypothesis.__version__,
            "seed": settings.seed,
            "examples": 0 if settings.replay_file else settings.examples,
            "rtol": settings.tolerance.relative,
            "atol": settings.tolerance.absolute,
        }
        run |= {"caution": handshake.caution} if handshake.caution else {}
        implementation = Implementation(handshake.name, handshake.version)
        verdicts, replay = self._verdicts, self._files.replay
        if replay and self._files.updates_replayed_report:
            verdicts = replay.report.clauses | verdicts
        return Report(FORMAT, spec.version(), implementation, verdicts, run)


def _headline(report: Report) -> str:
    counts = count_standings(report.clauses.values())
    in_part = sum(map(is_partial_pass, report.clauses.values()))
    parts = [f"{number} {name}" for name in STANDINGS if (number := counts[name])]
    if in_part:
        parts[0] += f" ({in_part} in part)"
    silent = counted(len(causes(report, "silent")), "silent cause")
    return f"{silent}. Of {counted(len(report.clauses), 'clause')}: {', '.join(parts)}."
