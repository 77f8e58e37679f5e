"""What the checks need of a library beyond its adapter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from conformance.adapters.interface import Adapter
from conformance.protocol.tensor import Array


class Saved(NamedTuple):
    """One saved object. `changes` names the attributes that differ now; "" is the whole."""

    changes: Callable[[], list[str]]
    restore: Callable[[], object]


@dataclass
class Event:
    """A layer is entered with these values, or returns them."""

    path: str
    """The layer whose code ran last: the caller at an entry, and the layer itself at a return."""
    values: list[Any]
    arrays: list[Array]
    """Copies of the values as they were then."""
    end: int | None = None
    """Of an entry, the index of its return."""
    input_intact: bool = True
    """Whether the model's own input still had its values."""


@dataclass
class Pass:
    """One forward of a module."""

    tape: Any
    inputs: list[tuple[Any, Any]]
    """Each tensor of the input as it was before the forward, and as it is after it."""
    outputs: list[Any]
    events: list[Event] = field(default_factory=list)
    gradients: Any = None


class Application(NamedTuple):
    """A custom function that a forward applied."""

    function: Any
    inputs: Sequence[Any]
    needs_gradient: Sequence[bool]


class Call(ABC):
    """One forward of a custom function. All arrays here are the function's own, not copies."""

    arguments: list[Any]
    outputs: list[Any]
    differentiable: list[bool]
    """For each output, whether it takes an upstream gradient."""
    overwritten: Sequence[int] = ()
    """The inputs that the function has declared that it writes to."""

    @abstractmethod
    def backward(self, upstreams: list[Array], contiguous: bool = True) -> Any:
        """What the backward gives for one upstream per differentiable output."""

    def declared_shape(self) -> tuple[int, ...] | None:
        return None


class Framework(ABC):
    """One library. A new one is a subclass in a file of its own, and a branch in lookup.py."""

    adapter: Adapter
    home: str | None = None
    """The top-level package, if its modules are to be searched for random generators."""
    module: type
    base_classes: tuple[type, ...]
    """What a user's layer derives from, with their ancestors."""
    pairs: tuple[tuple[str, str], ...] = ()
    """The methods that must be overridden together."""
    has_parameter_setter = False
    """Whether a module has `set_parameter`."""
    has_module_flags = False
    """Whether a module has a `requires_grad` of its own, apart from its tensors'."""
    has_children_mut = False
    tracks_plain_arrays = False
    """Whether a forward can ask for the gradient of an array that is marked as no parameter."""
    may_hide_state = False
    """Whether a module may keep values, modes and flags where only its methods reach them."""
    leading_arguments = 0
    """How many arguments a forward takes before its inputs, such as a tape."""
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
        method = self.adapter.native_name(method)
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

    def is_generator(self, item: object) -> bool:
        """Whether the item is a random generator of the library's own kind."""
        return False

    # Tensors

    @abstractmethod
    def is_tensor(self, item: object) -> bool: ...

    @abstractmethod
    def is_float(self, item: object) -> bool:
        """Whether the item is a tensor of real floating-point numbers."""

    def is_value(self, item: object) -> bool:
        """Whether the item is what layers pass to each other."""
        return self.is_tensor(item)

    @abstractmethod
    def view(self, tensor: Any) -> Array:
        """A tensor or a value as an array, which may share its memory."""

    def array(self, tensor: Any) -> Array:
        """A copy as an array."""
        return np.array(self.view(tensor))

    def shape(self, tensor: Any) -> tuple[int, ...]:
        return self.view(tensor).shape

    @abstractmethod
    def like(self, tensor: Any, array: Array) -> Any:
        """The array as a tensor of the other's kind."""

    @abstractmethod
    def copy(self, tensor: Any) -> Any: ...

    def is_immutable(self, tensor: Any) -> bool:
        return False

    def rounding(self, tensor: Any) -> float:
        """The relative size of one rounding in the tensor's dtype, if that is above float32's."""
        return 0.0

    # Modules

    @abstractmethod
    def parameter_in(self, item: Any) -> Any:
        """The tensor that a listing should have for this attribute, or None."""

    @abstractmethod
    def is_reference(self, item: object) -> bool:
        """Whether the item says that what it holds is no child."""

    def ends_search(self, item: object) -> bool:
        """Whether a search for values should stop at the item."""
        return self.is_value(item) or isinstance(item, self.module) or self.is_reference(item)

    def set_mode(self, module: Any, training: bool) -> None:
        """Switch a whole model, with the call that its user would make."""
        self.adapter.set_training(module, training)

    def is_time_first(self, module: Any) -> bool:
        """Whether the layer takes its samples along axis 1."""
        return False

    def has_momentum(self, module: Any) -> bool:
        """Whether the layer's `momentum` is the weight of a new batch in its running statistics."""
        return False

    def optimized(self, optimizer: Any) -> list[Any]:
        """The tensors that an optimizer steps."""
        raise TypeError(f"optimizer= cannot be used with {self.adapter.name}; leave it out")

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
    def gradients(self, model: Any, run: Pass) -> Mapping[str, Any]:
        """By name, the parameters' gradients of a sum of the outputs, under `uneven` weights."""

    def hides_values(self) -> bool:
        """Whether tensors cannot be read just now, as inside a vmap."""
        return False

    def keep_gradient(self, value: Any) -> None:  # noqa: B027
        """Ask, during a forward, that `gradient_of` will work for the value."""

    @abstractmethod
    def gradient_of(self, run: Pass, value: Any) -> Any:
        """After `gradients`, that of a value within the forward, or None."""

    def graph_node(self, item: Any) -> Any:
        """The operation that computed the item, where a graph lives as long as its values."""
        return None

    def sources(self, node: Any) -> list[Any]:
        """The graph nodes that this one was computed from."""
        return []

    def parameters_behind(self, values: Sequence[Any], seen: set[Any]) -> list[Any]:
        """The parameters that the values were computed from. `seen` is where not to look again."""
        return []

    def tracked_arrays(self, run: Pass) -> list[Any]:
        """The plain arrays that the forward asked gradients for."""
        return []

    # Custom functions

    @abstractmethod
    def application(self, frame: FrameType) -> Application | None:
        """What is applied, if this call is the start of a custom function."""

    def function_name(self, function: Any) -> str:
        return (function if isinstance(function, type) else type(function)).__name__

    @abstractmethod
    def function_inputs(self, examples: Sequence[Any]) -> tuple[list[Any], list[int]]:
        """The inputs, with each that can have a gradient as an array, and those positions."""

    @abstractmethod
    def call(
        self, function: Any, examples: Sequence[Any], inputs: list[Any], mask: list[bool]
    ) -> Call:
        """Run the forward on copies of `inputs`."""
