"""What a case met on its way that bears on how its failure is told."""

from dataclasses import dataclass, field
from typing import Any

from conformance.protocol import operations as ops
from conformance.protocol.messages import Reply


@dataclass
class Trace:
    warnings: list[str] = field(default_factory=list)
    asked: set[str] = field(default_factory=set)
    """The capabilities that the case wanted, whether or not the subject has them."""
    requests: int = 0
    """How far the case got."""
    injected: bool = False
    """Whether the test made a setter, a function or the disk fail."""

    def add(self, request: ops.Operation[Any], reply: Reply) -> None:
        self.warnings += reply.warnings
        self.injected |= (
            any(call.fault is not None for call in reply.log)
            or isinstance(request, ops.SaveShort)
            or (isinstance(request, ops.Run) and any(each.fails for each in request.functions))
        )
