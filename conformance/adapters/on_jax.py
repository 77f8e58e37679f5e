"""What the frameworks that are built on JAX take from it: arrays and differentiation."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import jax

from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern
from conformance.protocol.tensor import Array

# With JAX's frames filtered out, its errors would seem to come from the adapter.
jax.config.update("jax_traceback_filtering", "off")
# A case compiles tiny kernels for shapes that no other has, and runs each once.
jax.config.update("jax_disable_most_optimizations", True)
if (0, 8) <= jax.__version_info__[:2] <= (0, 10):  # XLA aborts on a flag that it doesn't know.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")


class JaxAdapter(Adapter):
    # To an error in a backward pass, JAX chains a copy that has the forward pass's stack.
    errors: Mapping[ErrorPattern, ErrorKind] = {
        (Exception, "is the source of the JAX operation"): "Other"
    }
    is_slow = True
    code_of: Mapping[str, str] = {"tape": "JAX"}

    def from_numpy(self, array: Array) -> Any:
        return jax.device_put(array.copy())  # Or the immutable array may share its memory.

    def is_tape_value(self, argument: Any) -> bool:
        return isinstance(argument, jax.core.Tracer)

    def pullback(self, loss: Callable[..., Any], arguments: list[Any]) -> Callable[[], list[Any]]:
        """jax.vjp(loss, *arguments)"""
        value, pull = jax.vjp(loss, *arguments)
        return lambda: list(pull(jax.numpy.ones_like(value)))
