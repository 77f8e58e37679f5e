"""MLX, through its own API.

MLX has no list or dict container class: its users put modules in a plain list or dict, and so does
this adapter. Such a container is judged as part of the module that holds it, never on its own.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import mlx.core as mx
from mlx import nn, optimizers
from mlx.utils import tree_flatten, tree_unflatten

from conformance.adapters.copying import copy_of
from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Malformed, Unsupported, refuse_options
from conformance.adapters.gradients import GradientTree
from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern, Listing
from conformance.adapters.probes import FunctionProbe, ModuleProbe
from conformance.adapters.releases import takes
from conformance.adapters.traits import with_trait
from conformance.protocol.tensor import Array

_CLASSES = {"Module": nn.Module, "Layer": nn.Module, "Sequential": nn.Sequential}
_OVERRIDDEN = {
    "forward": "__call__",
    "set_training": "train",
    "state_dict": "parameters",
    "load_state_dict": "update",
}


class Probe(nn.Module):  # type: ignore[misc]
    def __init__(self, probe: ModuleProbe) -> None:
        super().__init__()
        self.probe = probe
        for name, array in probe.parameters.items():
            setattr(self, name, array)
        if probe.frozen:
            super().freeze()

    def __call__(self, input: Any) -> Any:
        return self.probe.forward(self, None, input)

    def __setitem__(self, name: str, value: Any) -> None:
        replaces = name in self and name in self.probe.parameters
        with self.probe.setting_parameter(name) if replaces else nullcontext():
            super().__setitem__(name, value)

    def freeze(self, **options: Any) -> Any:
        with self.probe.setting_flag(False):
            return super().freeze(**options)

    def unfreeze(self, **options: Any) -> Any:
        with self.probe.setting_flag(True):
            return super().unfreeze(**options)


def _with_methods(module: Any) -> Any:
    if not isinstance(module, nn.Module):
        raise Unsupported("mlx's lists and dicts are Python's own, and are no modules", moot=True)
    return module


def _tree_with(root: Any, path: list[int | str], new: Any) -> Any:
    """The argument of update_modules. A Sequential has its children in the list `layers`."""
    if not path:
        return new
    key, *rest = path
    if isinstance(root, nn.Sequential):
        return {"layers": _tree_with(root.layers, path, new)}
    below = _tree_with(root[key], rest, new) if rest else new
    return [*[{}] * key, below] if isinstance(key, int) else {key: below}


class Lenient(Adapter):
    lenient = ("load_state_dict", "load")

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """module.load_weights(list(state.items()), strict=False)"""
        _with_methods(module).load_weights(list(state.items()), strict=False)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """module.load_weights(path, strict=False)"""
        refuse_options(rename, ignore)
        return _with_methods(module).load_weights(path, strict=False)


class LenientReplacing(Adapter):
    lenient = ("replace",)

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> None:
        """root.update_modules(tree, strict=False)"""
        if not takes(root.update_modules, "strict"):
            raise Unsupported("this release has no such option")
        root.update_modules(_tree_with(root, path, new), strict=False)


class Npz(Adapter):
    file_suffix = ".npz"

    def save(self, module: Any, path: str) -> None:
        """module.save_weights(path), to a .npz file"""
        super().save(module, path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """module.load_weights(path, strict=True), of a .npz file"""
        return super().load(module, path, rename, ignore)


class MlxAdapter(Adapter):
    name = "mlx"
    version = str(mx.__version__)
    errors: Mapping[ErrorPattern, ErrorKind] = {
        (ValueError, "does not have parameter named"): "InvalidArgument",
        (ValueError, r"^\[\w+\] "): "Other",  # from the compiled core, which has no frame
    }
    routes: Mapping[str, type[Adapter]] = {
        "lenient": Lenient,
        "lenient update_modules": LenientReplacing,
        "npz": Npz,
    }
    notes: Mapping[str, str] = {
        "load.lenient": "The docs of load_weights say that strict=False checks no shapes.",
        "register.plain-attribute": "The docs of Module say that every array in it is trainable.",
    }

    def from_numpy(self, array: Array) -> Any:
        return mx.array(array)

    def to_numpy(self, tensor: Any) -> Array:
        if isinstance(tensor, mx.array) and tensor.dtype == mx.bfloat16:  # NumPy has none.
            raise Malformed("it gave a bfloat16 tensor, where the model had none")
        return super().to_numpy(tensor)

    def overwrite(self, tensor: Any, array: Array) -> bool:
        tensor[...] = mx.array(array)
        return True

    def module(self, probe: ModuleProbe) -> Any:
        if probe.buffers:
            raise Unsupported(
                "mlx has no buffers: its own layers use frozen parameters instead", moot=True
            )
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        if kind == "dict":
            return dict(children)
        modules = [child for _, child in children]
        return modules if kind == "list" else nn.Sequential(*map(_with_methods, modules))

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """setattr, or Python's own append and item assignment"""
        if isinstance(parent, nn.Sequential):
            parent.layers.append(child)
        elif isinstance(parent, nn.Module):
            setattr(parent, name, child)
        elif isinstance(parent, list):
            parent.append(child)
        else:
            parent[name] = child

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """Python's own methods of a list or a dict"""
        members = container.layers if isinstance(container, nn.Sequential) else container
        edit_in_place(members, action, key, child)

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> None:
        """root.update_modules(tree)"""
        root.update_modules(_tree_with(root, path, new))

    def linear(self, in_features: int, out_features: int) -> Any:
        return nn.Linear(in_features, out_features)

    def batchnorm(self, features: int) -> Any:
        return nn.BatchNorm(features)

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        trains = [module.trainable_parameter_filter(module, name, module[name]) for name in names]
        return any(trains) if names else None

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """module(input)"""
        return _with_methods(module)(input)

    def named_parameters(self, module: Any) -> Any:
        """tree_flatten(module.parameters())"""
        return tree_flatten(_with_methods(module).parameters())

    def set_parameter(self, module: Any, name: str, value: Any) -> None:
        """module.update(tree_unflatten([(name, value)]))"""
        _with_methods(module).update(tree_unflatten([(name, value)]))

    def state_dict(self, module: Any) -> Any:
        """dict(tree_flatten(module.parameters()))"""
        return dict(self.named_parameters(module))

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """module.load_weights(list(state.items()), strict=True)"""
        _with_methods(module).load_weights(list(state.items()), strict=True)

    def set_training(self, module: Any, flag: bool) -> None:
        """module.train(flag)"""
        _with_methods(module).train(flag)

    def training(self, module: Any) -> Any:
        """module.training"""
        return _with_methods(module).training

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """module.unfreeze() or module.freeze()"""
        getattr(_with_methods(module), "unfreeze" if flag else "freeze")()

    def freeze(self, module: Any) -> None:
        raise Unsupported("mlx has only freeze and unfreeze, with no setter for them to call")

    def freeze_named(self, module: Any, name: str, flag: bool) -> None:
        """module.unfreeze(keys=name, strict=True) or module.freeze(keys=name, strict=True)"""
        getattr(_with_methods(module), "unfreeze" if flag else "freeze")(keys=name, strict=True)

    def cast(self, module: Any, dtype: str) -> None:
        """module.set_dtype(dtype)"""
        _with_methods(module).set_dtype(getattr(mx, dtype))

    def children(self, module: Any) -> Any:
        """tree_flatten(module.children(), is_leaf=module.is_module)"""
        return tree_flatten(_with_methods(module).children(), is_leaf=module.is_module)

    def named_modules(self, module: Any) -> Any:
        """module.named_modules()"""
        return _with_methods(module).named_modules()

    def describe(self, module: Any) -> str:
        """repr(module)"""
        return repr(_with_methods(module))

    def function(self, probe: FunctionProbe) -> Any:
        def forward(*inputs: Any) -> Any:
            return probe.forward(inputs)

        def backward(primals: Any, cotangent: Any, output: Any) -> Any:
            inputs = primals if isinstance(primals, tuple) else [primals]
            return tuple(probe.backward(inputs, output, cotangent, None))

        forward.__name__ = forward.__qualname__ = probe.name
        function = mx.custom_function(forward)
        function.vjp(backward)
        return function

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """function(*inputs), of an mx.custom_function with a vjp"""
        return function(*inputs)

    def pullback(self, loss: Callable[..., Any], arguments: list[Any]) -> Callable[[], list[Any]]:
        """mx.grad(loss)"""
        calls = itertools.count()

        def gradients() -> Any:
            if next(calls):
                raise Unsupported("mlx keeps no graph: each gradient traces the function anew")
            return mx.grad(lambda arguments: loss(*arguments))(arguments)

        return gradients

    def differentiate(self, module: Any, loss: Callable[[Any, Any], Any], input: Any) -> Any:
        """mx.grad over module.trainable_parameters(), put in place by module.update"""

        def of_both(input: Any, parameters: Any) -> Any:
            return loss(module.update(parameters), input)

        trainable = _with_methods(module).trainable_parameters()
        of_input, of_parameters = mx.grad(of_both, argnums=(0, 1))(input, trainable)
        return of_input, GradientTree(tree_flatten(of_parameters), of_parameters)

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """mlx.optimizers.SGD(lr, momentum, weight_decay)"""
        return optimizers.SGD(lr, momentum, weight_decay)

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.update(module, gradients)"""
        optimizer.update(module, gradients.tree)

    def copy(self, module: Any, how: str) -> Any:
        """copy.deepcopy(module), or pickle.loads(pickle.dumps(module))"""
        return copy_of(module, how)

    def class_named(self, name: str) -> Any:
        """the classes of mlx.nn"""
        if name not in _CLASSES:
            raise Unsupported(f"mlx has no class like {name}")
        return _CLASSES[name]

    def native_name(self, name: str) -> str:
        return _OVERRIDDEN.get(name, name)

    def collection(self, items: list[Any] | dict[str, Any]) -> Any:
        """a plain list or dict"""
        return items

    def parameter(self, tensor: Any) -> Any:
        """layer.name = item"""
        return tensor

    def save(self, module: Any, path: str) -> None:
        """module.save_weights(path)"""
        _with_methods(module).save_weights(path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """module.load_weights(path, strict=True)"""
        refuse_options(rename, ignore)
        return _with_methods(module).load_weights(path, strict=True)
