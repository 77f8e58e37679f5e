"""PaddlePaddle in dynamic mode, through its own API."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import paddle
from paddle import nn

from conformance.adapters.copying import copy_of
from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Unsupported, refuse_options
from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern, Hook, Listing
from conformance.adapters.probes import FunctionProbe, ModuleProbe
from conformance.adapters.traits import with_trait
from conformance.protocol.tensor import Array

_CLASSES = {
    "Module": nn.Layer,
    "Layer": nn.Layer,
    "ModuleList": nn.LayerList,
    "Sequential": nn.Sequential,
    "ModuleDict": nn.LayerDict,
    "CustomFunction": paddle.autograd.PyLayer,
}
_OVERRIDDEN = {"set_training": "train", "set_requires_grad": "requires_grad_"}


class Probe(nn.Layer):  # type: ignore[misc]
    def __init__(self, probe: ModuleProbe) -> None:
        super().__init__()
        self.probe = probe
        for name, item in probe.parameters.items():
            parameter = item if isinstance(item, nn.Parameter) else nn.Parameter(item)
            parameter.stop_gradient = probe.frozen
            if probe.is_watched:
                _watch_set_value(parameter, probe, name)
            setattr(self, name, parameter)
        for name, tensor in probe.buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, input: Any) -> Any:
        return self.probe.forward(self, None, input)

    def requires_grad_(self, requires_grad: bool = True) -> Any:
        with self.probe.setting_flag(requires_grad):
            return super().requires_grad_(requires_grad)


def _watch_set_value(parameter: Any, probe: ModuleProbe, name: str) -> None:
    """load_state_dict stores a value by calling the parameter's set_value."""

    def set_value(value: Any) -> None:
        with probe.setting_parameter(name):
            paddle.Tensor.set_value(parameter, value)

    parameter.set_value = set_value


class SetStateDict(Adapter):
    lenient = ("load_state_dict", "load")

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """layer.set_state_dict(state)"""
        module.set_state_dict(state)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """layer.set_state_dict(paddle.load(path))"""
        refuse_options(rename, ignore)
        return module.set_state_dict(paddle.load(path))


