"""An original with its port, and the check of the two."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from conformance import check_port


@dataclass(frozen=True)
class Pair:
    original: Any
    port: Any
    example: Any
    forward_both: Callable[[], object]
    weight_bytes: int
    options: dict[str, Any] = field(default_factory=dict)

    def check(self, port: Any) -> Any:
        """The result for this port, with findings or without."""
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The result has them.
            try:
                return check_port(self.original, port, self.example, **self.options)
            except AssertionError as error:
                if not hasattr(error, "result"):
                    raise
                return error.result


def bytes_of(*groups: Any) -> int:
    return sum(tensor.nbytes for tensors in groups for tensor in tensors)
