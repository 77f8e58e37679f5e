"""The extras for any package that has the interface in SPEC.md."""

from collections.abc import Sequence
from functools import reduce
from types import ModuleType
from typing import Any

import numpy as np

from conformance.adapters.package import PackageAdapter
from conformance.author import graph
from conformance.author.arguments import converted, spread
from conformance.author.framework import Call, Framework, Pass
from conformance.protocol.tensor import Array


class Package(Framework):
    pairs = (
        ("named_parameters", "set_parameter"),
        ("set_training", "training"),
        ("set_requires_grad", "requires_grad"),
        ("children", "children_mut"),
    )
    mode_setter = "set_training"
    flag_setter = "set_requires_grad"
    none_is_zero = False

    def __init__(self, package: ModuleType) -> None:
        self.adapter = PackageAdapter(package)
        self.home = package.__name__.partition(".")[0]
        self.module = package.Module
        self.reference_holder = "Ref(...)" if hasattr(package, "Ref") else "weakref.ref(...)"
        self._package = package
        self._var = type(self.adapter.leaf(package.Tape(), np.zeros(1, np.float32), False))

    def _is_a(self, item: object, name: str) -> bool:
        return isinstance(item, getattr(self._package, name, ()))

    def is_tensor(self, item: object) -> bool:
        return isinstance(item, np.ndarray | np.generic)

    def is_float(self, item: Any) -> bool:
        return self.is_tensor(item) and item.dtype.kind == "f"

    def array(self, tensor: Any) -> Array:
        return np.array(self._plain(tensor))

    def copy(self, tensor: Any) -> Any:
        return np.array(tensor)

    def _plain(self, item: Any) -> Any:
        return self.adapter.value(item) if isinstance(item, self._var) else item

    def parameter_in(self, item: Any) -> Any:
        return item.value if self._is_a(item, "Parameter") else None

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
        tape = self._watching_tape()

        def register(item: Any) -> Any:
            item = self._plain(item)
            if not self.is_tensor(item):
                return item
            if item.dtype.kind not in kinds:
                return item.copy()
            return self.adapter.leaf(tape, np.array(item, np.float32), False)

        args, kwargs = converted(spread(model.forward, 1, example), register)
        output = model.forward(tape, *args, **kwargs)
        found = graph.find("", output, lambda item: isinstance(item, self._var | self.module))
        return Pass(tape, [item for _, item in found if isinstance(item, self._var)])

    def _watching_tape(self) -> Any:
        """A tape that notes what `var` is given, or a plain one if Tape is a final class."""
        base = self._package.Tape
        given: list[Any] = []

        def var(tape: Any, value: Any) -> Any:
            given.append(value)
            return base.var(tape, value)

        try:
            return type(base)(base.__name__, (base,), {"var": var, "given_to_var": given})()
        except TypeError:
            return self.adapter.new_tape()

    def tracked_arrays(self, run: Pass) -> list[Any]:
        return [item for item in getattr(run.tape, "given_to_var", ()) if self.is_tensor(item)]

    def reached(self, model: Any, run: Pass) -> set[str]:
        sums = [self.adapter.sum(var) for var in run.outputs if self.adapter.tracked(var)]
        if not sums:
            return set()
        gradients = self.adapter.backward(run.tape, reduce(self.adapter.add, sums))
        return set(self.adapter.gradients_by_name(gradients, model))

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
        return _DirectCall(function, inputs, mask)


class _DirectCall(Call):
    """Calls the methods without a tape, whose copies and guards would hide what they do."""

    def __init__(self, function: Any, inputs: list[Array], mask: list[bool]) -> None:
        self._function = function
        self._mask = mask
        self._shapes = [array.shape for array in inputs]
        self.arguments = [array.copy() for array in inputs]
        output = np.array(function.forward(list(self.arguments)))
        if output.dtype.kind not in "biuf":
            raise TypeError("the output is not an array of real numbers")
        self.outputs = [output.astype(np.result_type(*inputs))]
        self.differentiable = [True]

    def backward(self, upstreams: list[Array]) -> Any:
        arguments, mask = list(self.arguments), list(self._mask)
        return self._function.backward(arguments, self.outputs[0], upstreams[0], mask)

    def declared_shape(self) -> tuple[int, ...]:
        return tuple(self._function.output_shape(list(self._shapes)))
