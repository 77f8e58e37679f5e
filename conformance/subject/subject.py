"""The implementation under test, as a contract test sees it."""

from collections.abc import Sequence

import msgspec

from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint
from conformance.protocol.messages import SAFETENSORS
from conformance.subject.connection import Connection
from conformance.subject.endings import AdapterError, Refused, Unjudged
from conformance.subject.model import Model
from conformance.subject.program import Program, Results


class Tolerance(msgspec.Struct, frozen=True):
    """For computed values. Copied values are always compared bit for bit."""

    relative: float = 1e-5
    absolute: float = 1e-6


class Subject:
    def __init__(self, connection: Connection, tolerance: Tolerance) -> None:
        self.connection = connection
        self.tolerance = tolerance
        self.ask = connection.ask

    @property
    def has_own_format(self) -> bool:
        """Whether its files are ones that the suite can neither read nor write."""
        return self.connection.greeting.file_suffix != SAFETENSORS

    def supports(self, operation: str) -> bool:
        return operation in self.connection.greeting.operations

    def build(self, blueprint: Blueprint) -> Model:
        connection = self.connection
        for node in blueprint.nodes:
            if node.trait == "relaying":
                connection.require_feature("relaying")
            if any(each.value.dtype != "float32" for each in node.parameters):
                connection.require_feature("dtypes")
        try:
            connection.ask(ops.Build(blueprint))
        except Refused as refusal:
            # SPEC.md asks for sharing, and lets a cycle be refused.
            is_due = blueprint.is_tree() or connection.has("claims_interface")
            if is_due and not blueprint.has_cycle():
                raise
            raise Unjudged(f"a shared child or a cycle is refused: {refusal.message}") from None
        return Model(connection, blueprint)

    def run(self, program: Program) -> Results:
        return self.run_together([program])[0]

    def run_together(self, programs: Sequence[Program]) -> list[Results]:
        """Run programs of equal length on a thread each, sharing the first one's functions."""
        for op in dict.fromkeys(step.op for step in programs[0].steps):
            self.connection.require(op)
        if any(function.echoes for function in programs[0].functions):
            self.connection.require_feature("echoing")
        steps = [program.steps for program in programs]
        run = self.ask(ops.Run(programs[0].functions, steps))
        if list(map(len, run.outcomes)) != list(map(len, steps)):
            raise AdapterError("run must give one outcome for each step of each program")
        for outcomes in run.outcomes:
            self.connection.trace.warnings += (text for each in outcomes for text in each.warnings)
        return [Results(*each, run.log) for each in zip(steps, run.outcomes, strict=True)]
