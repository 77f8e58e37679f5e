"""Flax NNX, through its own API."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import flax
import jax
import optax
from flax import nnx
from orbax.checkpoint import StandardCheckpointer

from conformance.adapters.copying import copy_of
from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Malformed, Unsupported, refuse_options
from conformance.adapters.flax_paths import arrays, dotted, member, nested
from conformance.adapters.flax_routes import ROUTES
from conformance.adapters.gradients import GradientTree
from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern, Listing
from conformance.adapters.on_jax import JaxAdapter
from conformance.adapters.probes import FunctionProbe, ModuleProbe
from conformance.adapters.releases import since_added, takes
from conformance.adapters.traits import with_trait

_CLASSES = {
    "Module": "Module",
    "Layer": "Module",
    "ModuleList": "List",
    "Sequential": "Sequential",
    "ModuleDict": "Dict",
}
# A module has no flag. Its guide freezes with a filter, here one that goes by a variable's tag.
_FROZEN = "frozen"
_TRAINS = nnx.All(nnx.Param, nnx.Not(nnx.WithTag(_FROZEN)))


class WatchedParam(nnx.Param):  # type: ignore[misc]
    """nnx.update stores an array by calling the parameter's set_raw_value."""

    def set_raw_value(self, value: Any, **options: Any) -> None:
        with self.probe.setting_parameter(self.label):
            super().set_raw_value(value, **options)


class Probe(nnx.Module):  # type: ignore[misc]
    def __init__(self, probe: ModuleProbe) -> None:
        self._probe = probe
        for name, item in probe.parameters.items():
            is_made = isinstance(item, nnx.Param)
            setattr(self, name, item if is_made else WatchedParam(item, probe=probe, label=name))
            if probe.frozen:
                _tag(getattr(self, name), False)
        for name, tensor in probe.buffers.items():
            setattr(self, name, nnx.BatchStat(tensor))

    def __call__(self, input: Any) -> Any:
        return self._probe.forward(self, None, input)


def _parameters(module: Any) -> list[tuple[Any, Any]]:
    return [(path, each) for path, each in nnx.iter_graph(module) if isinstance(each, nnx.Param)]


def _trained(module: Any) -> list[Any]:
    return [path for path, parameter in _parameters(module) if _TRAINS(path, parameter)]


def _tag(parameter: Any, trains: bool) -> None:
    tag = "" if trains else _FROZEN
    if hasattr(parameter, "set_metadata"):
        parameter.set_metadata(tag=tag)
    else:
        parameter.tag = tag


