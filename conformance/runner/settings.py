"""What the options of a run come to."""

import shlex
from typing import Any

import msgspec

from conformance import spec
from conformance.subject.connection import Connection
from conformance.subject.subject import Subject, Tolerance
from conformance.subject.transport import Limits, LocalTransport, ProcessTransport, command_for


class StoredCase(msgspec.Struct, frozen=True):
    case: dict[str, Any]
    test: str
    """Empty for the clause's main test."""


class Settings(msgspec.Struct, frozen=True):
    """All that a verdict depends on. xdist's workers get it whole, so they read no file."""

    impl: str = "reference"
    in_process: bool = False
    seed: int = 0
    profile: str | None = None
    examples: int = 12
    shrink: bool = True
    limits: Limits = Limits()
    tolerance: Tolerance = Tolerance()
    spec_version: str = msgspec.field(default_factory=spec.version)
    selected: tuple[str, ...] = ()
    replay: dict[str, StoredCase] = {}
    replay_file: str | None = None
    known: dict[str, str] | None = None
    """The verdict that the known-failures file gives each clause that it lists, if there is one."""
    ungated: tuple[str, ...] = ()
    """The clauses that are newer than that file, whose verdicts don't decide the exit status."""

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
