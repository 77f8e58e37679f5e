"""Keras's layers and models, on whichever backend was chosen before this is imported."""

from collections.abc import Mapping, Sequence
from typing import Any
from unittest import mock

import keras

from conformance.adapters.copying import copy_of
from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Unsupported, refuse_options
from conformance.adapters.interface import Adapter, Listing
from conformance.adapters.keras_models import (
    Probe,
    as_model,
    dotted,
    has_probe,
    in_use,
    with_config,
)
from conformance.adapters.keras_routes import ROUTES, WeightsList
from conformance.adapters.probes import ModuleProbe
from conformance.adapters.releases import takes
from conformance.adapters.traits import with_trait

_CLASSES = {"Module": keras.Layer, "Layer": keras.Layer, "Sequential": keras.Sequential}
_OVERRIDDEN = {
    "forward": "call",
    "state_dict": "save_own_variables",
    "load_state_dict": "load_own_variables",
}
_GROUPS = ("trainable_variables", "non_trainable_variables")


def _leaves(key: str, tree: Any) -> Listing:
    """In the tree's own order, which keras.tree would sort."""
    if not isinstance(tree, dict):
        return [(key, tree)]
    return [leaf for name, branch in tree.items() for leaf in _leaves(f"{key}.{name}", branch)]


class KerasLayers(Adapter):
    file_suffix = ".weights.h5"
    takes_any_flag = True
    is_slow = True
    routes: Mapping[str, type[Adapter]] = ROUTES
    _is_calling = False

    def start_case(self) -> None:
        # Keys hold layer names, and those come from a counter that this resets.
        clear = keras.backend.clear_session
        clear(**{"free_memory": False} if takes(clear, "free_memory") else {})
        # With Keras's frames filtered out, its errors would seem to come from the adapter.
        keras.config.disable_traceback_filtering()

    def module(self, probe: ModuleProbe) -> Any:
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        if kind != "sequential":
            raise Unsupported(
                "keras has no list or dict class: a layer tracks plain ones", moot=True
            )
        return keras.Sequential([child for _, child in children])

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """sequential.add(child)"""
        if isinstance(parent, keras.Sequential):
            parent.add(child)
        else:
            setattr(parent, name, child)

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """sequential.add and sequential.pop, or the methods of a layer's list or dict"""
        if not isinstance(container, keras.Sequential):
            edit_in_place(container, action, key, child)
        elif action == "append":
            container.add(child)
        elif (action, key) == ("pop", -1):
            container.pop()
        else:
            raise Unsupported("a Sequential changes only at its end", moot=True)

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> Any:
        """keras.models.clone_model(model, clone_function=function, recursive=True)"""
        clone = keras.models.clone_model
        if not takes(clone, "recursive") or has_probe(root):
            raise Unsupported("clone_model looks into no model that a user has written", moot=True)
        return clone(root, clone_function=lambda each: new if each is old else each, recursive=True)

    def linear(self, in_features: int, out_features: int) -> Any:
        return self.flagged_linear(in_features, out_features, True)

    def flagged_linear(self, in_features: int, out_features: int, flag: Any) -> Any:
        """keras.layers.Dense(..., trainable=flag)"""
        # A random initializer is slow to compile for each shape.
        layer = keras.layers.Dense(out_features, kernel_initializer="ones", trainable=flag)
        layer.build((None, in_features))
        return layer

    def lazy_linear(self, out_features: int) -> Any:
        """keras.layers.Dense(out_features), not built"""
        return keras.layers.Dense(out_features, kernel_initializer="ones")

    def batchnorm(self, features: int) -> Any:
        layer = keras.layers.BatchNormalization()
        layer.build((None, features))
        return layer

    def own_value(self, module: Any, name: str) -> Any:
        return getattr(module, name).value

    def own_flag(self, module: Any, names: Sequence[str]) -> bool | None:
        return any(getattr(module, name).trainable for name in names) if names else None

    def parameter_var(self, module: Any, tape: Any, name: str) -> Any:
        return self.own_value(module, name)

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """layer(input, training=True)"""
        return self.forward_in_mode(module, input, True)

    def forward_in_mode(self, module: Any, input: Any, training: bool) -> Any:
        """layer(input, training=training)"""
        if self._is_calling:  # Keras passes the mode on.
            return module(input)
        self._is_calling = True
        try:
            return in_use(module)(input, training=training)
        finally:
            self._is_calling = False

    def named_parameters(self, module: Any) -> Listing:
        """layer.weights, each under its path"""
        return [(dotted(weight.path), weight.value) for weight in module.weights]

    def set_parameter(self, module: Any, name: str, value: Any) -> None:
        """variable.assign(value)"""
        chosen = [weight for weight in module.weights if dotted(weight.path) == name]
        if len(chosen) != 1:
            raise Unsupported("assign is a variable's method, and takes no name", moot=True)
        chosen[0].assign(value)

    def describe(self, module: Any) -> str:
        """repr(module)"""
        return repr(module)

    def state_dict(self, module: Any) -> Mapping[str, Any]:
        """model.get_state_tree(): its trainable and non-trainable variables"""
        model = as_model(in_use(module))
        if not hasattr(model, "get_state_tree"):
            return WeightsList.state_dict(self, module)
        if not model.compiled:
            model.compile("sgd", jit_compile=False)  # get_state_tree needs an optimizer.
        tree = model.get_state_tree()
        return dict(leaf for group in _GROUPS for leaf in _leaves(group, tree[group]))

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """model.set_state_tree(tree)"""
        if not hasattr(keras.Model, "set_state_tree"):
            WeightsList.load_state_dict(self, module, state)
            return
        tree: dict[str, dict[str, Any]] = {}
        for key, value in state.items():
            group, _, path = key.partition(".")
            tree.setdefault(group, {})[path.replace(".", "/")] = value
        as_model(module).set_state_tree(tree)

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """layer.trainable = flag"""
        in_use(module).trainable = flag

    def freeze_named(self, module: Any, name: str, flag: bool) -> None:
        """variable.trainable = flag, chosen among layer.weights"""
        if all(weight.name != name for weight in module.weights):
            raise Unsupported("a layer's name is not that of its attribute", moot=True)
        for weight in module.weights:
            if weight.name == name:
                weight.trainable = flag

    def requires_grad(self, module: Any) -> Any:
        """layer.trainable"""
        return module.trainable

    def children(self, module: Any) -> Listing:
        """model.layers, each under its name"""
        return [(layer.name, layer) for layer in getattr(module, "layers", ())]

    def parameter_count(self, module: Any) -> Any:
        """layer.count_params()"""
        return in_use(module).count_params()

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """function(*inputs), of a keras.ops.custom_gradient"""
        return function(*inputs)

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """keras.optimizers.SGD(lr, momentum, weight_decay=weight_decay)"""
        return keras.optimizers.SGD(lr, float(momentum), weight_decay=weight_decay or None)

    def copy(self, module: Any, how: str) -> Any:
        """copy.deepcopy(module), or pickle.loads(pickle.dumps(module))"""
        return copy_of(with_config(module), how)

    def class_named(self, name: str) -> Any:
        """keras.Layer and keras.Sequential"""
        if name not in _CLASSES:
            raise Unsupported(f"keras has no class like {name}")
        return _CLASSES[name]

    def native_name(self, name: str) -> str:
        return _OVERRIDDEN.get(name, name)

    def collection(self, items: list[Any] | dict[str, Any]) -> Any:
        """a plain list or dict"""
        return items

    def parameter(self, tensor: Any) -> Any:
        """layer.name = item"""
        return keras.Variable(tensor)

    def register(self, layer: Any, kind: str, name: str, item: Any) -> Any:
        """layer.name = layer.add_weight(...)"""
        if kind == "module":
            raise Unsupported("a layer is registered by assignment alone", moot=True)
        options = {"name": name, "shape": item.shape, "trainable": kind == "parameter"}
        setattr(layer, name, layer.add_weight(initializer=lambda *_, **__: item, **options))
        return getattr(layer, name)

    def save(self, module: Any, path: str) -> None:
        """model.save_weights(path)"""
        as_model(in_use(module)).save_weights(path)

    def save_new(self, module: Any, path: str) -> None:
        """model.save_weights(path, overwrite=False), whose question is answered with no"""
        with mock.patch("builtins.input", return_value="n"):
            as_model(in_use(module)).save_weights(path, overwrite=False)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> None:
        """model.load_weights(path)"""
        refuse_options(rename, ignore)
        as_model(in_use(module)).load_weights(path)
