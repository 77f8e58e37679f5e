"""What the worker hands an adapter, to be wired into the implementation's own classes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from conformance.protocol.tensor import Shape


class ModuleProbe(Protocol):
    """The behaviour of one user-defined module: it logs its calls and fails when told to."""

    kind: str
    """"probe", "layer", "bare", …: docs/protocol.md describes each."""
    trait: str | None
    frozen: bool
    """Whether the module's own parameters start frozen."""
    is_watched: bool
    """Whether a test looks at its setters. If not, it may be copied, so leave them as they are."""
    parameters: dict[str, Any]
    """For a "layer", what `Adapter.parameter` gave. For every other kind, tensors."""
    buffers: dict[str, Any]
    children: list[tuple[str, Any]]
    mutable_children: list[tuple[str, Any]]

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """The whole of the module's forward."""

    def setting_parameter(self, name: str) -> AbstractContextManager[None]:
        """Wrap the write in this wherever the implementation stores a parameter's new value."""

    def setting_flag(self, flag: bool) -> AbstractContextManager[None]:
        """Wrap the body of the module's own freezing method in this."""


class FunctionProbe(Protocol):
    """The behaviour of one custom function."""

    name: str

    def output_shape(self, input_shapes: Sequence[Sequence[int]]) -> Shape: ...

    def forward(self, inputs: Sequence[Any]) -> Any: ...

    def backward(
        self, inputs: Sequence[Any], out_value: Any, upstream: Any, mask: Sequence[bool] | None
    ) -> list[Any]:
        """`mask` is None where the implementation passes none."""
