"""What PyTorch, and a framework that is built on it, takes from it: tensors and autograd."""

from collections.abc import Mapping
from typing import Any

import torch

from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern
from conformance.protocol.tensor import Array


class AutogradAdapter(Adapter):
    errors: Mapping[ErrorPattern, ErrorKind] = {RuntimeError: "Other"}

    def from_numpy(self, array: Array) -> Any:
        return torch.from_numpy(array)

    def to_numpy(self, tensor: Any) -> Any:
        return tensor.detach().numpy()

    def overwrite(self, tensor: Any, array: Array) -> bool:
        try:
            torch.Tensor.copy_(tensor, torch.from_numpy(array))
        except RuntimeError:
            return False
        return True

    def new_tape(self) -> list[Any]:
        return []  # PyTorch has no tape object. This holds the leaves, whose .grad it fills.

    def leaf(self, tape: Any, tensor: Any, tracked: bool) -> Any:
        """tensor.requires_grad_(tracked)"""
        tape.append(tensor.requires_grad_(tracked))
        return tape[-1]

    def tracked(self, var: Any) -> Any:
        """var.requires_grad"""
        return var.requires_grad

    def is_tape_value(self, argument: Any) -> Any:
        return argument.requires_grad

    def backward(self, tape: Any, loss: Any) -> Any:
        """loss.backward(retain_graph=True), with .grad cleared first"""
        for leaf in tape:
            leaf.grad = None
        loss.backward(retain_graph=True)

    def accumulate(self, tape: Any, loss: Any, gradients: Any) -> None:
        """loss.backward(retain_graph=True)"""
        loss.backward(retain_graph=True)

    def gradient(self, gradients: Any, var: Any) -> Any:
        """var.grad"""
        return var.grad
