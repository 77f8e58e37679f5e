"""PyTorch's other documented ways to load, copy and apply a custom gradient."""

import io
from collections.abc import Mapping
from typing import Any

import torch

from conformance.adapters.errors import Unsupported, refuse_options
from conformance.adapters.interface import Adapter
from conformance.adapters.probes import FunctionProbe


class Assigning(Adapter):
    logged_calls = ("set_requires_grad", "forward", "hook", "function")  # It calls no copy_.

    def state_dict(self, module: Any) -> Any:
        """module.state_dict(keep_vars=True)"""
        return module.state_dict(keep_vars=True)

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """module.load_state_dict(state, assign=True)"""
        module.load_state_dict(state, assign=True)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """module.load_state_dict(torch.load(path, weights_only=True), assign=True)"""
        refuse_options(rename, ignore)
        return module.load_state_dict(torch.load(path, weights_only=True), assign=True)


class Lenient(Adapter):
    lenient = ("load_state_dict", "load")

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """module.load_state_dict(state, strict=False)"""
        module.load_state_dict(state, strict=False)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """module.load_state_dict(torch.load(path, weights_only=True), strict=False)"""
        refuse_options(rename, ignore)
        return module.load_state_dict(torch.load(path, weights_only=True), strict=False)


class WholeModel(Adapter):
    def copy(self, module: Any, how: str) -> Any:
        """torch.save(module, file), and torch.load(file, weights_only=False)"""
        if how != "pickle":
            raise Unsupported("torch.save pickles", moot=True)
        torch.save(module, file := io.BytesIO())
        return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


class WithSetupContext(Adapter):
    def function(self, probe: FunctionProbe) -> Any:
        def forward(*inputs: Any) -> Any:
            output = probe.forward(inputs)
            return output.view_as(output) if output is inputs[0] else output  # as its docs ask

        def setup_context(context: Any, inputs: Any, output: Any) -> None:
            context.save_for_backward(output, *inputs)

        methods = {"forward": staticmethod(forward), "setup_context": staticmethod(setup_context)}
        return type(probe.name, (super().function(probe),), methods)

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """function.apply(*inputs), of a Function with setup_context"""
        return function.apply(*inputs)


ROUTES = {
    "assigning": Assigning,
    "lenient": Lenient,
    "whole model": WholeModel,
    "setup_context": WithSetupContext,
}
