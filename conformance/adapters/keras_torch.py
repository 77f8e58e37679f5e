"""Keras on its PyTorch backend."""

import os
from collections.abc import Mapping
from typing import Any

import torch

from conformance.adapters.errors import Unsupported
from conformance.adapters.interface import Adapter, Listing
from conformance.adapters.on_torch import AutogradAdapter
from conformance.adapters.probes import FunctionProbe

os.environ["KERAS_BACKEND"] = "torch"  # Keras reads this once, when it is imported.

import keras

from conformance.adapters.keras_layers import KerasLayers
from conformance.adapters.keras_models import dotted, in_use


class AsTorchModule(Adapter):
    """Keras's guide lets a layer be trained as a torch.nn.Module."""

    def named_parameters(self, module: Any) -> Listing:
        """layer.named_parameters(), which is PyTorch's"""
        return [(dotted(name), parameter) for name, parameter in in_use(module).named_parameters()]

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """layer.named_parameters(), which is PyTorch's"""
        raise Unsupported("a layer that PyTorch can list is built, and so locked", moot=True)

    def gradients_by_name(self, gradients: Any, module: Any) -> Mapping[str, Any]:
        """.grad of each of layer.named_parameters()"""
        found = {name: parameter.grad for name, parameter in self.named_parameters(module)}
        _clear_gradients(module)
        return found


class KerasTorchAdapter(KerasLayers, AutogradAdapter):
    name = "keras-torch"
    version = f"{keras.__version__} (torch {torch.__version__})"
    code_of: Mapping[str, str] = {"tape": "PyTorch"}
    routes: Mapping[str, type[Adapter]] = {**KerasLayers.routes, "torch.nn.Module": AsTorchModule}

    def to_numpy(self, tensor: Any) -> Any:
        return super().to_numpy(tensor.value if isinstance(tensor, keras.Variable) else tensor)

    def function(self, probe: FunctionProbe) -> Any:
        def forward(*inputs: Any) -> Any:
            output = probe.forward(inputs)

            def backward(*saved: Any, upstream: Any) -> Any:
                return tuple(probe.backward(saved, output, upstream, None))

            return output, backward

        forward.__name__ = forward.__qualname__ = probe.name
        return keras.ops.custom_gradient(forward)

    def gradients_by_name(self, gradients: Any, module: Any) -> Mapping[str, Any]:
        """.value.grad of each of layer.trainable_weights"""
        found = {dotted(weight.path): weight.value.grad for weight in module.trainable_weights}
        _clear_gradients(module)
        return found

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.apply(gradients, layer.trainable_weights)"""
        weights = module.trainable_weights
        with torch.no_grad():
            optimizer.apply([weight.value.grad for weight in weights], weights)
        _clear_gradients(module)


def _clear_gradients(module: Any) -> None:
    for weight in module.weights:
        weight.value.grad = None
