"""The implementation under test, as a contract test sees it."""

from collections.abc import Iterable, Sequence

import msgspec

from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint
from conformance.protocol.messages import SAFETENSORS
from conformance.protocol.program import Function
from conformance.protocol.tensor import Shape
from conformance.subject.connection import Connection
from conformance.subject.endings import AdapterError, Refused, Unjudged
from conformance.subject.fitting import buildable, nearest_shape, require_ranks
from conformance.subject.graphs import GraphRunner
from conformance.subject.model import Model
from conformance.subject.program import Program, Results


class Tolerance(msgspec.Struct, frozen=True):
    """For computed values. Copied values are always compared bit for bit."""

    relative: float = 1e-5
    absolute: float = 1e-6


class Subject:
    def __init__(self, connection: Connection, tolerance: Tolerance, clause_id: str = "") -> None:
        self._clause_id = clause_id
        self.connection = connection
        self.tolerance = tolerance
        self.ask = connection.ask

    @property
    def has_own_format(self) -> bool:
        """Whether its files are ones that the suite can neither read nor write."""
        return self.connection.greeting.file_suffix != SAFETENSORS

    def supports(self, operation: str) -> bool:
        return operation in self.connection.greeting.operations

    def nearest_shape(self, shape: Shape) -> Shape:
        return nearest_shape(self.connection.abilities, shape)

    def possible(self, shapes: Iterable[Shape]) -> list[Shape]:
        """Those that a tensor of the subject's can have."""
        return list(filter(self.connection.abilities.has_rank, shapes))

    def buildable(self, blueprint: Blueprint) -> Blueprint:
        return buildable(self.connection, blueprint, self._clause_id)

    def build(self, blueprint: Blueprint) -> Model:
        connection = self.connection
        sent = self.buildable(blueprint)
        for node in sent.nodes:
            if node.trait == "relaying":
                connection.require_feature("relaying")
            if any(each.value.dtype != "float32" for each in node.parameters):
                connection.require_feature("dtypes")
        try:
            connection.ask(ops.Build(sent))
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
        connection, functions = self.connection, programs[0].functions
        steps = [program.steps for program in programs]
        for function in functions:
            self._require(function)
        require_ranks(connection, (step.value.shape for step in steps[0] if step.value))
        if len(programs) == 1 and self.supports("run_graph") and not self.supports("run"):
            run = GraphRunner(connection, functions, steps[0]).run()
        else:
            connection.require("run")
            for op in dict.fromkeys(step.op for step in steps[0]):
                connection.require(op)
            run = self.ask(ops.Run(functions, steps))
        if list(map(len, run.outcomes)) != list(map(len, steps)):
            raise AdapterError("run must give one outcome for each step of each program")
        for outcomes in run.outcomes:
            self.connection.trace.warnings += (text for each in outcomes for text in each.warnings)
        pairs = zip(steps, run.outcomes, strict=True)
        return [Results(connection, *each, run.log) for each in pairs]

    def _require(self, function: Function) -> None:
        connection = self.connection
        require_ranks(connection, (t.shape for t in (function.output, *function.gradients) if t))
        if function.echoes:
            connection.require_feature("echoing")
        if function.declared_shape is not None:
            connection.require_log("output_shape")
        if function.fails:
            connection.require_fault(
                "output_shape" if function.fails == "output_shape" else "function"
            )
