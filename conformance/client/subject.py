"""The implementation under test, as a contract test sees it."""

from collections.abc import Iterable, Sequence

import msgspec

from conformance.adapters.errors import AdapterError, Unsupported
from conformance.client.connection import Connection
from conformance.client.errors import Refused
from conformance.client.fit_cases import buildable, has_rank, nearest_shape, require_ranks
from conformance.client.graphs import GraphRunner
from conformance.client.model import Model
from conformance.client.program import Program, Results
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint
from conformance.protocol.messages import SAFETENSORS
from conformance.protocol.program import Function
from conformance.protocol.tensor import Shape


class Tolerance(msgspec.Struct, frozen=True):
    """For computed values. Copied values are always compared bit for bit."""

    relative: float = 1e-5
    absolute: float = 1e-6


class Subject:
    def __init__(
        self, connection: Connection, tolerance: Tolerance, real_containers: bool = False
    ) -> None:
        """With `real_containers`, no layer stands in for a container that it doesn't build."""
        self._real_containers = real_containers
        self.connection = connection
        self.tolerance = tolerance
        self.ask = connection.ask
        self.require = connection.require

    @property
    def has_own_format(self) -> bool:
        """Whether its files are ones that the suite can neither read nor write."""
        return self.connection.handshake.file_suffix != SAFETENSORS

    def supports(self, capability: str) -> bool:
        return self.connection.capabilities.has(capability)

    def nearest_shape(self, shape: Shape) -> Shape:
        return nearest_shape(self.connection.capabilities, shape)

    def possible(self, shapes: Iterable[Shape]) -> list[Shape]:
        """Those that a tensor of the subject's can have."""
        return [shape for shape in shapes if has_rank(self.connection.capabilities, shape)]

    def buildable(self, blueprint: Blueprint) -> Blueprint:
        return buildable(self.connection.capabilities, blueprint, self._real_containers)

    def build(self, blueprint: Blueprint) -> Model:
        connection = self.connection
        sent = self.buildable(blueprint)
        for node in sent.nodes:
            if node.trait == "relaying":
                connection.require("relaying")
            if any(each.value.dtype != "float32" for each in node.parameters + node.buffers):
                connection.require("dtypes")
        try:
            connection.ask(ops.Build(sent))
        except Refused as refusal:
            # SPEC.md asks for sharing, and lets a cycle be refused.
            is_due = blueprint.is_tree() or self.supports("claims_interface")
            if is_due and not blueprint.has_cycle():
                raise
            raise Unsupported(f"a shared child or a cycle is refused: {refusal.message}") from None
        return Model(connection, blueprint)

    def run(self, program: Program) -> Results:
        return self.run_together([program])[0]

    def run_together(self, programs: Sequence[Program]) -> list[Results]:
        """Run programs of equal length on a thread each, sharing the first one's functions."""
        connection, functions = self.connection, programs[0].functions
        steps = [program.steps for program in programs]
        for function in functions:
            self._require(function)
        require_ranks(
            connection.capabilities, (step.value.shape for step in steps[0] if step.value)
        )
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
        require_ranks(
            connection.capabilities, (t.shape for t in (function.output, *function.gradients) if t)
        )
        if function.echoes:
            connection.require("echoing")
        if function.declared_shape is not None:
            connection.require("log:output_shape")
        if function.fails:
            method = "output_shape" if function.fails == "output_shape" else "function"
            connection.require(f"faults:{method}")
