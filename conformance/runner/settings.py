"""The options of a run, and the settings that they come to."""

import math
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hypothesis
import msgspec
import pytest

from conformance import spec
from conformance.files import UserFileError, check_writable
from conformance.reporting.report import read_report
from conformance.runner.known_failures import KnownFailures
from conformance.subject.connection import Connection
from conformance.subject.subject import Subject, Tolerance
from conformance.subject.transport import Limits, LocalTransport, ProcessTransport, command_for

_EXAMPLES = 30


class Settings(msgspec.Struct, frozen=True):
    """All that a verdict depends on. xdist's workers get it whole, so they read no file."""

    impl: str = "reference"
    in_process: bool = False
    seed: int = 0
    profile: str | None = None
    examples: int = _EXAMPLES
    shrink: bool = True
    limits: Limits = Limits()
    tolerance: Tolerance = Tolerance()
    selected: tuple[str, ...] = ()
    replay: dict[str, dict[str, Any]] = {}
    replay_file: str | None = None
    known: dict[str, str] = {}
    """The verdict that the known-failures file gives each clause that it lists."""

    def open_subject(self) -> Subject:
        if self.in_process:
            connection = Connection(lambda: LocalTransport(self.impl))
        else:
            connection = Connection(lambda: ProcessTransport(command_for(self.impl), self.limits))
        return Subject(connection, self.tolerance)

    def command(self, clause_id: str) -> str:
        """The command that judges one clause again, as this run does."""
        default = Settings()
        options = {
            "--seed": (self.seed, default.seed),
            "--hypothesis-profile": (self.profile, default.profile),
            "--replay": (self.replay_file, default.replay_file),
            "--rtol": (self.tolerance.relative, default.tolerance.relative),
            "--atol": (self.tolerance.absolute, default.tolerance.absolute),
            "--call-timeout": (self.limits.call_seconds, default.limits.call_seconds),
            "--start-timeout": (self.limits.start_seconds, default.limits.start_seconds),
            "--max-memory": (self.limits.memory_mib, default.limits.memory_mib),
        }
        words = ["python", "-m", "conformance", "run", "--impl", self.impl, "--clause", clause_id]
        changed = [f"{name}={value}" for name, (value, usual) in options.items() if value != usual]
        return shlex.join(words + changed)


def register_profiles() -> None:
    register, phase = hypothesis.settings.register_profile, hypothesis.Phase
    register("deep", max_examples=500)
    register("unshrunk", max_examples=_EXAMPLES, phases=[phase.generate])


def add_options(add_option: Callable[..., object]) -> None:
    default = Settings()

    def add(name: str, metavar: str, help: str, default: object = None, **more: Any) -> None:
        shown = "" if default is None else f" (default: {default})"
        add_option(name, metavar=metavar, help=help + shown, default=default, **more)

    add("--impl", "NAME", "a package, an adapter, FILE.py:CLASS or exec:COMMAND", default.impl)
    add("--clause", "ID", "only this clause or area; may be repeated", action="append")
    add("--level", "LEVEL", "only the clauses of this level: must or should")
    add("--report", "FILE", "write the verdicts as JSON")
    add("--replay", "FILE", "run only the failing cases that this report holds")
    add("--known-failures", "FILE", "hold the run to this file's failures, no more and no fewer")
    add("--write-known-failures", "FILE", "write this run's failures, keeping the file's comments")
    add("--seed", "N", "draw other cases", default.seed, type=int)
    add("--rtol", "X", "relative tolerance", default.tolerance.relative, type=float)
    add("--atol", "X", "absolute tolerance", default.tolerance.absolute, type=float)
    add("--call-timeout", "SECONDS", "for one call", default.limits.call_seconds, type=float)
    add("--start-timeout", "SECONDS", "for starting", default.limits.start_seconds, type=float)
    add("--max-memory", "MIB", "resident, for the subject", default.limits.memory_mib, type=int)
    add_option("--in-process", action="store_true", help="no worker and no limits, for debuggers")


def settings_from(config: pytest.Config) -> Settings:
    """Raises UsageError, in one line, for any option or file that would spoil the run."""
    option = config.option
    for name in ("rtol", "atol", "call_timeout", "start_timeout", "max_memory"):
        value, is_tolerance = getattr(option, name), name.endswith("tol")
        if not math.isfinite(value) or value < 0 or (value == 0 and not is_tolerance):
            least = "0 or more" if is_tolerance else "above 0"
            raise pytest.UsageError(f"--{name.replace('_', '-')} must be {least}, not {value}")
    if option.in_process and option.impl.startswith("exec:"):
        raise pytest.UsageError("--in-process cannot run an exec: command. Leave it out")
    selected = _select(option.clause or [], option.level)
    for path in filter(None, (option.known_failures, option.write_known_failures)):
        if option.report and Path(option.report).resolve() == Path(path).resolve():
            raise pytest.UsageError(f"--report would replace {path}. Name another file")
    try:
        for path in filter(None, (option.report, option.write_known_failures)):
            check_writable(Path(path))
        if option.write_known_failures:
            KnownFailures.read_for_update(Path(option.write_known_failures))
        known = KnownFailures.read(Path(option.known_failures)) if option.known_failures else None
        replay = _failing_cases(Path(option.replay), selected) if option.replay else {}
    except UserFileError as error:
        raise pytest.UsageError(str(error)) from None
    profile = getattr(option, "hypothesis_profile", None)
    examples, shrink = _effort(profile)
    return Settings(
        impl=option.impl,
        in_process=option.in_process,
        seed=option.seed or _hypothesis_seed(option),
        profile=profile,
        examples=examples,
        shrink=shrink,
        limits=Limits(option.call_timeout, option.start_timeout, option.max_memory),
        tolerance=Tolerance(option.rtol, option.atol),
        selected=tuple(replay or selected),
        replay=replay,
        replay_file=option.replay,
        known=known.verdicts() if known else {},
    )


def _hypothesis_seed(option: Any) -> int:
    text = getattr(option, "hypothesis_seed", None) or "0"
    try:
        return int(text)
    except ValueError:
        raise pytest.UsageError(f"the seed must be an integer, not {text!r}") from None


def _effort(profile: str | None) -> tuple[int, bool]:
    if profile in (None, "default"):
        return _EXAMPLES, True
    try:
        chosen = hypothesis.settings.get_profile(str(profile))
    except hypothesis.errors.InvalidArgument:
        raise pytest.UsageError(f"no profile {profile!r}. Choose from: deep, unshrunk") from None
    return chosen.max_examples, hypothesis.Phase.shrink in chosen.phases


def _select(wanted: list[str], level: str | None) -> list[str]:
    clauses = spec.suite_clauses().values()
    if level is not None and level.upper() not in ("MUST", "SHOULD"):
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
        and (level is None or clause.level == level.upper())
    ]


def _failing_cases(path: Path, selected: list[str]) -> dict[str, dict[str, Any]]:
    verdicts = read_report(path).clauses
    cases = {id: verdict.case for id, verdict in verdicts.items() if verdict.case is not None}
    chosen = {id: case for id, case in cases.items() if id in selected}
    if not chosen:
        choices = f"Choose from: {', '.join(cases)}" if cases else "It has no failure at all"
        raise UserFileError(f"{path} has no failing case for the clauses chosen. {choices}")
    return chosen
