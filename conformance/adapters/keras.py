"""Keras on its JAX backend, through its own API.

Custom functions are JAX's: keras.ops.custom_gradient traces its backward, so no probe sees values.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from conformance.adapters.errors import Unsupported
from conformance.adapters.interface import Listing
from conformance.adapters.on_jax import JaxAdapter
from conformance.adapters.probes import ModuleProbe
from conformance.adapters.traits import with_trait

os.environ["KERAS_BACKEND"] = "jax"  # Keras reads this once, when it is imported.

import keras

_CLASSES = {"Module": keras.Layer, "Layer": keras.Layer, "Sequential": keras.Sequential}
_GROUPS = ("trainable_variables", "non_trainable_variables")


class Probe(keras.Model):  # type: ignore[misc]
    """A Model, since a plain Layer neither lists its layers nor loads by key."""

    def __init__(self, probe: ModuleProbe) -> None:
        super().__init__()
        self._probe = probe
        with keras.name_scope(self.name):
            for name, item in probe.parameters.items():
                is_made = isinstance(item, keras.Variable)
                variable = item if is_made else keras.Variable(item, name=name)
                _watch_assign(variable, probe, name)
                setattr(self, name, variable)
            for name, tensor in probe.buffers.items():
                setattr(self, name, keras.Variable(tensor, trainable=False, name=name))
        if probe.frozen:
            keras.Model.trainable.fset(self, False)
        self.built = True

    def call(self, input: Any) -> Any:
        return self._probe.forward(self, None, input)

    @keras.Model.trainable.setter  # type: ignore[untyped-decorator]
    def trainable(self, flag: bool) -> None:
        with self._probe.setting_flag(flag):
            keras.Model.trainable.fset(self, flag)


def _watch_assign(variable: Any, probe: ModuleProbe, name: str) -> None:
    """set_state_tree stores a value by calling the variable's assign."""

    def assign(value: Any) -> Any:
        with probe.setting_parameter(name):
            return keras.Variable.assign(variable, value)

    variable.assign = assign


def _dotted(path: str) -> str:
    return path.replace("/", ".")


def _leaves(key: str, tree: Any) -> Listing:
    """In the tree's own order, which keras.tree would sort."""
    if not isinstance(tree, dict):
        return [(key, tree)]
    return [leaf for name, branch in tree.items() for leaf in _leaves(f"{key}.{name}", branch)]


def _as_model(module: Any) -> Any:
    if not isinstance(module, keras.Model):
        raise Unsupported("in keras only a Model lists its layers and has a state with keys")
    return module


class KerasAdapter(JaxAdapter):
    name = "keras"
    version = f"{keras.__version__} (jax {jax.__version__})"

    def start_case(self) -> None:
        # Keys hold layer names, and those come from a counter that this resets.
        keras.backend.clear_session(free_memory=False)
        # With Keras's frames filtered out, its errors would seem to come from the adapter.
        keras.config.disable_traceback_filtering()

    def module(self, probe: ModuleProbe) -> Any:
        return with_trait(Probe, probe.trait)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        if kind != "sequential":
            raise Unsupported("keras has no list or dict class: a layer tracks plain ones")
        return keras.Sequential([child for _, child in children])

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """sequential.add(child)"""
        if isinstance(parent, keras.Sequential):
            parent.add(child)
        else:
            setattr(parent, name, child)

    def linear(self, in_features: int, out_features: int) -> Any:
        # A random initializer is slow to compile for each shape.
        layer = keras.layers.Dense(out_features, kernel_initializer="ones")
        layer.build((None, in_features))
        return layer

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
        """layer(input)"""
        return module(input)

    def named_parameters(self, module: Any) -> Listing:
        """layer.weights, each under its path"""
        return [(_dotted(weight.path), weight.value) for weight in module.weights]

    def state_dict(self, module: Any) -> Mapping[str, Any]:
        """model.get_state_tree(): its trainable and non-trainable variables"""
        if not _as_model(module).compiled:
            module.compile("sgd", jit_compile=False)  # get_state_tree needs an optimizer.
        tree = module.get_state_tree()
        return dict(leaf for group in _GROUPS for leaf in _leaves(group, tree[group]))

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """model.set_state_tree(tree)"""
        tree: dict[str, dict[str, Any]] = {}
        for key, value in state.items():
            group, _, path = key.partition(".")
            tree.setdefault(group, {})[path.replace(".", "/")] = value
        _as_model(module).set_state_tree(tree)

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """layer.trainable = flag"""
        module.trainable = flag

    def requires_grad(self, module: Any) -> Any:
        """layer.trainable"""
        return module.trainable

    def children(self, module: Any) -> Listing:
        """model.layers, each under its name"""
        return [(layer.name, layer) for layer in _as_model(module).layers]

    def parameter_count(self, module: Any) -> Any:
        """layer.count_params()"""
        if not module.built:
            raise Unsupported("keras counts a Sequential only once it knows its input's shape")
        return module.count_params()

    def differentiate(
        self, module: Any, loss: Callable[[Any, Any], Any], input: Any
    ) -> tuple[Any, Mapping[str, Any]]:
        """jax.grad over layer.trainable_variables, in a keras.StatelessScope"""
        variables = module.trainable_variables

        def stateless(values: list[Any], input: Any) -> Any:
            with keras.StatelessScope(list(zip(variables, values, strict=True))):
                return loss(module, input)

        values = [variable.value for variable in variables]
        gradients, of_input = jax.grad(stateless, argnums=(0, 1))(values, input)
        return of_input, {_dotted(v.path): g for v, g in zip(variables, gradients, strict=True)}

    def class_named(self, name: str) -> Any:
        """keras.Layer and keras.Sequential"""
        if name not in _CLASSES:
            raise Unsupported(f"keras has no class like {name}")
        return _CLASSES[name]

    def native_name(self, name: str) -> str:
        return "call" if name == "forward" else name

    def parameter(self, tensor: Any) -> Any:
        """layer.name = item"""
        return keras.Variable(tensor)
