"""What the checks need of a library beyond its adapter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from conformance.adapters.interface import Adapter
from conformance.protocol.tensor import Array


class Saved(NamedTuple):
    """One saved object. `changes` names the attributes that differ now; "" is the whole."""

    changes: Callable[[], list[str]]
    restore: Callable[[], object]


@dataclass
class Pass:
    """One forward of a module."""

    tape: Any
    outputs: list[Any]


class Call(ABC):
    """One forward of a custom function. All arrays here are the function's own, not copies."""

    arguments: list[Any]
    outputs: list[Any]
    differentiable: list[bool]
    """For each output, whether it takes an upstream gradient."""
    overwritten: Sequence[int] = ()
    """The inputs that the function has declared that it writes to."""

    @abstractmethod
    def backward(self, upstreams: list[Array]) -> Any:
        """What the backward gives for one upstream per differentiable output."""

    def declared_shape(self) -> tuple[int, ...] | None:
        return None


class Framework(ABC):
    adapter: Adapter
    home: str | None = None
    """The top-level package, if its modules are to be searched for random generators."""
    module: type
    pairs: tuple[tuple[str, str], ...] = ()
    """The methods that must be overridden together. None where layers are never written by
    hand, which leaves no `set_parameter`, `children_mut` or flag of a module's own to check."""
    mode_setter: str
    flag_setter: str
    reference_holder: str
    """How to hold a module that is not a child."""
    none_is_zero: bool
    """Whether a custom function may give None for a gradient of zero."""

    def recording(self) -> AbstractContextManager[object]:
        """A context in which gradients are recorded, whatever the caller has set."""
        return nullcontext()

    def overrides(self, module: object, method: str) -> bool:
        """Whether the module has a version of the method other than the default."""
        default = getattr(self.module, method, None)
        own = method in getattr(module, "__dict__", ())
        return own or getattr(type(module), method, None) is not default

    # Saving and restoring

    def save(self, item: Any) -> Iterator[Saved]:
        """Save what Python's object model doesn't show of one of the library's objects."""
        return iter(())

    def attachments(self, item: Any) -> list[Any]:
        """Objects that `item` holds outside its attributes."""
        return []

    def random_state(self) -> list[Saved]:
        return []

    # Tensors

    @abstractmethod
    def is_tensor(self, item: object) -> bool: ...

    @abstractmethod
    def is_float(self, item: object) -> bool:
        """Whether the item is a tensor of real floating-point numbers."""

    @abstractmethod
    def array(self, tensor: Any) -> Array:
        """A copy as an array."""

    @abstractmethod
    def copy(self, tensor: Any) -> Any: ...

    # Modules

    @abstractmethod
    def parameter_in(self, item: Any) -> Any:
        """The tensor that a listing should have for this attribute, or None."""

    @abstractmethod
    def is_reference(self, item: object) -> bool:
        """Whether the item says that what it holds is no child."""

    @abstractmethod
    def registers(self, module: object) -> bool:
        """Whether the module registers what is assigned to it."""

    @abstractmethod
    def is_frozen(self, holder: Any, tensor: Any) -> bool: ...

    @abstractmethod
    def replace(self, model: Any, name: str, tensor: Any, value: Any) -> None:
        """Give a listed parameter a new value, as an optimizer would."""

    @abstractmethod
    def run(self, model: Any, example: object) -> Pass: ...

    @abstractmethod
    def reached(self, model: Any, run: Pass) -> set[str]:
        """The names of the parameters that the sum of the outputs has a gradient for."""

    def tracked_arrays(self, run: Pass) -> list[Any]:
        """The plain arrays that the forward asked gradients for."""
        return []

    # Custom functions

    @abstractmethod
    def function_inputs(self, examples: Sequence[Any]) -> tuple[list[Any], list[int]]:
        """The inputs, with each that can have a gradient as an array, and those positions."""

    @abstractmethod
    def call(
        self, function: Any, examples: Sequence[Any], inputs: list[Any], mask: list[bool]
    ) -> Call:
        """Run the forward on copies of `inputs`."""
