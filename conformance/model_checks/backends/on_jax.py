"""What the frameworks that are built on JAX take from it: arrays and differentiation."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conformance.model_checks.backends.base import Step
from conformance.model_checks.backends.pure import PureBackend, Values
from conformance.protocol.tensor import Array

ARRAYS = (jax.Array, jax.core.Tracer)
_BRANCHES = {"__bool__", "__int__", "__index__", "_item", "tolist"}


def is_key(item: Any) -> bool:
    return isinstance(item, ARRAYS) and jnp.issubdtype(item.dtype, jax.dtypes.prng_key)


class JaxBackend(PureBackend):
    ops = jnp

    def isolated(self) -> AbstractContextManager[object]:
        # Compiled code hides its layers, may free its arguments, and is compiled for each copy.
        context: AbstractContextManager[object] = jax.disable_jit()
        return context

    def is_tensor(self, item: object) -> bool:
        if not super().is_tensor(item):
            return False
        return isinstance(plain := self.unwrapped(item), ARRAYS) and not is_key(plain)

    def clone(self, tensor: Any, copy_of: Callable[[Any], Any], memo: dict[Any, Any]) -> Any:
        """An array never changes. A variable is made empty, and the copier fills it."""
        return tensor if isinstance(tensor, ARRAYS) else object.__new__(type(tensor))

    def to_numpy(self, array: Any) -> Array:
        if not isinstance(array, jax.core.Tracer):
            return np.asarray(array)
        if not hasattr(array, "batch_dim"):
            raise RuntimeError("a traced array has no values")
        # Under vmap it stands for a batch, whose axes go first.
        whole, inner = self.to_numpy(array.val), array.val.ndim
        if array.batch_dim is None:
            return whole
        return np.moveaxis(whole, whole.ndim - inner + array.batch_dim, whole.ndim - inner)

    def native(self, array: Array) -> Any:
        return jax.device_put(np.array(array))

    def grad(self, function: Callable[[Values], Any], values: Values) -> Values:
        found = jax.grad(function)(values)
        return {name: x.conj() if jnp.iscomplexobj(x) else x for name, x in found.items()}

    def recognize(self, frame: FrameType) -> Step | None:
        code, home = frame.f_code, frame.f_globals.get("__name__", "")
        if code.co_name == "stop_gradient":
            return "detach"
        if code.co_name in _BRANCHES and home == "jax._src.array":
            return "branch"
        is_dropout = "dropout" in code.co_qualname.lower() and self.traits.is_built_in(home)
        return "dropout" if is_dropout else None
