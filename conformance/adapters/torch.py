"""PyTorch, through its own API."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

from conformance.adapters.copying import copy_of
from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Unsupported, refuse_options
from conformance.adapters.interface import Adapter, Hook, Listing
from conformance.adapters.on_torch import AutogradAdapter
from conformance.adapters.probes import FunctionProbe, ModuleProbe
from conformance.adapters.releases import since_added
from conformance.adapters.torch_routes import ROUTES
from conformance.adapters.traits import with_trait

_CLASSES = {
    "Module": nn.Module,
    "Layer": nn.Module,
    "ModuleList": nn.ModuleList,
    "Sequential": nn.Sequential,
    "ModuleDict": nn.ModuleDict,
    "CustomFunction": torch.autograd.Function,
}
_OVERRIDDEN = {
    "set_training": "train",
    "state_dict": "_save_to_state_dict",
    "load_state_dict": "_load_from_state_dict",
    "set_requires_grad": "requires_grad_",
    "children": "named_children",
}


class Probe(nn.Module):  # type: ignore[misc]
    def __init__(self, probe: ModuleProbe) -> None:
        super().__init__()
        self.probe = probe
        for name, item in probe.parameters.items():
            parameter = item if isinstance(item, nn.Parameter) else nn.Parameter(item)
            parameter.requires_grad = not probe.frozen
            if probe.is_watched:
                _watch_copy(parameter, probe, name)
            setattr(self, name, parameter)
        for name, tensor in probe.buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, input: Any) -> Any:
        return self.probe.forward(self, None, input)

    def requires_grad_(self, requires_grad: bool = True) -> Any:
        with self.probe.setting_flag(requires_grad):
            return super().requires_grad_(requires_grad)


def _watch_copy(parameter: Any, probe: ModuleProbe, name: str) -> None:
    """load_state_dict stores a value by calling the parameter's copy_."""

    def copy_(source: Any) -> Any:
        with probe.setting_parameter(name):
            return torch.Tensor.copy_(parameter, source)

    parameter.copy_ = copy_


