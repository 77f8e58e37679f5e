"""All that the checks ask of a framework.

A backend is only ever given copies, and changes them in place, also where the framework's models
are immutable. Errors of the user's code come out as `ModelError`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias
from unittest.mock import patch

import numpy as np

from conformance.adapters.package import PackageAdapter
from conformance.model_checks.errors import ModelError, NotApplicable
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.example import Example
from conformance.model_checks.wording import prefixes
from conformance.protocol.tensor import Array

Listing: TypeAlias = list[tuple[str, Any]]


@dataclass(frozen=True)
class Repairs:
    """The advice that differs between frameworks. The defaults are in PyTorch's words."""

    unlisted_list: str = "use ModuleList"
    unlisted_dict: str = "use ModuleDict"
    unlisted_layer: str = "assign it as an attribute, or hold it in weakref.ref(...)"
    unlisted_parameter: str = "assign a Parameter, made last, to the attribute"
    unlisted_parameters: str = "give each Parameter an attribute, or use register_parameter"
    unsaved: str = "register it as a buffer"
    freeze: str = "call requires_grad_(False)"
    dropout: str = "pass the mode to it, or use a Dropout layer that __init__ makes"
    eval_override: str = "override train in its place"
    drift: str = "override train to keep it in evaluation mode"
    padding: str = "apply the mask there too, or read each row at its own length"
    slope: str = "check custom backwards and hooks, and let checkpoint preserve the random state"
    left_behind: str = "register it as a buffer, with persistent=False if it needs no saving"


@dataclass(frozen=True)
class Traits:
    """What a framework has, and its own words for it."""

    name: str
    layer: type
    tensors: tuple[type, ...]
    references: tuple[type, ...]
    """Holders that say of what they hold that it is no part of the model."""
    bases: tuple[type, ...]
    """What users derive their layers and custom functions from, with the ancestors."""
    forward: str
    mode_getter: str
    repairs: Repairs
    mode_setter: str = ""
    """The method that takes the mode, if there is one."""
    flag_setter: str = ""
    """What freezes a layer, if anything does."""
    reference_holder: str = "weakref.ref(...)"
    none_is_zero: bool = False
    """Whether a custom function may give None for a gradient of zero."""
    is_pure: bool = False
    """Whether a gradient is taken of a function of the parameters, and values keep no graph."""
    is_tree: bool = False
    """Whether a model is a tree of values that takes one sample: nothing in it is shared."""
    has_meta_device: bool = False
    has_float64: bool = False
    saves_config: bool = False
    """Whether a load, or a deep copy, builds the model anew from settings that it has saved."""
    shows_branches: bool = True
    """Whether an observer can see a forward read a tensor into Python."""
    norms: tuple[type, ...] = ()
    no_memory: float = 1.0
    """The `momentum` at which the running statistics of `norms` become those of one batch."""
    generators: tuple[type, ...] = ()
    """Its own kinds of random generator, which have `get_state` and `set_state`."""
    unsafe: Mapping[str, str] = field(default_factory=dict)
    """By the name of a class of layers, why no copy of one stands alone."""
    interface: PackageAdapter | None = None
    """Of a package in which users write the methods of SPEC.md's `Module` by hand."""

    def is_built_in(self, module_name: str | None) -> bool:
        return str(module_name).partition(".")[0] == self.layer.__module__.partition(".")[0]


