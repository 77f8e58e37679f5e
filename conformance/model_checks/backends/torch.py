"""The backend for PyTorch."""

import copy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import nn
from torch.distributions import Distribution
from torch.nn.utils import parametrize

from conformance.model_checks.backends import torch_devices, torch_functions, torch_operations
from conformance.model_checks.backends.base import (
    Backend,
    FunctionResult,
    LayerInfo,
    Listing,
    Observer,
    Repairs,
    RunResult,
    Step,
    Traits,
)
from conformance.model_checks.errors import ModelError, UnsafeModel, users_code
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.example import Example
from conformance.model_checks.harness.values import uneven
from conformance.protocol.tensor import Array

_SHARDED = "its weights are sharded; check it before it is wrapped"


class TorchBackend(Backend):
    traits = Traits(
        name="PyTorch",
        layer=nn.Module,
        tensors=(torch.Tensor,),
        references=(torch.optim.Optimizer,),
        bases=(*nn.Module.__mro__, *torch.autograd.Function.__mro__),
        forward="forward",
        mode_getter="training",
        repairs=Repairs(),
        mode_setter="train",
        flag_setter="requires_grad_",
        none_is_zero=True,
        has_meta_device=True,
        has_float64=True,
        norms=(nn.modules.batchnorm._NormBase,),
        generators=(torch.Generator,),
        unsafe={
            "ScriptModule": "TorchScript hides its state; check it before it is scripted",
            "DistributedDataParallel": "it talks to other processes; check its `.module`",
            "FullyShardedDataParallel": _SHARDED,
            "FSDPModule": _SHARDED,
        },
    )

    @contextmanager
    def isolated(self) -> Iterator[None]:
        with ExitStack() as stack:
            # Compiled code hides its layers, and each copy would compile it once more.
            if "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            # These two caches would go on giving the weights as they were before a change.
            stack.enter_context(patch.multiple(parametrize, _cache_enabled=0, _cache={}))
            stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
            torch.set_autocast_cache_enabled(False)
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
            yield

    def global_generators(self) -> list[Any]:
        devices = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        return [torch.default_generator, *devices]

    def forgives(self, model: Any) -> bool:
        return all(each.is_cpu for _, each in self.describe(model).parameters)

    @contextmanager
    def fresh_memory_marked(self) -> Iterator[object]:
        # PyTorch fills it so in deterministic mode. The public switch would import the compiler.
        switch = torch._C._set_deterministic_algorithms
        was_on = torch.are_deterministic_algorithms_enabled()
        warned = torch.is_deterministic_algorithms_warn_only_enabled()
        with ExitStack() as stack:
            stack.callback(switch, was_on, warn_only=warned)
            switch(True, warn_only=True)
            yield stack.enter_context(super().fresh_memory_marked())

    def native(self, array: Array) -> Any:
        return torch.tensor(array)

    def clone(self, tensor: Any, copy_of: Callable[[Any], Any], memo: dict[Any, Any]) -> Any:
        if nn.parameter.is_lazy(tensor):
            raise UnsafeModel("the model has lazy parameters; run one forward before checking it")
        if tensor.is_meta:
            raise UnsafeModel("a tensor on the meta device has no values; move it to a real one")
        if _is_distributed(tensor) and tensor.device_mesh.size() > 1:
            raise UnsafeModel(f"the model cannot be checked: {_SHARDED}")
        if not tensor.is_leaf and not self.sources(tensor) and _is_plain(tensor.detach()):
            layout = tensor.shape, tensor.stride(), tensor.storage_offset()
            return copy_of(tensor._base).as_strided(*layout)
        data = tensor.detach()
        # Only a deep copy keeps two tensors in one memory, but it would copy a whole data set
        # for a few rows of it.
        is_whole = _is_plain(data) and data.untyped_storage().nbytes() <= 1024 * data.nbytes
        data = copy.deepcopy(data, memo) if is_whole else data.clone()
        if not tensor.is_leaf:
            source = self.parameter_in(tensor)
            start = data.requires_grad_() if source is None else copy_of(source)
            computed = start.clone() if source is None else start.reshape(data.shape).to(data) * 1
            computed.detach().copy_(data.detach())
            return computed
        if type(data) is not type(tensor):
            data = torch.Tensor._make_subclass(type(tensor), data)
        data.requires_grad_(tensor.requires_grad)
        for hook in (tensor._backward_hooks or {}).values() if tensor.requires_grad else ():
            data.register_hook(copy_of(hook))
        return data

    def array(self, tensor: Any) -> Array:
        return _shared(_dense(tensor.detach()).clone())

    def tensor(self, array: Array, like: Any) -> Any:
        plain = torch_functions.like(like, array)
        if _is_distributed(like):
            return type(like).from_local(plain, like.device_mesh, like.placements)
        return plain

    def rounding(self, tensor: Any) -> float:
        if not (tensor.is_floating_point() or tensor.is_complex()):
            return 0.0
        # On a GPU, float32 may be TF32, which has the digits of float16.
        is_tf32 = tensor.is_cuda and tensor.dtype == torch.float32
        return float(torch.finfo(torch.float16 if is_tf32 else tensor.dtype).eps)

    def parameter_in(self, item: Any) -> Any:
        if not self.is_tensor(item):
            return None
        if item.is_leaf:
            return item if isinstance(item, nn.Parameter) or item.requires_grad else None
        # Parameter(...).to(dtype) or Parameter(...) * 0.1 gives a plain tensor, and the
        # Parameter lives on only at the end of its graph.
        source = item.grad_fn
        while not self.is_tensor(source) and len(sources := self.sources(source)) == 1:
            (source,) = sources
        is_whole = isinstance(source, nn.Parameter) and source.numel() == item.numel()
        return source if is_whole else None

    def describe(self, layer: Any) -> LayerInfo:
        info = LayerInfo(layer, training=bool(vars(layer).get("training")))
        info.buffers = objects.buffers(layer)
        info.time_first = vars(layer).get("batch_first") is False
        info.has_padding = (
            isinstance(layer, nn.Embedding | nn.EmbeddingBag) and layer.padding_idx is not None
        )
        if self.traits.is_built_in(type(layer).__module__):
            # An embedding with max_norm, an observer, or a layer that is quantized for each batch.
            info.adapts = ".dynamic." in type(layer).__module__ or any(
                vars(layer).get(name) for name in ("max_norm", "qscheme")
            )
        try:
            with users_code("named_parameters"):
                info.children = list(layer.named_children())
                info.parameters = list(layer.named_parameters())
        except ModelError as error:
            info.error = error
        info.frozen = {id(each) for _, each in info.parameters if not each.requires_grad}
        own = [each for each in vars(layer).get("_parameters", {}).values() if each is not None]
        info.edited = {id(each) for each in own if info.has_padding or each._backward_hooks}
        return info

    def state(self, model: Any) -> dict[str, Any]:
        with users_code("state_dict"):
            state: dict[str, Any] = model.state_dict()
        return copy.copy(state)

    def load(self, model: Any, state: dict[str, Any]) -> None:
        with users_code("load_state_dict"):
            model.load_state_dict(state)

    def update(self, model: Any, change: Callable[[str, Array], Array | None]) -> None:
        for name, tensor in self.describe(model).parameters:
            is_dense = tensor.layout == torch.strided and self.rounding(tensor)
            if is_dense and (array := change(name, _shared(tensor))) is not None:
                value = self.tensor(array, tensor)
                with torch.no_grad(), users_code("an update"):
                    tensor.copy_(value)
                    # For a cache that watches it: a copy onto itself is not counted.
                    torch.autograd.graph.increment_version(tensor)

    def set_mode(self, model: Any, training: bool) -> None:
        with users_code("train" if training else "eval"):
            (model.train if training else model.eval)()

    def set_trainable(self, model: Any, flag: bool) -> None:
        with users_code(f"requires_grad_({flag})"):
            model.requires_grad_(flag)

    def fill(self, tensor: Any, value: float) -> None:
        if _is_plain(tensor.data) and not tensor.is_quantized:
            tensor.data.fill_(value)

    def cast(self, model: Any, dtype: str) -> None:
        with users_code(f"to(torch.{dtype})"):
            model.to(getattr(torch, dtype))

    def in_precision(self, tensor: Any, dtype: str) -> Any:
        return tensor.detach().to(getattr(torch, dtype) if tensor.is_floating_point() else None)

    def left_on_device(self, model: Any, example: Example, held: Listing) -> list[str]:
        return torch_devices.left_behind(model, example, held)

    def run(
        self, model: Any, example: Example, gradients: bool, observer: Observer | None
    ) -> RunResult:
        with ExitStack() as stack:
            if observer:
                stack.enter_context(torch_operations.Visible())
                stack.enter_context(observer.watching())
            returned = example.feed(model, model, model.forward)
            found = objects.find("", returned, lambda x: self.is_opaque(x) or _is_lazy_output(x))
            scores = [_score(each) for _, each in found if _is_lazy_output(each)]
        named = [*self.tensors_in(returned), *(("", each) for each in scores)]
        values = [each for _, each in named]
        graph = objects.reach("", values, lambda _, item: (("", x) for x in self._behind(item)))
        leaves = [x for _, x in graph if isinstance(x, nn.Parameter) and x.requires_grad]
        run = RunResult(
            [path for path, _ in named], values, [self.array(x) for x in values], leaves
        )
        run.drew = bool(scores)
        if gradients:
            self._differentiate(model, run, observer.values if observer else [])
        return run

    def _behind(self, item: Any) -> list[Any]:
        if isinstance(item, list):
            return item
        return [item.grad_fn] if self.is_tensor(item) else self.sources(item)

    def _weighted(self, run: RunResult) -> tuple[list[Any], list[Any]]:
        """The outputs that have a graph, and their upstream gradients."""
        random = np.random.default_rng(0)
        tracked = {i: _dense(each) for i, each in enumerate(run.values) if each.requires_grad}
        run.weights = {index: uneven(run.outputs[index], random) for index in tracked}
        return list(tracked.values()), [self.tensor(run.weights[i], x) for i, x in tracked.items()]

    def curvature(
        self, model: Any, example: Example, direction: Mapping[str, Array]
    ) -> dict[str, Array]:
        named = {n: x for n, x in self.describe(model).parameters if n in direction}
        tracked, upstreams = self._weighted(self.run(model, example, False, None))
        inputs, options = list(named.values()), {"materialize_grads": True, "create_graph": True}
        with users_code("the second backward"):
            first = torch.autograd.grad(tracked, inputs, upstreams, **options)
            along = sum(
                _dense(x * self.tensor(direction[name], x).conj()).sum()
                for name, x in zip(named, first, strict=True)
            )
            second = torch.autograd.grad(along, inputs, **options)
        return dict(zip(named, map(self.array, second), strict=True))

    def _differentiate(self, model: Any, run: RunResult, watched: list[Any]) -> None:
        tracked, upstreams = self._weighted(run)
        listing = [(n, x) for n, x in self.describe(model).parameters if x.requires_grad]
        watched = [each for each in watched if each.requires_grad]
        for each in watched:
            each.retain_grad()
        # A parameter from a global may be the user's own, whose gradient must stay as it is.
        own = {id(each) for _, each in listing}
        is_alone = all(id(each) in own for each in run.leaves)
        inputs = None if is_alone else [*(each for _, each in listing), *watched]
        if tracked and inputs != []:
            with users_code("the backward"):
                # Retained, so that a graph kept from step to step is reported once, by its check.
                torch.autograd.backward(tracked, upstreams, retain_graph=True, inputs=inputs)
        run.gradients = {n: _shared(x.grad) for n, x in listing if x.grad is not None}
        run.inner_gradients = {id(x): self.array(x.grad) for x in watched if x.grad is not None}
        for _, each in listing:
            each.grad = None

    def sources(self, item: Any) -> list[Any]:
        if self.is_tensor(item):
            # A view of a parameter follows it, and serves any number of steps.
            is_view = item._base is not None and item._base.is_leaf
            return [] if item.is_leaf or is_view else [item.grad_fn]
        if type(item).__name__ == "AccumulateGrad":
            return [item.variable]
        return [each for each, _ in item.next_functions if each]

    def recognize(self, frame: FrameType) -> Step | None:
        if frame.f_code is _score.__code__:  # The sample moves with the parameters.
            return "estimate"
        return torch_operations.step_in(frame) or torch_functions.application(frame)

    def apply(
        self, function: Any, examples: Sequence[Any], arrays: Mapping[int, Array], mask: list[bool]
    ) -> FunctionResult:
        return torch_functions.apply(function, examples, arrays, mask)


