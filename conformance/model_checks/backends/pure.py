"""What the frameworks share in which a gradient is taken of a function of the parameters."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from conformance.model_checks.backends.base import Backend, Listing, Observer, RunResult
from conformance.model_checks.errors import users_code
from conformance.model_checks.harness.copying import Copier, Original
from conformance.model_checks.harness.example import Example
from conformance.model_checks.harness.randomness import Randomness
from conformance.model_checks.harness.values import looks_like_weight, uneven
from conformance.protocol.tensor import Array

Values = dict[str, Any]
_ROUNDINGS = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-23, "float64": 2.0**-52}
_ROUNDINGS |= {"complex64": 2.0**-23, "complex128": 2.0**-52}
_RANDOM_STATE = "random state"


class PureBackend(Backend):
    ops: Any
    """Has `array`, `sum`, `stack`, `real` and `imag`, as NumPy does."""

    def __init__(self) -> None:
        self._modes: dict[int, bool] = {}

    @abstractmethod
    def variables(self, model: Any) -> Listing:
        """All that a checkpoint has, less the random state."""

    @abstractmethod
    def assign(self, model: Any, values: Values) -> None: ...

    @abstractmethod
    def grad(self, function: Callable[[Values], Any], values: Values) -> Values:
        """For a complex value, of its real and imaginary parts."""

    @abstractmethod
    def to_numpy(self, array: Any) -> Array: ...

    def bound(self, model: Any, values: Values) -> AbstractContextManager[Any]:
        """Gives a model that computes with these values. It may spoil the one that it is given."""
        self.assign(model, values)
        return nullcontext(model)

    def feed(self, model: Any, example: Example, training: bool, **defaults: Any) -> Any:
        """A forward that takes the mode as an argument is given it."""
        modes = dict.fromkeys(("train", "training", "is_training"), training)
        modes |= dict.fromkeys(("deterministic", "inference"), not training)
        return example.feed(model, model, model, **modes, **defaults)

    def dtype_name(self, tensor: Any) -> str:
        return str(self.unwrapped(tensor).dtype).rpartition(".")[2]

    def in_dtype(self, array: Any, name: str) -> Any:
        return array.astype(getattr(self.ops, name.replace("bool", "bool_")))

    def native(self, array: Array) -> Any:
        return self.ops.array(np.array(array))

    def array(self, tensor: Any) -> Array:
        plain = self.unwrapped(tensor)
        is_narrow = self.dtype_name(plain) in ("bfloat16", "float16")
        array = np.array(self.to_numpy(self.in_dtype(plain, "float32") if is_narrow else plain))
        return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array

    def tensor(self, array: Array, like: Any) -> Any:
        name = self.dtype_name(like)
        made = self.native(array[..., 0] + 1j * array[..., 1] if "complex" in name else array)
        return made if self.dtype_name(made) == name else self.in_dtype(made, name)

    def in_precision(self, tensor: Any, dtype: str) -> Any:
        return self.in_dtype(tensor, dtype) if "float" in self.dtype_name(tensor) else tensor

    def rounding(self, tensor: Any) -> float:
        return _ROUNDINGS.get(self.dtype_name(tensor), 0.0)

    def parameter_in(self, item: Any) -> Any:
        """A bare array says nothing of its role, so its values must."""
        is_bare = self.is_tensor(item) and self.unwrapped(item) is item and self.rounding(item)
        return item if is_bare and looks_like_weight(self.array(item)) else None

    def state(self, model: Any) -> dict[str, Any]:
        with users_code("listing its state"):
            state = {name: self.unwrapped(each) for name, each in self.variables(model)}
        return state | {_RANDOM_STATE: [each.get_state() for each in self.generators_in(model)]}

    def load(self, model: Any, state: dict[str, Any]) -> None:
        values = {name: each for name, each in state.items() if name != _RANDOM_STATE}
        with users_code("loading its state"):
            self.restore(model, values)
            for generator, saved in zip(
                self.generators_in(model), state[_RANDOM_STATE], strict=True
            ):
                generator.set_state(saved)

    def restore(self, model: Any, values: Values) -> None:
        """A strict load."""
        shapes = {name: self.unwrapped(each).shape for name, each in self.variables(model)}
        given = {name: each.shape for name, each in values.items()}
        if odd := [name for name in shapes | given if shapes.get(name) != given.get(name)]:
            raise ValueError(
                f"`{odd[0]}` is {given.get(odd[0])} there, and {shapes.get(odd[0])} here"
            )
        self.assign(model, values)

    def update(self, model: Any, change: Callable[[str, Array], Array | None]) -> None:
        values = {}
        for name, tensor in self.describe(model).parameters:
            if self.rounding(tensor) and (array := change(name, self.array(tensor))) is not None:
                values[name] = self.tensor(array, tensor)
        with users_code("an update"):
            self.assign(model, values)

    def cast(self, model: Any, dtype: str) -> None:
        listing = self.describe(model).parameters
        self.assign(
            model, {name: self.in_precision(self.unwrapped(x), dtype) for name, x in listing}
        )

    def set_mode(self, model: Any, training: bool) -> None:
        self._modes[id(model)] = training

    def run(
        self, model: Any, example: Example, gradients: bool, observer: Observer | None
    ) -> RunResult:
        weights: dict[int, Array] = {}
        found = self._gradients(model, example, weights) if gradients else {}
        with observer.watching() if observer else nullcontext():
            returned = self.feed(model, example, self._modes.get(id(model), True))
        named = dict(self.tensors_in(returned))
        with users_code("the forward"):  # Where arrays are lazy, this is when it runs.
            outputs = [self.array(each) for each in named.values()]
        return RunResult(
            list(named), list(named.values()), outputs, weights=weights, gradients=found
        )

    def _loss(
        self, model: Any, example: Example, weights: dict[int, Array]
    ) -> Callable[[Values], Any]:
        """It runs on copies, so that the forward that follows finds all as it was."""
        original, training = Original(self, (model, example)), self._modes.get(id(model), True)
        randomness = Randomness(self.global_generators())

        def loss(values: Values) -> Any:
            spare, given = Copier(original).of(original.root)
            with self.bound(spare, values) as bound:
                try:
                    outputs = [x for _, x in self.tensors_in(self.feed(bound, given, training))]
                finally:
                    randomness.rewind()
                total, random = self.native(np.zeros((), np.float32)), np.random.default_rng(0)
                for index, output in enumerate(map(self.unwrapped, outputs)):
                    if self.rounding(output):
                        output = self._in_reals(output)
                        weights[index] = uneven(np.zeros(output.shape, np.float32), random)
                        total = total + self.ops.sum(output * self.native(weights[index]))
            return total

        return loss

    def _in_reals(self, array: Any) -> Any:
        is_complex = "complex" in self.dtype_name(array)
        return (
            self.ops.stack([self.ops.real(array), self.ops.imag(array)], -1)
            if is_complex
            else array
        )

    def _live(self, model: Any) -> Values:
        info = self.describe(model)
        live = [(name, x) for name, x in info.parameters if id(x) not in info.frozen]
        return {name: self.unwrapped(x) for name, x in live if self.rounding(x)}

    def _gradients(
        self, model: Any, example: Example, weights: dict[int, Array]
    ) -> dict[str, Array]:
        if not (values := self._live(model)):
            return {}
        loss = self._loss(model, example, weights)
        with users_code("the backward"):
            found = self.grad(loss, values)
            gradients = {name: self.array(found[name]) for name in values}
            if zeros := [name for name, each in gradients.items() if not each.any()]:
                # No gradient looks like one of zero. But NaN reaches all that is connected.
                found = self.grad(lambda values: loss(values) * np.nan, values)
                for name in zeros:
                    if not self.array(found[name]).any():
                        del gradients[name]
        return gradients

    def curvature(
        self, model: Any, example: Example, direction: Mapping[str, Array]
    ) -> dict[str, Array]:
        loss = self._loss(model, example, {})

        def along(values: Values) -> Any:
            first = self.grad(loss, values)
            return sum(
                self.ops.sum(self._in_reals(first[n]) * self.native(x))
                for n, x in direction.items()
            )

        with users_code("the second backward"):
            second = self.grad(along, self._live(model))
            return {name: self.array(second[name]) for name in direction}


class Seeds:
    """Variables that hold random state, as one generator."""

    def __init__(
        self,
        variables: list[Any],
        read: Callable[[Any], Array],
        write: Callable[[Any, Array], object],
    ) -> None:
        self._variables, self._read, self._write = variables, read, write

    def get_state(self) -> list[Array]:
        return [np.array(self._read(each)) for each in self._variables]

    def set_state(self, state: list[Array]) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            if not np.array_equal(self._read(variable), value):
                self._write(variable, value)
