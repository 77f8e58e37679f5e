"""The implementation under test, as a contract test sees it."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from conformance.protocol.attributes import Item
from conformance.protocol.blueprint import Blueprint
from conformance.protocol.messages import Interface, Run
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

    def build(self, blueprint: Blueprint) -> Model:
        try:
            self.connection.ask("build", object, blueprint=blueprint)
        except Refused as refusal:
            if blueprint.is_tree():
                raise
            raise Unjudged(f"a shared child or a cycle is refused: {refusal.message}") from None
        return Model(self.connection, blueprint)

    def run(self, program: Program) -> Results:
        return self.run_together([program])[0]

    def run_together(self, programs: Sequence[Program]) -> list[Results]:
        """Run programs of equal length on a thread each, sharing the first one's functions."""
        for op in dict.fromkeys(step.op for step in programs[0].steps):
            self.connection.require(op)
        steps = [program.steps for program in programs]
        run: Run = self.connection.ask("run", Run, functions=programs[0].functions, programs=steps)
        if list(map(len, run.outcomes)) != list(map(len, steps)):
            raise AdapterError("run must give one outcome for each step of each program")
        return [Results(*each, run.log) for each in zip(steps, run.outcomes, strict=True)]

    def interface(self, of: str, required: Sequence[str], provided: Sequence[str]) -> Interface:
        found: Interface = self.connection.ask(
            "interface", Interface, of=of, required=required, provided=provided
        )
        return found

    def is_module(self, name: str) -> bool:
        return bool(self.connection.ask("is_module", bool, name=name))

    def construct(
        self,
        cooperative: bool = False,
        arguments: Sequence[int] = (),
        keywords: Mapping[str, int] | None = None,
        early: Item | None = None,
    ) -> Any:
        """Make a Layer, and give the arguments that reached the next class, or None."""
        return self.connection.ask(
            "construct",
            tuple[list[int], dict[str, int]] | None,
            cooperative=cooperative,
            arguments=arguments,
            keywords=keywords or {},
            early=early,
        )
