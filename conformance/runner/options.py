"""The options of a run. A slip of the hand is refused, since it could make the run green."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hypothesis
import pytest

from conformance import spec
from conformance.client.subject import Tolerance
from conformance.client.transport import Limits
from conformance.files import (
    UserFileError,
    check_replaceable,
    check_writable,
    is_same_file,
    read_text,
    user_path,
)
from conformance.reporting.report import read_report
from conformance.runner.known_failures import KnownFailures
from conformance.runner.replay import Replay
from conformance.runner.settings import Settings

_PACKAGE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Files:
    """Read and written only where the run was started."""

    report: Path | None
    replay: Replay | None
    known_failures: Path | None
    write_known_failures: Path | None

    @property
    def updates_replayed_report(self) -> bool:
        return bool(self.replay and self.report and is_same_file(self.replay.path, self.report))


def register_profiles() -> None:
    register, phase = hypothesis.settings.register_profile, hypothesis.Phase
    register("deep", max_examples=500)
    register("quick", max_examples=3, phases=[phase.generate])
    register("unshrunk", max_examples=Settings().examples, phases=[phase.generate])


def add_options(add_option: Callable[..., object]) -> None:
    default = Settings()

    def text(name: str, metavar: str, help: str) -> None:
        add_option(name, metavar=metavar, help=help, action="append")

    def number(name: str, metavar: str, help: str, usual: float, kind: type = float) -> None:
        help += f" (default: {usual})"
        add_option(name, metavar=metavar, help=help, default=usual, type=kind)

    text(
        "--impl",
        "NAME",
        "a package, an adapter, FILE.py:CLASS or exec:COMMAND (default: reference)",
    )
    text("--clause", "ID", "only this clause or area; may be repeated")
    text("--level", "LEVEL", "only the clauses of this level: must or should")
    add_option("--portable", action="store_true", help="leave out one library's own design")
    text("--report", "FILE", "write the verdicts as JSON")
    text("--replay", "FILE", "run only the failing cases that this report holds")
    text("--known-failures", "FILE", "hold the run to this file's failures, no more and no fewer")
    text("--write-known-failures", "FILE", "write this run's failures, keeping the file's comments")
    number("--seed", "N", "draw other cases", default.seed, int)
    number("--rtol", "X", "relative tolerance", default.tolerance.relative)
    number("--atol", "X", "absolute tolerance", default.tolerance.absolute)
    number("--call-timeout", "SECONDS", "for one call", default.limits.call_seconds)
    number("--start-timeout", "SECONDS", "for starting", default.limits.start_seconds)
    number("--max-memory", "MIB", "resident, for the subject", default.limits.memory_mib, int)
    add_option("--in-process", action="store_true", help="no worker and no limits, for debuggers")


def read_options(config: pytest.Config) -> tuple[Settings, Files]:
    """Raises UsageError, in one line, for any option or file that would spoil the run."""
    option = config.option
    _refuse_strays(config.args)
    for name in ("rtol", "atol", "call_timeout", "start_timeout", "max_memory"):
        value, is_tolerance = getattr(option, name), name.endswith("tol")
        if not math.isfinite(value) or value < 0 or (value == 0 and not is_tolerance):
            least = "0 or more" if is_tolerance else "above 0"
            raise pytest.UsageError(f"{_flag(name)} must be {least}, not {value}")
    impl = _single(option, "impl")
    if option.in_process and (impl or "").startswith("exec:"):
        raise pytest.UsageError("--in-process cannot run an exec: command. Leave it out")
    selected = _select(option.clause or [], option.level or [], option.portable)
    try:
        files = _files(option)
        known = files.known_failures and KnownFailures.read(files.known_failures)
        if files.replay:
            selected = files.replay.select(selected, impl)
    except UserFileError as error:
        raise pytest.UsageError(str(error)) from None
    profile = getattr(option, "hypothesis_profile", None)
    examples, shrink = _effort(profile)
    settings = Settings(
        impl=impl or Settings().impl,
        in_process=option.in_process,
        seed=option.seed or _hypothesis_seed(option),
        profile=profile,
        examples=examples,
        shrink=shrink,
        limits=Limits(option.call_timeout, option.start_timeout, option.max_memory),
        tolerance=Tolerance(option.rtol, option.atol),
        selected=tuple(selected),
        replay=files.replay.cases() if files.replay else {},
        replay_file=_single(option, "replay"),
        known=known.entries() if known else None,
    )
    return settings, files


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _single(option: Any, name: str) -> str | None:
    given: list[str] = list(dict.fromkeys(getattr(option, name) or ()))
    if "" in given:
        raise pytest.UsageError(f"{_flag(name)} is empty. Give it a value, or leave it out")
    if len(given) > 1:
        raise pytest.UsageError(
            f"{_flag(name)} is given as {given[0]!r} and as {given[1]!r}. A run takes one"
        )
    return given[0] if given else None


def _refuse_strays(arguments: list[str]) -> None:
    """`pytest conformance mypackage` would collect that folder, and judge the reference."""
    for argument in arguments if len(arguments) > 1 else ():
        if not Path(argument.partition("::")[0]).resolve().is_relative_to(_PACKAGE):
            raise pytest.UsageError(
                f"{argument!r} belongs to no option. Name an implementation with --impl"
            )


def _files(option: Any) -> Files:
    report, replay, known, rewritten = (
        user_path(text) if (text := _single(option, name)) else None
        for name in ("report", "replay", "known_failures", "write_known_failures")
    )
    for path in filter(None, (known, rewritten)):
        if report and is_same_file(report, path):
            raise UserFileError(f"--report would replace {path}. Name another file")
    if report:
        check_replaceable(report, "report", read_report)
    if junit := getattr(option, "xmlpath", None):  # pytest's --junitxml
        check_replaceable(
            user_path(junit), "JUnit report", lambda path: "<testsuite" in read_text(path, 2**26)
        )
    if rewritten:
        check_writable(rewritten)
        KnownFailures.read_for_update(rewritten)
    return Files(report, Replay.read(replay) if replay else None, known, rewritten)


def _hypothesis_seed(option: Any) -> int:
    text = getattr(option, "hypothesis_seed", None) or "0"
    try:
        return int(text)
    except ValueError:
        raise pytest.UsageError(f"the seed must be an integer, not {text!r}") from None


def _effort(profile: str | None) -> tuple[int, bool]:
    if profile in (None, "default"):
        return Settings().examples, True
    try:
        chosen = hypothesis.settings.get_profile(str(profile))
    except hypothesis.errors.InvalidArgument:
        raise pytest.UsageError(
            f"no profile {profile!r}. Choose from: deep, quick, unshrunk"
        ) from None
    return chosen.max_examples, hypothesis.Phase.shrink in chosen.phases


def _select(wanted: list[str], levels: list[str], portable: bool) -> list[str]:
    clauses = spec.suite_clauses().values()
    for level in levels:
        if level.upper() not in ("MUST", "SHOULD"):
            raise pytest.UsageError(f"no level {level!r}. Choose from: must, should")
    for name in wanted:
        if not any(name in (clause.id, clause.area) for clause in clauses):
            siblings = [clause.id for clause in clauses if clause.area == spec.area_of(name)]
            choices = siblings or dict.fromkeys(clause.area for clause in clauses)
            raise pytest.UsageError(
                f"no clause or area {name!r}. Choose from: {', '.join(choices)}"
            )
    return [
        clause.id
        for clause in clauses
        if (not wanted or clause.id in wanted or clause.area in wanted)
        and (not levels or clause.level in map(str.upper, levels))
        and not (portable and clause.is_own_design)
    ]
