"""tinygrad, through its own API. A model is any object, and `nn.state` walks its attributes."""

import importlib.metadata
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any

os.environ.setdefault("DEV", "PYTHON")  # Its emulator runs a small kernel before clang has read it.
os.environ.setdefault("CACHELEVEL", "0")  # Or every kernel would stay in the user's home.

from tinygrad import Context, Tensor, helpers, nn
from tinygrad.nn import state as nn_state

from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Unsupported, refuse_options
from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern, Listing
from conformance.adapters.probes import ModuleProbe
from conformance.adapters.traits import with_trait
from conformance.protocol.tensor import Array

_MOST_ELEMENTS, _MOST_TENSORS = 500, 12
_FLAG = "is_param" if hasattr(Tensor, "is_param") else "requires_grad"


class Probe:
    def __init__(self, probe: ModuleProbe) -> None:
        self.probe: Callable[[], ModuleProbe] = lambda: probe  # The walk looks into no closure.
        for name, tensor in (probe.parameters | probe.buffers).items():
            setattr(tensor, _FLAG, name in probe.parameters and not probe.frozen)
            setattr(self, name, tensor)

    def __call__(self, input: Any) -> Any:
        return self.probe().forward(self, None, input)


def _in_mode(training: bool) -> Any:
    return (
        Context(TRAINING=int(training)) if hasattr(helpers, "TRAINING") else Tensor.train(training)
    )


class Lenient(Adapter):
    lenient = ("load_state_dict", "load")

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """nn.state.load_state_dict(model, state, strict=False)"""
        nn_state.load_state_dict(module, dict(state), strict=False, verbose=False)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """nn.state.load_state_dict(model, nn.state.safe_load(path), strict=False)"""
        return super().load(module, path, rename, ignore)


class TinygradAdapter(Adapter):
    name = "tinygrad"
    version = importlib.metadata.version("tinygrad")
    is_slow = True
    notes: Mapping[str, str] = {
        "container.no-forward": "One plain list serves as a ModuleList and as a Sequential.",
    }
    errors: Mapping[ErrorPattern, ErrorKind] = {
        (TypeError, "'dict' object is not callable"): "Other"
    }
    node_kinds = ("layer", "list", "sequential", "dict", "linear", "batchnorm")
    logged_calls = ("forward",)
    routes: Mapping[str, type[Adapter]] = {"lenient": Lenient}
    _tensors = 0
    _mode = True
    """Of the call that is running. The library has one mode for all models."""

    def __init__(self) -> None:
        if shutil.which("clang") is None:
            raise RuntimeError("tinygrad compiles its kernels with clang, which is not on PATH")

    def start_case(self) -> None:
        self._tensors = 0

    def _count(self, elements: int) -> None:
        if elements > _MOST_ELEMENTS or self._tensors > _MOST_TENSORS:
            raise Unsupported("so large a model would take minutes here")

    def from_numpy(self, array: Array) -> Any:
        self._count(array.size)
        # It reads an array only when it must, and would compile a kernel for each scalar.
        return Tensor(array.flatten()).realize().reshape(array.shape)

    def to_numpy(self, tensor: Any) -> Any:
        return tensor.numpy()

    def overwrite(self, tensor: Any, array: Array) -> bool:
        tensor.assign(Tensor(array).cast(tensor.dtype)).realize()
        return True

    def module(self, probe: ModuleProbe) -> Any:
        self._tensors += len(probe.parameters)
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        return dict(children) if kind == "dict" else [child for _, child in children]

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """setattr, or Python's own append and item assignment"""
        if isinstance(parent, Probe):
            setattr(parent, name, child)
        else:
            edit_in_place(parent, "put" if isinstance(parent, dict) else "append", name, child)

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """Python's own methods of a list or a dict"""
        edit_in_place(container, action, key, child)

    def linear(self, in_features: int, out_features: int) -> Any:
        self._count(in_features * out_features)
        return nn.Linear(in_features, out_features)

    def batchnorm(self, features: int) -> Any:
        return nn.BatchNorm(features)

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        return any(getattr(getattr(module, name), _FLAG) for name in names) if names else None

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """model(input) or input.sequential(layers), in training mode"""
        return self.forward_in_mode(module, input, self._mode)

    def forward_in_mode(self, module: Any, input: Any, training: bool) -> Any:
        """model(input), under Context(TRAINING=training)"""
        outer, self._mode = self._mode, training
        try:
            with _in_mode(training):
                if isinstance(module, list):
                    return input.sequential([self._callable(each) for each in module])
                return module(input)
        finally:
            self._mode = outer

    def _callable(self, module: Any) -> Any:
        return lambda input: self.forward(module, None, input)

    def named_parameters(self, module: Any) -> Listing:
        """nn.state.get_state_dict(model), whose values get_parameters gives"""
        return list(self.state_dict(module).items())

    def state_dict(self, module: Any) -> Any:
        """nn.state.get_state_dict(model)"""
        return nn_state.get_state_dict(module)

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """nn.state.load_state_dict(model, state, strict=True)"""
        nn_state.load_state_dict(module, dict(state), strict=True, verbose=False)

    def freeze_named(self, module: Any, name: str, flag: bool) -> None:
        """tensor.is_param = flag, chosen among nn.state.get_state_dict(model)"""
        for path, tensor in self.state_dict(module).items():
            if name in path.split("."):
                setattr(tensor, _FLAG, flag)

    def pullback(self, loss: Any, arguments: list[Any]) -> Any:
        """loss.gradient(*arguments)"""
        value = loss(*arguments)
        return lambda: value.gradient(*arguments)

    def differentiate(self, module: Any, loss: Any, input: Any) -> Any:
        """loss.gradient(input, *the tensors that an optimizer takes)"""
        trained = {key: x for key, x in self.state_dict(module).items() if _trains(x)}
        of_input, *others = loss(module, input).gradient(input, *trained.values())
        return of_input, dict(zip(trained, others, strict=True))

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """nn.optim.SGD(nn.state.get_parameters(model), lr, momentum, weight_decay)"""
        return nn.optim.SGD(nn_state.get_parameters(module), lr, momentum, weight_decay)

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.step(), with the gradients in .grad"""
        for key, tensor in self.state_dict(module).items():
            tensor.grad = gradients.get(key)
        with _in_mode(True):
            optimizer.step()
        optimizer.zero_grad()

    def parameter(self, tensor: Any) -> Any:
        """model.name = tensor"""
        return tensor

    def collection(self, items: list[Any] | dict[str, Any]) -> Any:
        """a plain list or dict"""
        return items

    def save(self, module: Any, path: str) -> None:
        """nn.state.safe_save(nn.state.get_state_dict(model), path)"""
        nn_state.safe_save(self.state_dict(module), path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> None:
        """nn.state.load_state_dict(model, nn.state.safe_load(path))"""
        refuse_options(rename, ignore)
        self.load_state_dict(module, nn_state.safe_load(path))


def _trains(tensor: Any) -> bool:
    return getattr(tensor, _FLAG) is not False