@dataclass(eq=False)
class LayerInfo:
    """What one layer lists."""

    layer: Any
    children: Listing = field(default_factory=list)
    parameters: Listing = field(default_factory=list)
    """At any depth."""
    buffers: list[Any] = field(default_factory=list)
    """Its own tensors that are declared to be no parameters."""
    frozen: set[int] = field(default_factory=set)
    """The ids of those parameters that this layer keeps from training."""
    edited: set[int] = field(default_factory=set)
    """The ids of its own parameters whose gradients are changed on purpose."""
    training: bool = False
    registers: bool = True
    """Whether it lists what is assigned to it. If not, its listings are written by hand."""
    time_first: bool = False
    adapts: bool = False
    """Whether it is a built-in layer that is documented to adapt to each batch, in any mode."""
    has_padding: bool = False
    """Whether it is an embedding with a row that by design gets no gradient."""
    masks_zero: bool = False
    """Whether it tells the layers after it that zeros in its input are padding."""
    drops_mode: bool = False
    """Whether the framework's training loop would not tell it to train."""
    wraps: Any = None
    """The layer that this one stands in for, if it is a transparent wrapper."""
    error: ModelError | None = None
    """What listing its parameters raised."""
    path: str = ""

    def own_parameters(self) -> Listing:
        children = {name for name, _ in self.children}
        return [(n, each) for n, each in self.parameters if children.isdisjoint(prefixes(n))]


@dataclass
class RunResult:
    """One use of a model on an example."""

    paths: list[str]
    """Where each value stands in what the forward returned."""
    values: list[Any]
    outputs: list[Array]
    """Copies of the values."""
    leaves: list[Any] = field(default_factory=list)
    """The tensors that the forward asked gradients for."""
    weights: dict[int, Array] = field(default_factory=dict)
    """By the index of an output, its `uneven` weights in the sum that is differentiated."""
    gradients: dict[str, Array] = field(default_factory=dict)
    """By parameter, if asked for. One that the outputs are not connected to is left out."""
    inner_gradients: dict[int, Array] = field(default_factory=dict)
    """The same for an observer's values, by their ids, where the framework can tell."""
    drew: bool = False
    """Whether random numbers went into the outputs."""


class Observer(Protocol):
    values: list[Any]

    def watching(self) -> AbstractContextManager[None]:
        """Goes around the forward, and not the backward."""


class AppliedFunction(NamedTuple):
    """A custom function, as a forward applied it."""

    function: Any
    inputs: Sequence[Any]
    needs_gradient: Sequence[bool]


Step: TypeAlias = (
    AppliedFunction | Literal["dropout", "branch", "detach", "estimate", "not training"]
)
"""What a forward does. "branch" is to read a tensor into Python, where it may choose layers.
"estimate" is to detach on purpose, as a straight-through estimator does.
"not training" is a call of a layer that heeds the mode, and has not been told to train."""


class FunctionResult(NamedTuple):
    """One forward of a custom function. The tensors are the very ones that it saw."""

    arguments: list[Any]
    outputs: list[Any]
    differentiable: list[bool]
    backward: Callable[[list[Array], bool], Any]
    """Of an upstream for each differentiable output, and whether to lay it out contiguously."""
    overwritten: Sequence[int] = ()
    """The inputs that the function has declared that it writes to."""
    declared_shape: Callable[[], tuple[int, ...]] | None = None


