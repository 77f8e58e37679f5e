"""The extras for PyTorch."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import nn

from conformance.adapters.torch import TorchAdapter
from conformance.author import graph
from conformance.author.arguments import converted, spread
from conformance.author.framework import Application, Call, Framework, Pass, Saved
from conformance.author.tracing import arguments_of, code_of
from conformance.author.values import uneven
from conformance.protocol.tensor import Array


class Torch(Framework):
    adapter = TorchAdapter()
    module = nn.Module
    base_classes = nn.Module.__mro__
    mode_setter = "train"
    flag_setter = "requires_grad_"
    reference_holder = "weakref.ref(...)"
    none_is_zero = True

    def __init__(self) -> None:
        self._leaves: list[Any] = []

    @contextmanager
    def recording(self) -> Iterator[None]:
        # Compiled code hides its layers, and each mode and freeze would compile it once more.
        may_compile = "torch._dynamo" in sys.modules
        eagerly = torch.compiler.set_stance("force_eager") if may_compile else nullcontext()
        with eagerly, torch.inference_mode(False), torch.enable_grad():
            yield

    def save(self, item: Any) -> Iterator[Saved]:
        if self.is_generator(item):
            yield _save_generator(item)
        elif nn.parameter.is_lazy(item):
            raise ValueError("the model has lazy parameters; run one forward before checking it")
        elif isinstance(item, torch.jit.ScriptModule):
            raise ValueError("TorchScript hides a module's state; check it before it is scripted")
        elif self.is_tensor(item) and item.is_meta:
            raise ValueError("a tensor on the meta device has no values; move it to a real one")
        elif self.is_tensor(item) and not item.is_inference():
            self._leaves += [item] if item.is_leaf else []
            yield _save_tensor(item)

    def attachments(self, item: Any) -> list[Any]:
        if not self.is_tensor(item):
            return []
        if item.is_leaf:
            return [item._post_accumulate_grad_hooks]
        return [self.parameter_in(item)]

    def random_state(self) -> list[Saved]:
        devices = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        return [_save_generator(each) for each in (torch.default_generator, *devices)]

    def is_generator(self, item: object) -> bool:
        return isinstance(item, torch.Generator)

    def is_tensor(self, item: object) -> bool:
        return isinstance(item, torch.Tensor)

    def is_float(self, item: Any) -> bool:
        return self.is_tensor(item) and item.is_floating_point()

    def view(self, tensor: Any) -> Array:
        if not self.is_tensor(tensor):
            return np.asarray(tensor)
        plain = _dense(tensor.detach()).cpu()
        if plain.is_floating_point() and plain.element_size() < 4:
            plain = plain.float()
        return np.asarray(plain.resolve_neg().numpy())

    def shape(self, tensor: Any) -> tuple[int, ...]:
        return tuple(tensor.shape)

    def like(self, tensor: Any, array: Array) -> Any:
        return _like(tensor, array)

    def rounding(self, tensor: Any) -> float:
        return float(torch.finfo(tensor.dtype).eps) if self.is_float(tensor) else 0.0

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
        while len(sources := self.sources(node)) == 1:
            node = sources[0]
        source: Any = getattr(node, "variable", None)
        is_whole = isinstance(source, nn.Parameter) and source.numel() == item.numel()
        return source if is_whole else None

    def is_reference(self, item: object) -> bool:
        return isinstance(item, torch.optim.Optimizer)

    def set_mode(self, module: Any, training: bool) -> None:
        (module.train if training else module.eval)()

    def is_time_first(self, module: Any) -> bool:
        return vars(module).get("batch_first") is False

    def has_momentum(self, module: Any) -> bool:
        return isinstance(module, nn.modules.batchnorm._NormBase) and module.track_running_stats

    def optimized(self, optimizer: Any) -> list[Any]:
        if not hasattr(optimizer, "param_groups"):
            raise TypeError(f"optimizer= takes optimizers, not a {type(optimizer).__name__}")
        return [each for group in optimizer.param_groups for each in group["params"]]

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

        def tensors(held: object) -> list[tuple[str, Any]]:
            found = graph.find("", held, self.ends_search)
            return [(path, item) for path, item in found if self.is_tensor(item)]

        args, kwargs = converted(spread(model.forward, self.leading_arguments, example), fresh)
        before = [(path, self.copy(item), item) for path, item in tensors((args, kwargs))]
        outputs = [item for _, item in tensors(model(*args, **kwargs))]
        # A forward may also put another tensor in the place of one, as in a dict.
        after = dict(tensors((args, kwargs)))
        return Pass(None, [(old, after.get(path, item)) for path, old, item in before], outputs)

    def gradients(self, model: Any, run: Pass) -> Mapping[str, Any]:
        outputs = [_dense(each) for each in run.outputs if each.requires_grad]
        listing = list(self.adapter.named_parameters(model))
        # The snapshot has what is cleared here. Such a hook may step an optimizer.
        for leaf in (*self._leaves, *(parameter for _, parameter in listing)):
            leaf.grad = None
            (leaf._post_accumulate_grad_hooks or {}).clear()
        random = np.random.default_rng(0)
        upstreams = [self.like(each, uneven(self.view(each), random)) for each in outputs]
        # No snapshot has a parameter that the forward finds in a global or in its class.
        listed = {id(each) for _, each in listing}
        behind = self.parameters_behind(outputs, set())
        outside = [(each, each.grad) for each in behind if id(each) not in listed]
        try:
            for parameter, _ in outside:
                parameter.grad = None
            # The model may hold a part of a graph that its caller has yet to run backwards.
            torch.autograd.backward(outputs, upstreams, retain_graph=True)
        finally:
            for parameter, gradient in outside:
                parameter.grad = gradient
        found = {name: each.grad for name, each in listing if each.grad is not None}
        for _, parameter in listing:
            parameter.grad = None
        return found

    def hides_values(self) -> bool:
        return bool(torch._C._are_functorch_transforms_active())

    def keep_gradient(self, value: Any) -> None:
        if value.requires_grad:
            value.retain_grad()

    def gradient_of(self, run: Pass, value: Any) -> Any:
        return value.grad

    def graph_node(self, item: Any) -> Any:
        # A view of a parameter follows it, and serves any number of steps.
        is_computed = self.is_tensor(item) and (item._base is None or not item._base.is_leaf)
        return item.grad_fn if is_computed else None

    def sources(self, node: Any) -> list[Any]:
        return [each for each, _ in node.next_functions if each]

    def parameters_behind(self, values: Sequence[Any], seen: set[Any]) -> list[Any]:
        pending, leaves = [each.grad_fn for each in values], []
        while pending:
            if (node := pending.pop()) is not None and node not in seen:
                seen.add(node)
                leaves.append(getattr(node, "variable", None))
                pending += self.sources(node)
        return [each for each in leaves if isinstance(each, nn.Parameter)]

    def application(self, frame: FrameType) -> Application | None:
        if not frame.f_code.co_argcount:
            return None
        context = frame.f_locals.get(frame.f_code.co_varnames[0])
        if not issubclass(type(context), torch.autograd.function.BackwardCFunction):
            return None
        function: Any = context._forward_cls  # type: ignore[union-attr]
        home = function.forward.__module__
        if home.startswith("torch.") and home != "torch._library.autograd":
            return None
        _, *arguments = arguments_of(frame)
        if frame.f_code is code_of(function.setup_context):
            arguments = arguments[0]
        elif frame.f_code is not code_of(function.forward):
            return None
        return Application(function, arguments, context.needs_input_grad)  # type: ignore[union-attr]

    def function_name(self, function: Any) -> str:
        if hasattr(function, "apply"):
            return super().function_name(function).removeprefix("GeneratedBackwardFor_")
        return str(_operator(function))

    def function_inputs(self, examples: Sequence[Any]) -> tuple[list[Any], list[int]]:
        inputs = [self.array(each) if _has_slope(each) else each for each in examples]
        return inputs, [position for position, each in enumerate(examples) if _has_slope(each)]

    def call(
        self, function: Any, examples: Sequence[Any], inputs: list[Any], mask: list[bool]
    ) -> Call:
        return _AppliedCall(function, examples, inputs, mask)


def is_function(subject: object) -> bool:
    cls = subject if isinstance(subject, type) else type(subject)
    operators = (torch.library.CustomOpDef, torch._ops.OpOverload, torch._ops.OpOverloadPacket)
    return issubclass(cls, torch.autograd.Function) or isinstance(subject, operators)


def _operator(function: Any) -> Any:
    """The one overload that a custom_op, or a name under torch.ops, stands for."""
    return getattr(function, "_opoverload", None) or getattr(function, "default", function)


def _has_slope(item: Any) -> bool:
    return isinstance(item, torch.Tensor) and (item.is_floating_point() or item.is_complex())


def _dense(tensor: Any) -> Any:
    """The elements in an ordinary real tensor. A complex one gains a last axis of two."""
    if tensor.is_nested:
        tensor = torch.cat([each.flatten() for each in tensor.unbind()])
    tensor = (tensor.dequantize() if tensor.is_quantized else tensor).to_dense()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _like(tensor: Any, array: Array) -> Any:
    plain = torch.from_numpy(array)
    return (torch.view_as_complex(plain.contiguous()) if tensor.is_complex() else plain).to(tensor)


def _scattered(tensor: Any) -> Any:
    """The same values, with gaps between them and the axes in reverse order in memory."""
    spaced = tensor.new_zeros((*tensor.shape[::-1], 2))[..., 0]
    return spaced.permute(tuple(reversed(range(tensor.ndim)))).copy_(tensor)


class _AppliedCall(Call):
    def __init__(
        self, function: Any, examples: Sequence[Any], inputs: list[Any], mask: list[bool]
    ) -> None:
        self._leaves: dict[int, Any] = {}
        self.arguments = []
        for position, (example, value) in enumerate(zip(examples, inputs, strict=True)):
            if _has_slope(example):
                value = torch.tensor(value, device=example.device)
                value = torch.view_as_complex(value.contiguous()) if example.is_complex() else value
                if mask[position]:
                    self._leaves[position] = value.requires_grad_()
            # A clone is no leaf, so the function may write to it and say so with mark_dirty.
            self.arguments.append(value.clone() if isinstance(value, torch.Tensor) else value)
        is_class = hasattr(function, "apply")
        output = (function.apply if is_class else function)(*self.arguments)
        returned = output if isinstance(output, tuple | list) else [output]
        self.outputs = [each for each in returned if isinstance(each, torch.Tensor)]
        self.differentiable = [each.requires_grad for each in self.outputs]
        declared = [] if is_class else _operator(function)._schema.arguments
        self.overwritten = [position for position, each in enumerate(declared) if each.is_write]
        self.overwritten += [
            position
            for position, argument in enumerate(self.arguments)
            if any(argument is each for each in self.outputs)
        ]

    def backward(self, upstreams: list[Array], contiguous: bool = True) -> Any:
        outputs = [o for o, flag in zip(self.outputs, self.differentiable, strict=True) if flag]
        given = [_like(o, u) for o, u in zip(outputs, upstreams, strict=True)]
        for leaf in self._leaves.values():
            leaf.grad = None
        given = given if contiguous else [_scattered(each) for each in given]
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
    is_leaf, is_dense = tensor.is_leaf, tensor.layout == torch.strided and not tensor.is_nested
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