class FlaxAdapter(JaxAdapter):
    name = "flax"
    version = f"{flax.__version__} (jax {jax.__version__})"
    file_suffix = ".orbax"
    routes: Mapping[str, type[Adapter]] = ROUTES
    logged_calls = ("set_parameter", "forward", "function")
    errors: Mapping[ErrorPattern, ErrorKind] = {
        **JaxAdapter.errors,
        (TypeError, "'(List|Dict)' object is not callable"): "Other",
    }
    notes: Mapping[str, str] = {
        "walk.order": "The docs of iter_modules show sorted names, and children before parents.",
        "walk.no-root": "The docs of iter_modules say that it includes its argument.",
    }

    def module(self, probe: ModuleProbe) -> Any:
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        if kind == "dict":
            return self.class_named("ModuleDict")(children)
        modules = (child for _, child in children)
        if kind == "list":
            return self.class_named("ModuleList")(modules)
        return nnx.Sequential(*modules)

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """container[name] = child, or container.append(child)"""
        if isinstance(parent, Probe):
            setattr(parent, name, child)
        else:
            self.edit(parent, "put" if isinstance(parent, Mapping) else "append", name, child)

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """the containers' methods of a list or a dict"""
        members = container.layers if isinstance(container, nnx.Sequential) else container
        edit_in_place(members, action, key, child)

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> Any:
        """nnx.recursive_map(function, root)"""
        if old is None:
            raise Unsupported("a map visits only what is there", moot=True)
        (place,) = (at for at, each in nnx.iter_graph(root) if each is old)
        return since_added(nnx, "recursive_map")(lambda at, x: new if at == place else x, root)

    def linear(self, in_features: int, out_features: int) -> Any:
        ones = nnx.initializers.ones  # A random initializer is slow to compile for each shape.
        return nnx.Linear(in_features, out_features, kernel_init=ones, rngs=nnx.Rngs(0))

    def batchnorm(self, features: int) -> Any:
        return nnx.BatchNorm(features, rngs=nnx.Rngs(0))

    def own_value(self, module: Any, name: str) -> Any:
        variable = getattr(module, name)
        return variable.get_value() if hasattr(type(variable), "get_value") else variable.value

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        return any(_TRAINS((), getattr(module, name)) for name in names) if names else None

    def parameter_var(self, module: Any, tape: Any, name: str) -> Any:
        return self.own_value(module, name)

    def current_child(self, parent: Any, name: str, built: Any) -> Any:
        return member(parent, int(name) if isinstance(parent, Sequence) else name)

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """module(input)"""
        return module(input)

    def forward_in_mode(self, module: Any, input: Any, training: bool) -> Any:
        """nnx.view(module, use_running_average=not training)(input)"""
        if not any(isinstance(each, nnx.BatchNorm) for _, each in nnx.iter_graph(module)):
            raise Unsupported("no layer of the case takes a mode", moot=True)
        return since_added(nnx, "view")(module, use_running_average=not training)(input)

    def set_parameter(self, module: Any, name: str, value: Any) -> None:
        """nnx.update(module, a pure dict with the one value)"""
        nnx.update(module, nested(module, {name: value}))

    def named_parameters(self, module: Any) -> Listing:
        """nnx.state(module, nnx.Param)"""
        return arrays(nnx.state(module, nnx.Param))

    def describe(self, module: Any) -> str:
        """repr(module)"""
        return repr(module)

    def state_dict(self, module: Any) -> Mapping[str, Any]:
        """nnx.to_pure_dict(nnx.state(module))"""
        return dict(arrays(nnx.state(module)))

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """nnx.update(module, pure_dict)"""
        nnx.update(module, nested(module, state))

    def set_training(self, module: Any, flag: bool) -> None:
        """module.train() or module.eval()"""
        (module.train if flag else module.eval)()

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """a tag on each nnx.Param of nnx.iter_graph(module), which nnx.WithTag filters by"""
        for _, parameter in _parameters(module):
            _tag(parameter, flag)

    def freeze_named(self, module: Any, name: str, flag: bool) -> None:
        """a tag on each nnx.Param that nnx.PathContains(name) chooses"""
        for path, parameter in _parameters(module):
            if nnx.PathContains(name)(path, parameter):
                _tag(parameter, flag)

    def children(self, module: Any) -> Listing:
        """nnx.iter_module_children(module)"""
        walk = getattr(nnx, "iter_module_children", nnx.Module.iter_children)
        return [(str(key), child) for key, child in walk(module)]

    def named_modules(self, module: Any) -> Listing:
        """nnx.iter_modules(module)"""
        walk = getattr(nnx, "iter_modules", nnx.Module.iter_modules)
        return [(dotted(path), found) for path, found in walk(module)]

    def function(self, probe: FunctionProbe) -> Any:
        def apply(name: str, *inputs: Any) -> Any:
            return probe.forward(inputs)

        def forward(name: str, *inputs: Any) -> Any:
            output = probe.forward(inputs)
            return output, (inputs, output)

        def backward(name: str, residuals: Any, upstreams: Any) -> Any:
            (inputs, output), (of_inputs, of_output) = residuals, upstreams
            if len(of_inputs) != len(inputs):
                raise Malformed(f"backward got {len(of_inputs)} entries for {len(inputs)} inputs")
            return tuple(probe.backward(inputs, output, of_output, None))

        apply.__name__ = apply.__qualname__ = probe.name
        function = nnx.custom_vjp(apply, nondiff_argnums=(0,))
        function.defvjp(forward, backward)
        return partial(function, probe.name)

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """nnx.custom_vjp, with a static argument in nondiff_argnums"""
        return function(*inputs)

    def differentiate(
        self, module: Any, loss: Callable[[Any, Any], Any], input: Any
    ) -> tuple[Any, Mapping[str, Any]]:
        """nnx.grad(loss, argnums=(nnx.DiffState(0, filter), 1))(module, input)"""
        of_module, of_input = nnx.grad(loss, argnums=(nnx.DiffState(0, _TRAINS), 1))(module, input)
        return of_input, GradientTree(arrays(of_module), of_module)

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """nnx.Optimizer(module, optax.sgd(lr, momentum), wrt=filter)"""
        decay = [optax.add_decayed_weights(weight_decay)] if weight_decay else []
        rule = optax.chain(*decay, optax.sgd(lr, momentum or None))
        return nnx.Optimizer(module, rule, wrt=_TRAINS), _trained(module)

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.update(module, gradients)"""
        native, made_for = optimizer
        if made_for != _trained(module):
            raise Unsupported("an optimizer is made for the parameters that train", moot=True)
        native.update(*[module] * takes(native.update, "model"), gradients.tree)

    def copy(self, module: Any, how: str) -> Any:
        """copy.deepcopy(module), or pickle.loads(pickle.dumps(module))"""
        return copy_of(module, how)

    def class_named(self, name: str) -> Any:
        """the classes of flax.nnx"""
        if name not in _CLASSES:
            raise Unsupported(f"flax has no class like {name}")
        return since_added(nnx, _CLASSES[name])

    def native_name(self, name: str) -> str:
        return "__call__" if name == "forward" else name

    def parameter(self, tensor: Any) -> Any:
        """layer.name = item"""
        return nnx.Param(tensor)

    def collection(self, items: list[Any] | dict[str, Any]) -> Any:
        """nnx.List or nnx.Dict, and nnx.data for bare arrays"""
        if isinstance(items, OrderedDict):
            raise Unsupported("its users hold layers in no plain dict", moot=True)
        if isinstance(jax.tree.leaves(items, lambda x: x is not items)[0], jax.Array):
            return since_added(nnx, "data")(items)
        return self.class_named("ModuleDict" if isinstance(items, dict) else "ModuleList")(items)

    def save(self, module: Any, path: str) -> None:
        """orbax.checkpoint.StandardCheckpointer().save(path, nnx.state(module))"""
        with StandardCheckpointer() as checkpointer:
            checkpointer.save(path, nnx.state(module))

    def save_new(self, module: Any, path: str) -> None:
        """StandardCheckpointer().save(path, nnx.state(module)), whose `force` is false"""
        self.save(module, path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> None:
        """nnx.update(module, StandardCheckpointer().restore(path, nnx.state(module)))"""
        refuse_options(rename, ignore)
        with StandardCheckpointer() as checkpointer:
            nnx.update(module, checkpointer.restore(path, nnx.state(module)))
