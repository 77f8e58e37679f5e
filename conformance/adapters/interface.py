"""The interface that every implementation is tested through."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from conformance.adapters.errors import Unsupported
from conformance.adapters.probes import FunctionProbe, ModuleProbe
from conformance.protocol.tensor import Array, Shape

ErrorKind = Literal["InvalidArgument", "Shape", "PartialUpdate", "Other"]
ErrorPattern = type[BaseException] | tuple[type[BaseException], str]
Listing = Iterable[tuple[str, Any]]
Hook = Callable[[Shape, Shape, Any], None]


class Adapter:
    """Translates the suite's operations into one implementation's own calls.

    Override what the implementation has a call for; all else is unsupported. An override makes
    the call that a user would make. It never validates, sorts, dedupes, copies or rolls back,
    or the verdict would be about the adapter. The first line of its docstring names the native
    call, and goes into the report.
    """

    name: str = ""
    version: str = "unknown"
    errors: Mapping[ErrorPattern, ErrorKind] = {}
    """Kinds by exception class, or by class and a regular expression for the message. An
    exception that surfaces in the adapter's own file is a refusal only if it is listed here."""
    notes: Mapping[str, str] = {}
    """By clause id, where the implementation documents a difference as intended."""
    code_of: Mapping[str, str] = {}
    """By clause id or by area, the library whose code is judged, where that is another one."""

    routes: Mapping[str, type["Adapter"]] = {}
    """Other documented ways to do the same things, by name. Each is a subclass of Adapter that has
    only what it does otherwise. On that route, its members take the place of this adapter's."""
    lenient: Sequence[str] = ()
    """Of "load_state_dict", "load" and "replace", those that pass over what doesn't fit."""
    takes_any_flag: bool = False
    """Whether `set_requires_grad` passes its flag on as it is, so that the library can check it."""
    is_slow: bool = False
    """Whether it compiles its kernels or is slow to write files. A default run is then thinner."""
    caution: str = ""
    """One line for whoever reads the verdicts."""

    node_kinds: Sequence[str] | None = None
    """The kinds of node that it builds. Here and for the ranks, None is all that there are."""
    tensor_ranks: Sequence[int] | None = None
    sharing: Sequence[str] | None = None
    """Of "parameters", "modules" and "cycles". None is those that its methods allow."""
    logged_calls: Sequence[str] | None = None
    """The probes' methods that are wired in, so that their calls are logged and can fail. None is
    those that the suite finds wired in."""
    immutable: bool = False
    """Whether each method that would change a module gives a new one instead."""
    children_at_construction: bool = False
    """Whether `module` takes `probe.children`, in place of getting them through `add_child`."""
    traces_functions: bool = False
    """Whether a custom function gets symbols, which `add` and `sum` take and `to_numpy` cannot."""

    declares_output_shape: bool = False
    """Whether a custom function can declare its output's shape."""
    file_suffix: str = ".safetensors"
    """Any other says that `save` and `load` have a format of their own, which may be a folder."""

    # Tensors

    def from_numpy(self, array: Array) -> Any:
        """The implementation's tensor for an array, in that array's dtype and layout if it can."""
        return array

    def to_numpy(self, tensor: Any) -> Array:
        """The array for a tensor, in the tensor's own dtype."""
        return np.asarray(tensor)

    def overwrite(self, tensor: Any, array: Array) -> bool:
        """Write into a tensor as a user would. False if it doesn't let itself be written to."""
        view = self.to_numpy(tensor)
        if isinstance(tensor, np.generic) or not view.flags.writeable:
            return False
        view[...] = array
        if not np.array_equal(self.to_numpy(tensor), view, equal_nan=True):
            raise Unsupported("to_numpy gives a copy, so the adapter needs its own `overwrite`")
        return True

    # Building modules

    def start_case(self) -> None:
        """Forget what earlier cases left behind, such as counters for automatic names."""

    def module(self, probe: ModuleProbe) -> Any:
        """A user-defined module of `probe.kind`, with no children unless it takes them now."""
        raise self._no_call("module")

    def container(self, kind: str, children: Listing) -> Any:
        """A built-in "list", "sequential" or "dict". `children` can be read only once."""
        raise self._no_call("container")

    def add_child(self, parent: Any, name: str, child: Any) -> Any:
        """Give a user-defined module or a container one more child."""
        raise self._no_call("add_child")

    def replace_child(self, parent: Any, name: str, child: Any) -> Any:
        """If it is immutable, the parent with this child in place of the one of that name."""
        raise self._no_call("replace_child")

    def share(self, root: Any) -> Any:
        """The finished model, if its users must declare that it holds a tensor twice."""
        return root

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> Any:
        """Edit a container or a collection, as `edit_in_place` does a list or a dict."""
        raise self._no_call("edit")

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> Any:
        """Put `new` at a path, where `old` is, or nothing if that is None. Give any new root."""
        raise self._no_call("replace")

    def hooked(self, inner: Any, hook: Hook) -> Any:
        """`inner`, calling `hook(input_shape, output_shape, output_value)` after a forward."""
        raise self._no_call("hooked")

    def linear(self, in_features: int, out_features: int) -> Any:
        raise self._no_call("linear")

    def flagged_linear(self, in_features: int, out_features: int, flag: Any) -> Any:
        """A linear layer whose constructor is told whether it trains."""
        raise self._no_call("flagged_linear")

    def lazy_linear(self, out_features: int) -> Any:
        """A linear layer that makes its tensors when it gets its first input."""
        raise self._no_call("lazy_linear")

    def batchnorm(self, features: int) -> Any:
        raise self._no_call("batchnorm")

    # Looking inside a user-defined module, not through the methods under test

    def own_value(self, module: Any, name: str) -> Any:
        """The tensor that the module now holds as this parameter or buffer."""
        return getattr(module, name)

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        """Whether the module's own parameters, `names`, train. None if that has no answer."""
        return None

    def parameter_var(self, module: Any, tape: Any, name: str) -> Any:
        """The parameter as the module's own forward would use it."""
        return getattr(module, name)

    def current_child(self, parent: Any, name: str, built: Any) -> Any:
        """The child as the parent has it now, which in a copy is not the one that was built."""
        return getattr(parent, name) if self.immutable else built

    # The methods of Module

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        raise self._no_call("forward")

    def forward_in_mode(self, module: Any, input: Any, training: bool) -> Any:
        """From a tensor to a tensor, with the mode as an argument of the call."""
        raise self._no_call("forward_in_mode")

    def named_parameters(self, module: Any) -> Listing:
        raise self._no_call("named_parameters")

    def set_parameter(self, module: Any, name: str, value: Any) -> Any:
        raise self._no_call("set_parameter")

    def state_dict(self, module: Any) -> Mapping[str, Any]:
        raise self._no_call("state_dict")

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> Any:
        raise self._no_call("load_state_dict")

    def set_training(self, module: Any, flag: bool) -> Any:
        raise self._no_call("set_training")

    def training(self, module: Any) -> bool:
        raise self._no_call("training")

    def set_requires_grad(self, module: Any, flag: bool) -> Any:
        raise self._no_call("set_requires_grad")

    def freeze(self, module: Any) -> Any:
        raise self._no_call("freeze")

    def freeze_named(self, module: Any, name: str, flag: bool) -> Any:
        """As set_requires_grad, for each parameter that has `name` as a part of its path."""
        raise self._no_call("freeze_named")

    def cast(self, module: Any, dtype: str) -> Any:
        """Change the model's floating-point type to "float16" or "float32"."""
        raise self._no_call("cast")

    def requires_grad(self, module: Any) -> bool:
        raise self._no_call("requires_grad")

    def children(self, module: Any) -> Listing:
        raise self._no_call("children")

    def children_mut(self, module: Any) -> Listing:
        raise self._no_call("children_mut")

    def named_modules(self, module: Any) -> Listing:
        raise self._no_call("named_modules")

    def parameter_count(self, module: Any) -> int:
        raise self._no_call("parameter_count")

    def type_name(self, module: Any) -> str:
        raise self._no_call("type_name")

    def describe(self, module: Any) -> str:
        """Print a module."""
        raise self._no_call("describe")

    # Values. A var is a value on a tape, or a plain tensor where there is no tape

    def new_tape(self) -> Any:
        return None

    def leaf(self, tape: Any, tensor: Any, tracked: bool) -> Any:
        """The var for a tensor. With a tape or a graph, only an override can make one."""
        if any(overrides(self, name) for name in ("new_tape", "backward", "tracked")):
            raise self._no_call("leaf")
        return tensor

    def add(self, a: Any, b: Any) -> Any:
        """a + b"""
        return a + b

    def multiply(self, a: Any, b: Any) -> Any:
        """a * b"""
        return a * b

    def sum(self, var: Any) -> Any:
        """var.sum()"""
        return var.sum()

    def value(self, var: Any) -> Any:
        """The tensor in a var."""
        return var

    def tracked(self, var: Any) -> bool:
        raise self._no_call("tracked")

    def is_tape_value(self, argument: Any) -> bool | None:
        """Whether a custom function's argument is a var, not a tensor. None if nothing tells."""
        return None

    def function(self, probe: FunctionProbe) -> Any:
        """A custom function whose methods call the probe's."""
        raise self._no_call("function")

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        raise self._no_call("custom")

    # Gradients from a tape

    def backward(self, tape: Any, loss: Any) -> Any:
        """The gradients of a loss, in any form that `gradient` reads."""
        raise self._no_call("backward")

    def accumulate(self, tape: Any, loss: Any, gradients: Any) -> None:
        raise self._no_call("accumulate")

    def gradient(self, gradients: Any, var: Any) -> Any:
        """A tensor, or None where the implementation has none. Never zeros in place of None."""
        raise self._no_call("gradient")

    def gradients_by_name(self, gradients: Any, module: Any) -> Mapping[str, Any]:
        raise self._no_call("gradients_by_name")

    def reset(self, tape: Any) -> None:
        raise self._no_call("reset")

    # Gradients of a function, for an implementation that has no tape

    def pullback(self, loss: Callable[..., Any], arguments: list[Any]) -> Callable[[], list[Any]]:
        """A callable that gives the gradient of `loss(*arguments)` for each argument."""
        raise self._no_call("pullback")

    def differentiate(
        self, module: Any, loss: Callable[[Any, Any], Any], input: Any
    ) -> tuple[Any, Mapping[str, Any]]:
        """The gradients of `loss(module, input)`: the input's, and the parameters' by name."""
        raise self._no_call("differentiate")

    # Training

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """The implementation's SGD, for the module's parameters."""
        raise self._no_call("optimizer")

    def step(self, optimizer: Any, module: Any, gradients: Any) -> Any:
        """One step, with what `backward` gave or with the mapping that `differentiate` gave."""
        raise self._no_call("step")

    def copy(self, module: Any, how: str) -> Any:
        """A copy of a module, by "deepcopy" or by "pickle"."""
        raise self._no_call("copy")

    # Python's object model

    def class_named(self, name: str) -> type:
        """The class that SPEC.md calls Module, Layer, CustomFunction, ModuleList and so on."""
        raise self._no_call("class_named")

    def native_name(self, name: str) -> str:
        """What the implementation calls a method of SPEC.md."""
        return name

    def parameter(self, tensor: Any) -> Any:
        """What a user assigns to a layer's attribute to make a parameter."""
        raise self._no_call("parameter")

    def collection(self, items: list[Any] | dict[str, Any]) -> Any:
        """What a user assigns to hold these modules, parameters or bare tensors."""
        raise self._no_call("collection")

    def register(self, layer: Any, kind: str, name: str, item: Any) -> Any:
        """Register a "module", a "parameter" or a "buffer" by the explicit call.

        If that call makes a parameter of its own from the item, give that.
        """
        raise self._no_call("register")

    # Files

    def save(self, module: Any, path: str) -> None:
        raise self._no_call("save")

    def save_new(self, module: Any, path: str) -> None:
        """Save, with the option not to overwrite."""
        raise self._no_call("save_new")

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """Load a file, and give what the loader gives: if it is immutable, the new module."""
        raise self._no_call("load")

    def _no_call(self, operation: str) -> Unsupported:
        return Unsupported(f"{self.name} has no call for {operation}")


def overrides(adapter: Adapter, method: str) -> bool:
    return getattr(type(adapter), method) is not getattr(Adapter, method)


def is_guess(adapter: Adapter, member: str) -> bool:
    """Whether it is a default that no adapter of this package has chosen for its library."""
    default = getattr(Adapter, member)
    shipped = next(c for c in type(adapter).__mro__ if c.__module__.startswith(f"{__package__}."))
    is_chosen = shipped is not Adapter and getattr(shipped, member) is default
    is_kept = getattr(type(adapter), member) is default and member not in vars(adapter)
    return is_kept and not is_chosen
