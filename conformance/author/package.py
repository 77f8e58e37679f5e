"""The extras for any package that has the interface in SPEC.md."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from types import FrameType
from typing import Any

import numpy as np

from conformance.adapters.errors import Malformed, Unsupported
from conformance.adapters.package import PackageAdapter
from conformance.author import graph
from conformance.author.arguments import converted, spread
from conformance.author.framework import Application, Call, Framework, Pass
from conformance.author.tracing import arguments_of, code_of
from conformance.author.values import uneven
from conformance.protocol.tensor import Array


class Package(Framework):
    pairs = (
        ("named_parameters", "set_parameter"),
        ("set_training", "training"),
        ("set_requires_grad", "requires_grad"),
        ("children", "children_mut"),
    )
    has_parameter_setter = has_module_flags = has_children_mut = True
    tracks_plain_arrays = may_hide_state = True
    leading_arguments = 1
    mode_setter = "set_training"
    flag_setter = "set_requires_grad"
    none_is_zero = False

    def __init__(self, adapter: PackageAdapter) -> None:
        self.adapter = adapter
        self.module = adapter.class_named("Module")
        self.home = self.module.__module__.partition(".")[0]
        self._classes: dict[str, Any] = {}
        for name in ("Parameter", "Layer", "Ref", "Tape", "Gradients", "CustomFunction"):
            with suppress(Malformed, Unsupported):
                self._classes[name] = adapter.class_named(name)
        self.base_classes = self._classes.get("Layer", self.module).__mro__
        self.reference_holder = "Ref(...)" if "Ref" in self._classes else "weakref.ref(...)"
        tensor = adapter.from_numpy(np.zeros(1, np.float32))
        self._tensor = type(tensor)
        self._var = type(adapter.leaf(adapter.new_tape(), tensor, False))

    def _is_a(self, item: object, name: str) -> bool:
        return isinstance(item, self._classes.get(name, ()))

    def is_tensor(self, item: object) -> bool:
        return isinstance(item, (np.ndarray, np.generic, self._tensor))

    def is_float(self, item: Any) -> bool:
        return self.is_tensor(item) and self.view(item).dtype.kind == "f"

    def is_value(self, item: object) -> bool:
        return isinstance(item, self._var) or self.is_tensor(item)

    def view(self, tensor: Any) -> Array:
        plain = self.adapter.value(tensor) if isinstance(tensor, self._var) else tensor
        return np.asarray(self.adapter.to_numpy(plain) if type(plain) is self._tensor else plain)

    def like(self, tensor: Any, array: Array) -> Any:
        return self.adapter.from_numpy(array)

    def copy(self, tensor: Any) -> Any:
        return self.like(tensor, self.array(tensor))

    def is_immutable(self, tensor: Any) -> bool:
        return not self.view(tensor).flags.writeable

    def parameter_in(self, item: Any) -> Any:
        is_parameter = self._is_a(item, "Parameter")
        return getattr(item, self.adapter.native_name("value")) if is_parameter else None

    def is_reference(self, item: object) -> bool:
        # A Var leads to its tape, and so to the parameters of every model that was run on it.
        return isinstance(item, self._var) or any(
            self._is_a(item, name) for name in ("Ref", "Tape", "Gradients")
        )

    def registers(self, module: object) -> bool:
        return self._is_a(module, "Layer")

    def is_frozen(self, holder: Any, tensor: Any) -> bool:
        return not self.adapter.requires_grad(holder)

    def replace(self, model: Any, name: str, tensor: Any, value: Any) -> None:
        self.adapter.set_parameter(model, name, value)

    def run(self, model: Any, example: object) -> Pass:
        try:
            return self._run(model, example, "biuf")
        except Exception as error:
            # A forward may want its indices as Vars or as they are.
            arrays = graph.find("", example, self.is_tensor)
            if all(self.is_float(array) for _, array in arrays):
                raise
            try:
                return self._run(model, example, "f")
            except Exception:
                raise error from None

    def _run(self, model: Any, example: object, kinds: str) -> Pass:
        tape, inputs = self._watching_tape(), []

        def register(item: Any) -> Any:
            if not self.is_value(item):
                return item
            if self.view(item).dtype.kind in kinds:
                return self._constant(tape, self.view(item))
            inputs.append((item, self.copy(item)))
            return inputs[-1][1]

        forward = getattr(model, self.adapter.native_name("forward"))
        args, kwargs = converted(spread(forward, self.leading_arguments, example), register)
        found = graph.find("", forward(tape, *args, **kwargs), self.ends_search)
        return Pass(tape, inputs, [item for _, item in found if isinstance(item, self._var)])

    def _constant(self, tape: Any, array: Array) -> Any:
        return self.adapter.leaf(tape, self.adapter.from_numpy(np.array(array, np.float32)), False)

    def _watching_tape(self) -> Any:
        """A tape that notes what `var` is given, or a plain one if Tape is a final class."""
        base, name = self._classes["Tape"], self.adapter.native_name("var")
        given: list[Any] = []

        def var(tape: Any, value: Any) -> Any:
            given.append(value)
            return getattr(base, name)(tape, value)

        try:
            tape = type(base)(base.__name__, (base,), {name: var})()
        except TypeError:
            return self.adapter.new_tape()
        tape.given_to_var = given
        return tape

    def tracked_arrays(self, run: Pass) -> list[Any]:
        return [item for item in getattr(run.tape, "given_to_var", ()) if self.is_tensor(item)]

    def gradients(self, model: Any, run: Pass) -> Mapping[str, Any]:
        adapter, random = self.adapter, np.random.default_rng(0)
        sums = [
            adapter.sum(
                adapter.multiply(var, self._constant(run.tape, uneven(self.view(var), random)))
            )
            for var in run.outputs
            if adapter.tracked(var)
        ]
        if not sums:
            return {}
        run.gradients = adapter.backward(run.tape, reduce(adapter.add, sums))
        return adapter.gradients_by_name(run.gradients, model)

    def gradient_of(self, run: Pass, value: Any) -> Any:
        with suppress(Exception):  # An untracked value is refused.
            return self.adapter.gradient(run.gradients, value)
        return None

    def application(self, frame: FrameType) -> Application | None:
        if frame.f_code.co_argcount != 2:
            return None
        function, inputs, *_ = arguments_of(frame)
        if not self._is_a(function, "CustomFunction"):
            return None
        forward = getattr(function, self.adapter.native_name("forward"))
        # The mask is not known until the backward.
        is_start = frame.f_code is code_of(forward)
        return Application(function, inputs, [False] * len(inputs)) if is_start else None

    def function_inputs(self, examples: Sequence[Any]) -> tuple[list[Any], list[int]]:
        arrays = [self.array(example) for example in examples]
        for position, array in enumerate(arrays):
            if array.dtype.kind not in "biuf":
                raise TypeError(f"example input {position} is not an array of real numbers")
        positions = [position for position, array in enumerate(arrays) if self.is_float(array)]
        return [array.astype(np.float32) for array in arrays], positions

    def call(
        self, function: Any, examples: Sequence[Any], inputs: list[Any], mask: list[bool]
    ) -> Call:
        return _DirectCall(self, function, inputs, mask)


class _DirectCall(Call):
    """Calls the methods without a tape, whose copies and guards would hide what they do."""

    def __init__(
        self, framework: Package, function: Any, inputs: list[Array], mask: list[bool]
    ) -> None:
        self._adapter = framework.adapter
        self._function = function
        self._mask = mask
        self._shapes = [array.shape for array in inputs]
        self.arguments = [self._adapter.from_numpy(array.copy()) for array in inputs]
        output = framework.array(self._method("forward")(list(self.arguments)))
        if output.dtype.kind not in "biuf":
            raise TypeError("the output is not an array of real numbers")
        self.outputs = [self._adapter.from_numpy(output.astype(np.result_type(*inputs)))]
        self.differentiable = [True]

    def _method(self, name: str) -> Any:
        return getattr(self._function, self._adapter.native_name(name))

    def backward(self, upstreams: list[Array], contiguous: bool = True) -> Any:
        (array,) = upstreams
        array = array if contiguous else np.array([array, array], order="F")[0, ...]
        upstream = self._adapter.from_numpy(array)
        arguments, mask = list(self.arguments), list(self._mask)
        return self._method("backward")(arguments, self.outputs[0], upstream, mask)

    def declared_shape(self) -> tuple[int, ...]:
        return tuple(self._method("output_shape")(list(self._shapes)))
