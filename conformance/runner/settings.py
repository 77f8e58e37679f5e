"""What the options of a run come to."""

import shlex
from typing import Any

import msgspec

from conformance.client.connection import Connection
from conformance.client.subject import Subject, Tolerance
from conformance.client.transport import Limits, LocalTransport, ProcessTransport, command_for
from conformance.runner.known_failures import Listed


class StoredCase(msgspec.Struct, frozen=True):
    case: dict[str, Any]
    test: str
    """Empty for the clause's main test."""
    route: str = ""


class Settings(msgspec.Struct, frozen=True):
    """All that a verdict depends on. xdist's workers get it whole, so they read no file."""

    impl: str = "reference"
    in_process: bool = False
    seed: int = 0
    profile: str | None = None
    examples: int = 12
    shrink: bool = True
    stops_early: bool = False
    """At the first failure that settles a verdict. Its marks are then of no use."""
    limits: Limits = Limits()
    tolerance: Tolerance = Tolerance()
    selected: tuple[str, ...] = ()
    replay: dict[str, StoredCase] = {}
    replay_file: str | None = None
    known: dict[str, Listed] | None = None
    """The lines of the known-failures file, if there is one."""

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