class Backend(ABC):
    traits: Traits

    def is_layer(self, item: object) -> bool:
        return issubclass(type(item), self.traits.layer)

    def is_tensor(self, item: object) -> bool:
        return issubclass(type(item), self.traits.tensors)

    def is_opaque(self, item: object) -> bool:
        """Whether a search for the tensors in a value should stop at the item."""
        traits = self.traits
        return issubclass(type(item), (traits.layer, *traits.tensors, *traits.references))

    def isolated(self) -> AbstractContextManager[object]:
        """A context in which the caller's settings, such as gradients being off, do no harm."""
        return nullcontext()

    def tensors_in(self, value: object) -> Listing:
        return [(p, x) for p, x in objects.find("", value, self.is_opaque) if self.is_tensor(x)]

    def unwrapped(self, tensor: Any) -> Any:
        """The array in a variable, for a framework that has both."""
        return tensor

    def global_generators(self) -> list[Any]:
        return []

    def generators_in(self, model: Any) -> list[Any]:
        """For a framework that keeps random state in a model's variables."""
        return []

    def ready(self, model: Any, first_use: Callable[[], Any]) -> Any:
        """The user's model, or one that stands for it. `first_use` gives a copy that has run."""
        return model

    def forgives(self, model: Any) -> bool:
        """Whether an index out of range does no lasting harm. On a GPU it ends all later work."""
        return True

    def fresh_memory_marked(self) -> AbstractContextManager[object]:
        """A context in which floating-point memory is NaN until it is written to."""
        empty = np.empty

        def marked(*args: Any, **kwargs: Any) -> Any:
            array = empty(*args, **kwargs)
            if array.dtype.kind == "f":
                array.fill(np.nan)
            return array

        return patch.object(np, "empty", marked)

    @abstractmethod
    def native(self, array: Array) -> Any:
        """The framework's own tensor for a NumPy array of the example's."""

    @abstractmethod
    def clone(self, tensor: Any, copy_of: Callable[[Any], Any], memo: dict[Any, Any]) -> Any:
        """A copy in the same role. `copy_of` copies other objects, and `memo` is deepcopy's."""

    @abstractmethod
    def array(self, tensor: Any) -> Array:
        """A copy of its values, as real numbers of at least 32 bits."""

    @abstractmethod
    def tensor(self, array: Array, like: Any) -> Any: ...

    @abstractmethod
    def rounding(self, tensor: Any) -> float:
        """The relative error of one operation on it. Zero if it is no floating-point tensor."""

    @abstractmethod
    def parameter_in(self, item: Any) -> Any:
        """The tensor that a listing should have for this attribute, or None."""

    @abstractmethod
    def describe(self, layer: Any) -> LayerInfo: ...

    @abstractmethod
    def state(self, model: Any) -> dict[str, Any]: ...

    @abstractmethod
    def load(self, model: Any, state: dict[str, Any]) -> None: ...

    @abstractmethod
    def update(self, model: Any, change: Callable[[str, Array], Array | None]) -> None:
        """Set parameters as an optimizer would. `change` may write to the array that it gets."""

    @abstractmethod
    def set_mode(self, model: Any, training: bool) -> None: ...

    def set_trainable(self, model: Any, flag: bool) -> None:
        """Of a framework that has a `flag_setter`."""
        raise NotApplicable(f"{self.traits.name} freezes by a filter that is no part of the model")

    def from_config(self, model: Any) -> Any:
        """A new model with the settings of this one, for a framework that `saves_config`."""
        raise NotApplicable(f"{self.traits.name} saves no settings")

    def fill(self, tensor: Any, value: float) -> None:
        """Of a framework with a meta device."""
        raise NotApplicable(f"initialise= is for a meta device, which {self.traits.name} lacks")

    def cast(self, model: Any, dtype: str) -> None:
        """Make the model compute in a dtype such as "bfloat16", in the framework's usual way."""
        raise NotApplicable(f"{self.traits.name} has no half precision")

    def in_precision(self, tensor: Any, dtype: str) -> Any:
        """A floating-point tensor in that dtype."""
        raise NotApplicable(f"{self.traits.name} has no half precision")

    def left_on_device(self, model: Any, example: Example, held: Listing) -> list[str]:
        """Those of the held tensors that a move leaves behind, and the forward uses as they are."""
        return []

    def curvature(
        self, model: Any, example: Example, direction: Mapping[str, Array]
    ) -> dict[str, Array]:
        """The derivative of a run's gradients along a direction in the parameters."""
        raise NotApplicable(f"{self.traits.name} has no second derivatives")

    @abstractmethod
    def run(
        self, model: Any, example: Example, gradients: bool, observer: Observer | None
    ) -> RunResult: ...

    def sources(self, item: Any) -> list[Any]:
        """Where values keep their graph: the node of a computed tensor, or what feeds a node."""
        return []

    @abstractmethod
    def recognize(self, frame: FrameType) -> Step | None:
        """What a call means that an observer sees."""

    def apply(
        self, function: Any, examples: Sequence[Any], arrays: Mapping[int, Array], mask: list[bool]
    ) -> FunctionResult:
        """Run a custom function's forward on the examples, with `arrays` in the place of some."""
        raise NotApplicable(f"the custom functions of {self.traits.name} are not checked alone")
