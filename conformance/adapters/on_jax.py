"""What the frameworks that are built on JAX take from it: arrays and differentiation."""

from collections.abc import Callable, Mapping
from typing import Any

import jax

from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern
from conformance.adapters.probes import FunctionProbe
from conformance.protocol.tensor import Array

# With JAX's frames filtered out, its errors would seem to come from the adapter.
jax.config.update("jax_traceback_filtering", "off")


class JaxAdapter(Adapter):
    # To an error in a backward pass, JAX chains a copy that has the forward pass's stack.
    errors: Mapping[ErrorPattern, ErrorKind] = {
        (Exception, "is the source of the JAX operation"): "Other"
    }
    code_of: Mapping[str, str] = {"tape": "JAX", "custom": "JAX"}

    def from_numpy(self, array: Array) -> Any:
        return jax.device_put(array, may_alias=False)

    def is_tape_value(self, argument: Any) -> bool:
        return isinstance(argument, jax.core.Tracer)

    def function(self, probe: FunctionProbe) -> Any:
        def forward(*primals: Any) -> Any:
            inputs = [primal.value for primal in primals]
            output = probe.forward(inputs)
            return output, (inputs, output, [primal.perturbed for primal in primals])

        def backward(residuals: Any, upstream: Any) -> Any:
            inputs, output, perturbed = residuals
            return tuple(probe.backward(inputs, output, upstream, list(map(bool, perturbed))))

        def apply(*inputs: Any) -> Any:
            return probe.forward(inputs)

        apply.__name__ = apply.__qualname__ = probe.name
        function = jax.custom_vjp(apply)
        function.defvjp(forward, backward, symbolic_zeros=True)
        return function

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """jax.custom_vjp, with symbolic_zeros=True and outside jit"""
        return function(*inputs)

    def pullback(self, loss: Callable[..., Any], arguments: list[Any]) -> Callable[[], list[Any]]:
        """jax.vjp(loss, *arguments)"""
        value, pull = jax.vjp(loss, *arguments)
        return lambda: list(pull(jax.numpy.ones_like(value)))