class PaddleAdapter(Adapter):
    name = "paddle"
    version = str(paddle.__version__)
    file_suffix = ".pdparams"
    takes_any_flag = True
    routes: Mapping[str, type[Adapter]] = {"set_state_dict": SetStateDict}
    # What the compiled core raises, which has no frame of its own.
    errors: Mapping[ErrorPattern, ErrorKind] = {
        (error, r"^\(\w+\) "): "Other" for error in (OSError, RuntimeError, ValueError)
    }

    def from_numpy(self, array: Array) -> Any:
        # to_tensor lays everything out by rows, and from_dlpack misreads a negative stride.
        is_viewed = not array.flags.c_contiguous and min(array.strides) > 0
        return paddle.from_dlpack(array) if is_viewed else paddle.to_tensor(array)

    def to_numpy(self, tensor: Any) -> Any:
        return tensor.numpy()

    def overwrite(self, tensor: Any, array: Array) -> bool:
        tensor.copy_(paddle.to_tensor(array))
        return True

    def module(self, probe: ModuleProbe) -> Any:
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        if kind == "dict":
            return nn.LayerDict(list(children))
        layers = (child for _, child in children)
        return nn.LayerList(layers) if kind == "list" else nn.Sequential(*layers)

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """container[name] = child, or container.append(child)"""
        if isinstance(parent, nn.LayerDict):
            parent[name] = child
        elif isinstance(parent, nn.LayerList | nn.Sequential):
            parent.append(child)
        else:
            setattr(parent, name, child)

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """the containers' methods of a list or a dict"""
        edit_in_place(container, action, key, child)

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> None:
        """root.set_sublayer(path, new)"""
        root.set_sublayer(".".join(map(str, path)), new)

    def hooked(self, inner: Any, hook: Hook) -> Any:
        inner.register_forward_post_hook(lambda _, args, out: hook(args[0].shape, out.shape, out))
        return inner

    def linear(self, in_features: int, out_features: int) -> Any:
        return nn.Linear(in_features, out_features)

    def flagged_linear(self, in_features: int, out_features: int, flag: Any) -> Any:
        """nn.Linear(..., weight_attr=paddle.ParamAttr(trainable=flag)), and so for the bias"""
        attributes = (paddle.ParamAttr(trainable=flag) for _ in ("weight", "bias"))
        return nn.Linear(in_features, out_features, *attributes)

    def batchnorm(self, features: int) -> Any:
        return nn.BatchNorm1D(features)

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        return any(self.tracked(getattr(module, name)) for name in names) if names else None

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """layer(input)"""
        return module(input)

    def named_parameters(self, module: Any) -> Any:
        """layer.named_parameters()"""
        return module.named_parameters()

    def set_parameter(self, module: Any, name: str, value: Any) -> None:
        """layer.get_parameter(name).set_value(value)"""
        module.get_parameter(name).set_value(value)

    def describe(self, module: Any) -> str:
        """repr(module)"""
        return repr(module)

    def state_dict(self, module: Any) -> Any:
        """layer.state_dict()"""
        return module.state_dict()

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """layer.load_state_dict(state, strict=True)"""
        module.load_state_dict(state, strict=True)

    def set_training(self, module: Any, flag: bool) -> None:
        """layer.train(flag)"""
        module.train(flag)

    def training(self, module: Any) -> Any:
        """layer.training"""
        return module.training

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """layer.requires_grad_(flag)"""
        module.requires_grad_(flag)

    def freeze_named(self, module: Any, name: str, flag: bool) -> None:
        """parameter.trainable = flag, chosen among layer.named_parameters()"""
        for path, parameter in module.named_parameters():
            if name in path.split("."):
                parameter.trainable = flag

    def cast(self, module: Any, dtype: str) -> None:
        """layer.to(dtype=dtype)"""
        module.to(dtype=dtype)

    def children(self, module: Any) -> Any:
        """layer.named_children()"""
        return module.named_children()

    def named_modules(self, module: Any) -> Any:
        """layer.named_sublayers()"""
        return module.named_sublayers()

    def new_tape(self) -> list[Any]:
        return []  # Paddle has no tape object. This holds the leaves, whose .grad it fills.

    def leaf(self, tape: Any, tensor: Any, tracked: bool) -> Any:
        """tensor.stop_gradient = not tracked"""
        tensor.stop_gradient = not tracked
        tape.append(tensor)
        return tensor

    def tracked(self, var: Any) -> bool:
        """not var.stop_gradient"""
        return not var.stop_gradient

    def is_tape_value(self, argument: Any) -> bool:
        return self.tracked(argument)

    def function(self, probe: FunctionProbe) -> Any:
        def forward(context: Any, *inputs: Any) -> Any:
            output = probe.forward(inputs)
            context.save_for_backward(output, *inputs)
            return output

        def backward(context: Any, upstream: Any) -> Any:
            output, *inputs = context.saved_tensor()
            return tuple(probe.backward(inputs, output, upstream, None))

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        return type(probe.name, (paddle.autograd.PyLayer,), methods)

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """function.apply(*inputs), of a PyLayer"""
        return function.apply(*inputs)

    def backward(self, tape: Any, loss: Any) -> Any:
        """loss.backward(retain_graph=True), with .grad cleared first"""
        for leaf in tape:
            leaf.clear_gradient(False)
        loss.backward(retain_graph=True)

    def accumulate(self, tape: Any, loss: Any, gradients: Any) -> None:
        """loss.backward(retain_graph=True)"""
        loss.backward(retain_graph=True)

    def gradient(self, gradients: Any, var: Any) -> Any:
        """var.grad"""
        # Clearing a gradient empties the very tensor that .grad gave.
        return None if var.grad is None else var.grad.clone()

    def gradients_by_name(self, gradients: Any, module: Any) -> Mapping[str, Any]:
        """.grad of each of layer.named_parameters()"""
        found = {name: self.gradient(gradients, each) for name, each in module.named_parameters()}
        module.zero_grad()
        return found

    def class_named(self, name: str) -> Any:
        """the classes of paddle.nn and paddle.autograd"""
        if name not in _CLASSES:
            raise Unsupported(f"paddle has no class like {name}")
        return _CLASSES[name]

    def native_name(self, name: str) -> str:
        return _OVERRIDDEN.get(name, name)

    def collection(self, items: list[Any] | dict[str, Any]) -> Any:
        """LayerList, LayerDict, ParameterList or ParameterDict"""
        first = next(iter(items.values() if isinstance(items, dict) else items))
        if isinstance(items, OrderedDict) or not isinstance(first, nn.Layer | nn.Parameter):
            raise Unsupported("its users hold nothing to save in a plain container", moot=True)
        member = "Layer" if isinstance(first, nn.Layer) else "Parameter"
        return getattr(nn, member + type(items).__name__.capitalize())(items)

    def parameter(self, tensor: Any) -> Any:
        """layer.name = item"""
        return nn.Parameter(tensor)

    def register(self, layer: Any, kind: str, name: str, item: Any) -> None:
        """layer.add_module, register_parameter or register_buffer"""
        getattr(layer, "add_module" if kind == "module" else f"register_{kind}")(name, item)

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """paddle.optimizer.SGD, or Momentum, with parameters=layer.parameters()"""
        options = {"parameters": module.parameters(), "weight_decay": weight_decay or None}
        if momentum:
            return paddle.optimizer.Momentum(lr, momentum, **options)
        return paddle.optimizer.SGD(lr, **options)

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.step(), and then optimizer.clear_grad()"""
        optimizer.step()
        optimizer.clear_grad()

    def copy(self, module: Any, how: str) -> Any:
        """copy.deepcopy(module), or pickle.loads(pickle.dumps(module))"""
        return copy_of(module, how)

    def save(self, module: Any, path: str) -> None:
        """paddle.save(layer.state_dict(), path)"""
        paddle.save(module.state_dict(), path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """layer.load_state_dict(paddle.load(path), strict=True)"""
        refuse_options(rename, ignore)
        return module.load_state_dict(paddle.load(path), strict=True)
