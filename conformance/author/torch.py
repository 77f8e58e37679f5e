"""The extras for PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from conformance.adapters.torch import TorchAdapter
from conformance.author import graph
from conformance.author.arguments import converted, spread
from conformance.author.framework import Call, Framework, Pass, Saved
from conformance.protocol.tensor import Array


class Torch(Framework):
    adapter = TorchAdapter()
    module = nn.Module
    mode_setter = "train"
    flag_setter = "requires_grad_"
    reference_holder = "weakref.ref(...)"
    none_is_zero = True

    @contextmanager
    def recording(self) -> Iterator[None]:
        with torch.inference_mode(False), torch.enable_grad():
            yield

    def save(self, item: Any) -> Iterator[Saved]:
        if isinstance(item, torch.Generator):
            yield _save_generator(item)
        elif nn.parameter.is_lazy(item):
            raise ValueError("the model has lazy parameters; run one forward before checking it")
        elif isinstance(item, torch.jit.ScriptModule):
            raise ValueError("TorchScript hides a module's state; check it before it is scripted")
        elif self.is_tensor(item) and item.is_meta:
            raise ValueError("a tensor on the meta device has no values; move it to a real one")
        elif self.is_tensor(item) and not item.is_inference():
            yield _save_tensor(item)

    def attachments(self, item: Any) -> list[Any]:
        if not self.is_tensor(item):
            return []
        if item.is_leaf:
            return [item.grad, item._post_accumulate_grad_hooks]
        return [self.parameter_in(item)]

    def random_state(self) -> list[Saved]:
        devices = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        return [_save_generator(each) for each in (torch.default_generator, *devices)]

    def is_tensor(self, item: object) -> bool:
        return isinstance(item, torch.Tensor)

    def is_float(self, item: Any) -> bool:
        return self.is_tensor(item) and item.is_floating_point()

    def array(self, tensor: Any) -> Array:
        if not self.is_tensor(tensor):
            return np.array(tensor)
        plain = (tensor.dequantize() if tensor.is_quantized else tensor).detach().cpu().to_dense()
        if plain.is_floating_point() and plain.element_size() < 4:
            plain = plain.float()
        return np.array(self.adapter.to_numpy(plain.resolve_conj()))

    def copy(self, tensor: Any) -> Any:
        return tensor.detach().clone()

    def parameter_in(self, item: Any) -> Any:
        if not self.is_tensor(item):
            return None
        if item.is_leaf:
            return item if isinstance(item, nn.Parameter) or item.requires_grad else None
        # Parameter(...).to(dtype) or Parameter(...) * 0.1 gives a plain tensor, and the
        # Parameter lives on only at the end of its graph.
        node = item.grad_fn
        while len(sources := [each for each, _ in node.next_functions if each]) == 1:
            node = sources[0]
        source: Any = getattr(node, "variable", None)
        is_whole = isinstance(source, nn.Parameter) and source.numel() == item.numel()
        return source if is_whole else None

    def is_reference(self, item: object) -> bool:
        return isinstance(item, torch.optim.Optimizer)

    def registers(self, module: object) -> bool:
        return True

    def is_frozen(self, holder: Any, tensor: Any) -> bool:
        return not tensor.requires_grad

    def replace(self, model: Any, name: str, tensor: Any, value: Any) -> None:
        with torch.no_grad():
            tensor.copy_(value)

    def run(self, model: Any, example: object) -> Pass:
        def fresh(item: Any) -> Any:
            if not self.is_tensor(item):
                return item
            # Cut off from the caller's graph, whose gradients must not change.
            return self.copy(item).requires_grad_(item.requires_grad).clone()

        args, kwargs = converted(spread(model.forward, 0, example), fresh)
        output = model(*args, **kwargs)
        found = graph.find("", output, lambda item: isinstance(item, torch.Tensor | nn.Module))
        return Pass(self.adapter.new_tape(), [item for _, item in found if self.is_tensor(item)])

    def reached(self, model: Any, run: Pass) -> set[str]:
        sums = [output.sum().real.cpu() for output in run.outputs if output.requires_grad]
        if not sums:
            return set()
        listing = list(self.adapter.named_parameters(model))
        for _, parameter in listing:
            run.tape.append(parameter)
            # Such a hook may step an optimizer and clear the gradient. The snapshot has it.
            (parameter._post_accumulate_grad_hooks or {}).clear()
        self.adapter.backward(run.tape, sum(sums))
        return {name for name, each in listing if self.adapter.gradient(None, each) is not None}

    def function_inputs(self, examples: Sequence[Any]) -> tuple[list[Any], list[int]]:
        inputs = [self.array(each) if self.is_float(each) else each for each in examples]
        return inputs, [position for position, each in enumerate(examples) if self.is_float(each)]

    def call(
        self, function: Any, examples: Sequence[Any], inputs: list[Any], mask: list[bool]
    ) -> Call:
        return _AppliedCall(self, function, examples, inputs, mask)


class _AppliedCall(Call):
    def __init__(
        self,
        framework: Torch,
        function: Any,
        examples: Sequence[Any],
        inputs: list[Any],
        mask: list[bool],
    ) -> None:
        self._leaves: dict[int, Any] = {}
        self.arguments = []
        for position, (example, value) in enumerate(zip(examples, inputs, strict=True)):
            if framework.is_float(example):
                value = torch.tensor(value, device=example.device, requires_grad=mask[position])
                if mask[position]:
                    self._leaves[position] = value
            # A clone is no leaf, so the function may write to it and say so with mark_dirty.
            self.arguments.append(value.clone() if framework.is_tensor(value) else value)
        output = framework.adapter.custom(None, function, self.arguments)
        returned = output if isinstance(output, tuple | list) else [output]
        self.outputs = [each for each in returned if framework.is_tensor(each)]
        self.differentiable = [framework.is_float(o) and o.requires_grad for o in self.outputs]
        self.overwritten = [
            position
            for position, argument in enumerate(self.arguments)
            if any(argument is each for each in self.outputs)
        ]

    def backward(self, upstreams: list[Array]) -> Any:
        outputs = [o for o, flag in zip(self.outputs, self.differentiable, strict=True) if flag]
        given = [torch.from_numpy(u).to(o) for u, o in zip(upstreams, outputs, strict=True)]
        for leaf in self._leaves.values():
            leaf.grad = None
        torch.autograd.backward(outputs, given, retain_graph=True)
        found = {position: leaf.grad for position, leaf in self._leaves.items()}
        return [found.get(position) for position in range(len(self.arguments))]


def _save_generator(generator: Any) -> Saved:
    before = generator.get_state()
    return Saved(
        lambda: [] if torch.equal(generator.get_state(), before) else [""],
        lambda: generator.set_state(before),
    )


def _save_tensor(tensor: Any) -> Saved:
    data, values, version = tensor.data, tensor.detach().clone(), tensor._version
    flag, gradient = tensor.requires_grad, tensor.grad if tensor.is_leaf else None
    is_leaf, is_dense = tensor.is_leaf, tensor.layout == torch.strided
    # With its version put back too, a graph that the caller has yet to run backwards stays valid.
    versions = torch.autograd._unsafe_preserve_version_counter(tensor)

    def has_its_values() -> bool:
        if not is_dense:
            return bool(tensor._version == version)
        if torch.equal(data, values):
            return True
        return not data.is_quantized and bool(torch.isclose(data, values, 0, 0, True).all())

    def changes() -> list[str]:
        same = (
            (tensor._version, tensor.requires_grad) == (version, flag)
            and (not is_leaf or (tensor.is_leaf and tensor.grad is gradient))
            and (not is_dense or (tensor.data_ptr(), tensor.shape) == (data.data_ptr(), data.shape))
            and has_its_values()
        )
        return [] if same else [""]

    def restore() -> None:
        if not has_its_values():
            data.copy_(values)
        if is_leaf:
            if not tensor.is_leaf:
                tensor.detach_()
            tensor.data, tensor.requires_grad, tensor.grad = data, flag, gradient
        versions.__exit__()

    return Saved(changes, restore)