class TorchAdapter(AutogradAdapter):
    name = "torch"
    version = str(torch.__version__)
    file_suffix = ".pt"
    takes_any_flag = True
    routes: Mapping[str, type[Adapter]] = ROUTES
    notes: Mapping[str, str] = {
        "state.copies": "The docs of state_dict say that it holds references to the parameters.",
        "walk.no-root": "The docs of named_modules show the root listed first, under ''.",
    }

    def module(self, probe: ModuleProbe) -> Any:
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        if kind == "dict":
            return nn.ModuleDict(list(children))
        modules = (child for _, child in children)
        return nn.ModuleList(modules) if kind == "list" else nn.Sequential(*modules)

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """container[name] = child, or container.append(child)"""
        if isinstance(parent, nn.ModuleDict):
            parent[name] = child
        elif isinstance(parent, nn.ModuleList | nn.Sequential):
            parent.append(child)
        else:
            setattr(parent, name, child)

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """the containers' methods of a list or a dict"""
        edit_in_place(container, action, key, child)

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> None:
        """root.set_submodule(path, new)"""
        since_added(root, "set_submodule")(".".join(map(str, path)), new)

    def hooked(self, inner: Any, hook: Hook) -> Any:
        inner.register_forward_hook(lambda _, inputs, out: hook(inputs[0].shape, out.shape, out))
        return inner

    def linear(self, in_features: int, out_features: int) -> Any:
        return nn.Linear(in_features, out_features)

    def lazy_linear(self, out_features: int) -> Any:
        """nn.LazyLinear(out_features)"""
        return nn.LazyLinear(out_features)

    def batchnorm(self, features: int) -> Any:
        return nn.BatchNorm1d(features)

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        return any(getattr(module, name).requires_grad for name in names) if names else None

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """module(input)"""
        return module(input)

    def named_parameters(self, module: Any) -> Any:
        """module.named_parameters()"""
        return module.named_parameters()

    def set_parameter(self, module: Any, name: str, value: Any) -> None:
        """module.get_parameter(name).copy_(value), under torch.no_grad()"""
        with torch.no_grad():
            module.get_parameter(name).copy_(value)

    def describe(self, module: Any) -> str:
        """repr(module)"""
        return repr(module)

    def state_dict(self, module: Any) -> Any:
        """module.state_dict()"""
        return module.state_dict()

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """module.load_state_dict(state, strict=True)"""
        module.load_state_dict(state, strict=True)

    def set_training(self, module: Any, flag: bool) -> None:
        """module.train(flag)"""
        module.train(flag)

    def training(self, module: Any) -> Any:
        """module.training"""
        return module.training

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """module.requires_grad_(flag)"""
        module.requires_grad_(flag)

    def freeze_named(self, module: Any, name: str, flag: bool) -> None:
        """parameter.requires_grad_(flag), chosen among module.named_parameters()"""
        for path, parameter in module.named_parameters():
            if name in path.split("."):
                parameter.requires_grad_(flag)

    def cast(self, module: Any, dtype: str) -> None:
        """module.to(dtype)"""
        module.to(getattr(torch, dtype))

    def children(self, module: Any) -> Any:
        """module.named_children()"""
        return module.named_children()

    def named_modules(self, module: Any) -> Any:
        """module.named_modules()"""
        return module.named_modules()

    def function(self, probe: FunctionProbe) -> Any:
        def forward(context: Any, *inputs: Any) -> Any:
            output = probe.forward(inputs)
            context.save_for_backward(output, *inputs)
            return output

        def backward(context: Any, upstream: Any) -> Any:
            output, *inputs = context.saved_tensors
            return tuple(probe.backward(inputs, output, upstream, context.needs_input_grad))

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        return type(probe.name, (torch.autograd.Function,), methods)

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """function.apply(*inputs)"""
        return function.apply(*inputs)

    def gradients_by_name(self, gradients: Any, module: Any) -> Mapping[str, Any]:
        """.grad of each of module.named_parameters()"""
        found = {name: parameter.grad for name, parameter in module.named_parameters()}
        module.zero_grad()
        return found

    def class_named(self, name: str) -> Any:
        """the classes of torch.nn and torch.autograd"""
        if name not in _CLASSES:
            raise Unsupported(f"torch has no class like {name}")
        return _CLASSES[name]

    def native_name(self, name: str) -> str:
        return _OVERRIDDEN.get(name, name)

    def collection(self, items: list[Any] | dict[str, Any]) -> Any:
        """ModuleList, ModuleDict, ParameterList or ParameterDict"""
        if isinstance(items, OrderedDict):
            raise Unsupported("its users hold layers in no plain dict", moot=True)
        first = next(iter(items.values() if isinstance(items, dict) else items))
        member = "Module" if isinstance(first, nn.Module) else "Parameter"
        return getattr(nn, member + type(items).__name__.capitalize())(items)

    def parameter(self, tensor: Any) -> Any:
        """layer.name = item"""
        return nn.Parameter(tensor)

    def register(self, layer: Any, kind: str, name: str, item: Any) -> None:
        """layer.add_module, register_parameter or register_buffer"""
        getattr(layer, "add_module" if kind == "module" else f"register_{kind}")(name, item)

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """torch.optim.SGD(module.parameters(), lr, momentum, weight_decay=weight_decay)"""
        return torch.optim.SGD(module.parameters(), lr, momentum, weight_decay=weight_decay)

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.step(), and then optimizer.zero_grad()"""
        optimizer.step()
        optimizer.zero_grad()

    def copy(self, module: Any, how: str) -> Any:
        """copy.deepcopy(module), or pickle.loads(pickle.dumps(module))"""
        return copy_of(module, how)

    def save(self, module: Any, path: str) -> None:
        """torch.save(module.state_dict(), path)"""
        torch.save(module.state_dict(), path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """module.load_state_dict(torch.load(path, weights_only=True), strict=True)"""
        refuse_options(rename, ignore)
        return module.load_state_dict(torch.load(path, weights_only=True), strict=True)
