"""Keras on its JAX backend."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import jax

from conformance.adapters.on_jax import JaxAdapter
from conformance.adapters.probes import FunctionProbe

os.environ["KERAS_BACKEND"] = "jax"  # Keras reads this once, when it is imported.

import keras

from conformance.adapters.keras_layers import KerasLayers
from conformance.adapters.keras_models import dotted


class KerasAdapter(KerasLayers, JaxAdapter):
    name = "keras"
    version = f"{keras.__version__} (jax {jax.__version__})"
    traces_functions = True

    def function(self, probe: FunctionProbe) -> Any:
        def forward(*inputs: Any) -> Any:
            output = probe.forward(inputs)
            return output, lambda upstream: tuple(probe.backward(inputs, output, upstream, None))

        forward.__name__ = forward.__qualname__ = probe.name
        return keras.ops.custom_gradient(forward)

    def differentiate(
        self, module: Any, loss: Callable[[Any, Any], Any], input: Any
    ) -> tuple[Any, Mapping[str, Any]]:
        """jax.grad over layer.trainable_variables, in a keras.StatelessScope"""
        variables = module.trainable_variables

        def stateless(values: list[Any], input: Any) -> Any:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return loss(module, input)

        values = [variable.value for variable in variables]
        gradients, of_input = jax.grad(stateless, argnums=(0, 1))(values, input)
        return of_input, {dotted(v.path): g for v, g in zip(variables, gradients, strict=True)}

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.apply(gradients, layer.trainable_variables)"""
        variables = module.trainable_variables
        optimizer.apply([gradients[dotted(each.path)] for each in variables], variables)
