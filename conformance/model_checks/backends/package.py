"""The backend for any package that has the interface in SPEC.md."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial, reduce
from types import FrameType
from typing import Any

import numpy as np

from conformance.adapters.errors import Malformed, Unsupported
from conformance.adapters.package import PackageAdapter
from conformance.model_checks.backends.base import (
    AppliedFunction,
    Backend,
    FunctionResult,
    LayerInfo,
    Observer,
    Repairs,
    RunResult,
    Step,
    Traits,
)
from conformance.model_checks.errors import ModelError, users_code
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.code import arguments_of, code_of, overrides
from conformance.model_checks.harness.example import Example, converted
from conformance.model_checks.harness.values import uneven
from conformance.protocol.tensor import Array


class PackageBackend(Backend):
    def __init__(self, adapter: PackageAdapter) -> None:
        self._adapter = adapter
        sample = adapter.from_numpy(np.zeros(1, np.float32))
        self._tensor = type(sample)
        self._var = type(adapter.leaf(adapter.new_tape(), sample, False))
        self._parameter, self._layer = self._classes("Parameter"), self._classes("Layer")
        self._function = self._classes("CustomFunction")
        module = adapter.class_named("Module")
        holder = "Ref(...)" if self._classes("Ref") else "weakref.ref(...)"
        mode_setter, flag_setter = map(adapter.native_name, ("set_training", "set_requires_grad"))
        self.traits = Traits(
            name=adapter.name,
            layer=module,
            tensors=(np.ndarray, np.generic, self._tensor, self._var),
            references=self._classes("Ref", "Tape", "Gradients"),
            bases=tuple(b for c in (module, *self._layer, *self._function) for b in c.__mro__),
            forward=adapter.native_name("forward"),
            mode_getter=adapter.native_name("training"),
            repairs=Repairs(
                unlisted_layer=f"assign it as an attribute, or hold it in {holder}",
                freeze=f"call {flag_setter}(False)",
                eval_override=f"override {mode_setter} in its place",
                drift=f"override {mode_setter} to keep it in evaluation mode",
                slope="check the custom functions",
                left_behind="",
            ),
            mode_setter=mode_setter,
            flag_setter=flag_setter,
            reference_holder=holder,
            interface=adapter,
        )

    def _classes(self, *names: str) -> tuple[type, ...]:
        found = []
        for name in names:
            with suppress(Malformed, Unsupported):
                found.append(self._adapter.class_named(name))
        return tuple(found)

    def _ask(self, operation: str, *arguments: Any) -> Any:
        with users_code(self._adapter.native_name(operation)):
            return getattr(self._adapter, operation)(*arguments)

    def native(self, array: Array) -> Any:
        return array

    def clone(self, tensor: Any, copy_of: Callable[[Any], Any], memo: dict[Any, Any]) -> Any:
        # A Var never changes, and leads to its tape.
        is_fixed = isinstance(tensor, self._var | np.generic)
        return tensor if is_fixed else self.tensor(self.array(tensor), tensor)

    def array(self, tensor: Any) -> Array:
        plain = self._ask("value", tensor) if isinstance(tensor, self._var) else tensor
        return np.array(self._adapter.to_numpy(plain) if type(plain) is self._tensor else plain)

    def tensor(self, array: Array, like: Any) -> Any:
        return self._adapter.from_numpy(array)

    def rounding(self, tensor: Any) -> float:
        array = tensor if isinstance(tensor, np.ndarray) else self.array(tensor)
        return float(np.finfo(np.float32).eps) * (array.dtype.kind == "f")

    def parameter_in(self, item: Any) -> Any:
        is_parameter = isinstance(item, self._parameter)
        return getattr(item, self._adapter.native_name("value")) if is_parameter else None

    def describe(self, layer: Any) -> LayerInfo:
        info = self._listings(layer)
        with suppress(ModelError):
            info.training = bool(self._ask("training", layer))
            if not self._ask("requires_grad", layer):
                info.frozen = {id(each) for _, each in info.own_parameters()}
        held = [] if info.registers else [x for _, x in objects.holdings(layer) if self.is_layer(x)]
        passes_mode_on = len(held) == 1 and overrides(
            layer, self.traits.mode_setter, self.traits.layer
        )
        for inner in map(self._listings, held if info.parameters or passes_mode_on else ()):
            pairs = (info.parameters, inner.parameters), (info.children, inner.children)
            if all(objects.same_listing(*pair) for pair in pairs):
                info.wraps = inner.layer
        return info

    def _listings(self, layer: Any) -> LayerInfo:
        info = LayerInfo(layer, registers=isinstance(layer, self._layer))
        info.buffers = objects.buffers(layer)
        with suppress(ModelError), users_code("children"):
            info.children = [(str(n), child) for n, child in self._adapter.children(layer)]
        try:
            with users_code("named_parameters"):
                info.parameters = [(str(n), x) for n, x in self._adapter.named_parameters(layer)]
        except ModelError as error:
            info.error = error
        return info

    def state(self, model: Any) -> dict[str, Any]:
        with users_code("state_dict"):
            return dict(self._adapter.state_dict(model))

    def load(self, model: Any, state: dict[str, Any]) -> None:
        self._ask("load_state_dict", model, state)

    def update(self, model: Any, change: Callable[[str, Array], Array | None]) -> None:
        listing = self._listings(model).parameters
        while listing:  # So that each old value is freed as it is replaced.
            name, tensor = listing.pop()
            array = change(name, self.array(tensor)) if self.rounding(tensor) else None
            if array is not None:
                # A setter may be strict about values. A faulty one is for `author.paired`.
                with suppress(ModelError):
                    self._ask("set_parameter", model, name, self.tensor(array, tensor))

    def set_mode(self, model: Any, training: bool) -> None:
        self._ask("set_training", model, training)

    def set_trainable(self, model: Any, flag: bool) -> None:
        self._ask("set_requires_grad", model, flag)

    def run(
        self, model: Any, example: Example, gradients: bool, observer: Observer | None
    ) -> RunResult:
        try:
            tape, run = self._forward(model, example, observer, "biuf")
        except ModelError as error:
            # A forward may want its indices as Vars or as they are.
            if all(self.rounding(x) for _, x in objects.find("", example.value, self.is_tensor)):
                raise
            try:
                tape, run = self._forward(model, example, observer, "f")
            except ModelError:
                raise error from error.__cause__
        if gradients:
            self._differentiate(model, tape, run, observer.values if observer else [])
        return run

    def _forward(
        self, model: Any, example: Example, observer: Observer | None, kinds: str
    ) -> tuple[Any, RunResult]:
        leaves: list[Any] = []
        tape = self._watching_tape(leaves)

        def lift(item: Any) -> Any:
            is_lifted = self.is_tensor(item) and self.array(item).dtype.kind in kinds
            return self._constant(tape, self.array(item)) if is_lifted else item

        forward = partial(getattr(model, self.traits.forward), tape)
        lifted = example._replace(value=converted(example.value, lift))
        with observer.watching() if observer else nullcontext():
            returned = lifted.feed(model, forward, forward)
        found = {path: x for path, x in self.tensors_in(returned) if isinstance(x, self._var)}
        values = list(found.values())
        return tape, RunResult(list(found), values, [self.array(x) for x in values], leaves)

    def _constant(self, tape: Any, array: Array) -> Any:
        return self._ask("leaf", tape, self.tensor(np.array(array, np.float32), None), False)

    def _watching_tape(self, leaves: list[Any]) -> Any:
        """A tape that notes what `var` is given, or a plain one if Tape is a final class."""
        base, name = self._adapter.class_named("Tape"), self._adapter.native_name("var")
        wanted: tuple[type, ...] = (np.ndarray, self._tensor, *self._parameter)

        def var(tape: Any, value: Any) -> Any:
            tape.given_to_var += [value] * isinstance(value, wanted)
            return getattr(base, name)(tape, value)

        try:
            tape = type(base)(base.__name__, (base,), {name: var})()
        except TypeError:
            return self._adapter.new_tape()
        tape.given_to_var = leaves
        return tape

    def _differentiate(self, model: Any, tape: Any, run: RunResult, watched: list[Any]) -> None:
        adapter, random = self._adapter, np.random.default_rng(0)
        tracked = {i: each for i, each in enumerate(run.values) if self._ask("tracked", each)}
        if not tracked:
            return
        run.weights = {index: uneven(run.outputs[index], random) for index in tracked}
        weights = [self._constant(tape, each) for each in run.weights.values()]
        with users_code("the backward"):
            sums = map(adapter.sum, map(adapter.multiply, tracked.values(), weights))
            gradients = adapter.backward(tape, reduce(adapter.add, sums))
            by_name = adapter.gradients_by_name(gradients, model)
        run.gradients = {name: self.array(each) for name, each in by_name.items()}
        for value in watched:
            with suppress(ModelError):  # An untracked value is refused.
                if (found := self._ask("gradient", gradients, value)) is not None:
                    run.inner_gradients[id(value)] = self.array(found)

    def recognize(self, frame: FrameType) -> Step | None:
        name, caller = frame.f_code.co_name, frame.f_back
        if self.traits.is_built_in(frame.f_globals.get("__name__")):
            by_user = caller and not self.traits.is_built_in(caller.f_globals.get("__name__"))
            if name == self._adapter.native_name("value") and by_user:
                return "branch"
            if name == "detach":
                return "detach"
            if "dropout" in name:
                return "dropout"
        if frame.f_code.co_argcount == 2:
            function, inputs, *_ = arguments_of(frame)
            is_function = issubclass(type(function), self._function)
            if is_function and frame.f_code is code_of(getattr(function, self.traits.forward)):
                # The mask is not known until the backward.
                return AppliedFunction(function, inputs, [False] * len(inputs))
        return None

    def apply(
        self, function: Any, examples: Sequence[Any], arrays: Mapping[int, Array], mask: list[bool]
    ) -> FunctionResult:
        """Calls the methods without a tape, whose copies and guards would hide what they do."""

        def ask(method: str, *arguments: Any) -> Any:
            with users_code(f"the {method}"):
                return getattr(function, self._adapter.native_name(method))(*arguments)

        def backward(upstreams: list[Array], contiguous: bool) -> Any:
            (array,) = upstreams
            array = array if contiguous else np.array([array, array], order="F")[0, ...]
            return ask("backward", list(arguments), output, self.tensor(array, None), list(mask))

        inputs = [arrays.get(at, self.array(each)) for at, each in enumerate(examples)]
        if odd := [at for at, each in enumerate(inputs) if each.dtype.kind not in "biuf"]:
            raise TypeError(f"example input {odd[0]} is not an array of real numbers")
        dtype = np.result_type(np.float32, *arrays.values())
        arguments = [self.tensor(each.astype(dtype), None) for each in inputs]
        returned = self.array(ask("forward", list(arguments)))
        with users_code("reading the output as numbers"):
            output = self.tensor(returned.astype(dtype, casting="same_kind"), None)
        declared = partial(ask, "output_shape", [each.shape for each in inputs])
        return FunctionResult(arguments, [output], [True], backward, (), declared)