def _is_plain(tensor: Any) -> bool:
    return type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_nested


def _is_distributed(tensor: Any) -> bool:
    return type(tensor).__name__ == "DTensor"


def _is_lazy_output(item: object) -> bool:
    """A distribution may run its layers only when it is asked for a density."""
    return issubclass(type(item), Distribution)


def _score(distribution: Any) -> Any:
    """The density of a fixed sample, by which a distribution is trained."""
    with users_code("log_prob of the output"), torch.random.fork_rng():
        torch.manual_seed(0)
        with torch.no_grad():
            sample = distribution.sample()
        return distribution.log_prob(sample)


def _shared(tensor: Any) -> Array:
    """Its values, in its own memory if possible. That memory can never be resized afterwards."""
    plain = _dense(tensor.detach()).cpu()
    if plain.is_floating_point() and plain.element_size() < 4:
        plain = plain.float()
    return np.asarray(plain.resolve_neg().numpy())


def _dense(tensor: Any) -> Any:
    """The elements in an ordinary real tensor. A complex one gains a last axis of two."""
    if _is_distributed(tensor):
        tensor = tensor.to_local()
    if tensor.is_nested:
        tensor = torch.cat([each.flatten() for each in tensor.unbind()])
    tensor = (tensor.dequantize() if tensor.is_quantized else tensor).to_dense()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
