"""The backend for Keras 3, on JAX or on PyTorch."""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import Any

import keras
import numpy as np
from keras import layers
from keras.src.backend import Variable
from keras.src.backend.common import global_state
from keras.src.ops.function import make_node_key
from keras.src.ops.node import Node
from keras.src.utils.tracking import Tracker

from conformance.model_checks.backends.base import LayerInfo, Listing, Repairs, Step, Traits
from conformance.model_checks.backends.pure import PureBackend, Seeds, Values
from conformance.model_checks.errors import users_code
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.example import Example
from conformance.model_checks.wording import joined
from conformance.protocol.tensor import Array

ENGINE = keras.backend.backend()
if ENGINE not in ("jax", "torch"):
    raise TypeError(f"Keras is checked on JAX or PyTorch, not on {ENGINE}; set KERAS_BACKEND=jax")
_engine = importlib.import_module(ENGINE)
_ARRAYS = (_engine.Array, _engine.core.Tracer) if ENGINE == "jax" else (_engine.Tensor,)
_HOLDERS = _engine.nn.ParameterDict.__mro__ if ENGINE == "torch" else ()
_SEEDS = "global_seed_generator"
_TRACKED = "assign it to an attribute, or append it to a list that is one"


class KerasBackend(PureBackend):
    ops = keras.ops
    traits = Traits(
        name="Keras",
        layer=keras.Layer,
        tensors=(*_ARRAYS, Variable),
        references=(
            keras.Optimizer,
            keras.Metric,
            keras.random.SeedGenerator,
            keras.KerasTensor,
            Node,
            Tracker,
        ),
        bases=(*keras.Model.__mro__, *keras.Layer.__mro__, *_HOLDERS),
        forward="call",
        mode_getter="training",
        repairs=Repairs(
            unlisted_list=_TRACKED,
            unlisted_dict=_TRACKED,
            unlisted_layer=_TRACKED,
            unlisted_parameter="make it with add_weight, with trainable=False if it stays fixed",
            unlisted_parameters="make each with add_weight",
            unsaved="make it with add_weight(trainable=False)",
            freeze="set its trainable to False",
            dropout="give its call a `training` argument, and pass that on in place of a constant",
            drift="call it with training=False",
            padding="take `mask` in its call and apply it, and set supports_masking = True in the "
            "layers before it",
            slope="check each keras.ops.custom_gradient",
            left_behind="",
        ),
        flag_setter="trainable",
        is_pure=True,
        saves_config=True,
        norms=(layers.BatchNormalization,),
        no_memory=0.0,
    )

    def __init__(self) -> None:
        super().__init__()
        self._seeds = keras.random.SeedGenerator(0)

    @contextmanager
    def isolated(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(_engine.disable_jit() if ENGINE == "jax" else _engine.enable_grad())
            # Layers that fresh= makes would use up the names that the caller's next ones get.
            names = (global_state.get_global_attribute("object_name_uids") or {}).copy()
            for name, own in ((_SEEDS, self._seeds), ("object_name_uids", names or None)):
                stack.callback(
                    global_state.set_global_attribute, name, global_state.get_global_attribute(name)
                )
                global_state.set_global_attribute(name, own)
            yield

    def global_generators(self) -> list[Any]:
        return [
            self._generator([self._seeds.state]),
            *[getattr(_engine, "default_generator", 0)] * (ENGINE == "torch"),
        ]

    def generators_in(self, model: Any) -> list[Any]:
        weights = set(map(id, model.weights))
        return [self._generator([each for each in model.variables if id(each) not in weights])]

    def _generator(self, variables: list[Any]) -> Seeds:
        return Seeds(variables, self.array, lambda variable, array: variable.assign(array))

    def ready(self, model: Any, first_use: Callable[[], Any]) -> Any:
        """Layers make their weights at the first call."""
        return model if all(each.built for each in model._flatten_layers()) else first_use()

    def unwrapped(self, tensor: Any) -> Any:
        return tensor.value if isinstance(tensor, Variable) else tensor

    def clone(self, tensor: Any, copy_of: Callable[[Any], Any], memo: dict[Any, Any]) -> Any:
        if isinstance(tensor, Variable):
            return object.__new__(type(tensor))  # The copier fills it.
        if ENGINE == "jax":
            return tensor
        data = tensor.detach().clone()
        is_parameter = isinstance(tensor, _engine.nn.Parameter)
        return _engine.nn.Parameter(data, tensor.requires_grad) if is_parameter else data

    def to_numpy(self, array: Any) -> Array:
        if ENGINE == "jax" and isinstance(array, _engine.core.Tracer):
            raise RuntimeError("a traced array has no values")
        return np.asarray(keras.ops.convert_to_numpy(array))

    def native(self, array: Array) -> Any:
        return keras.ops.convert_to_tensor(np.array(array))

    def in_dtype(self, array: Any, name: str) -> Any:
        return keras.ops.cast(array, name)

    def parameter_in(self, item: Any) -> Any:
        if isinstance(item, Variable):
            return item if item.trainable else None
        # On PyTorch, a layer also holds the value of each variable.
        return None if getattr(item, "requires_grad", False) is True else super().parameter_in(item)

    def describe(self, layer: Any) -> LayerInfo:
        info = LayerInfo(layer, _named(layer, layer._flatten_layers(False, recursive=False)))
        info.parameters = self._collected(layer, "_trainable_variables")
        live = set(map(id, layer.trainable_weights))
        info.frozen = {id(each) for _, each in info.parameters if id(each) not in live}
        info.buffers = list(layer._non_trainable_variables)
        info.masks_zero = getattr(layer, "mask_zero", 0) is True or (
            isinstance(layer, layers.Masking) and not layer.mask_value
        )
        info.drops_mode = isinstance(layer, keras.Model) and not layer._call_has_training_arg
        return info

    def _collected(self, layer: Any, *stores: str) -> Listing:
        """The variables in these lists of the layer and of those below, each once."""
        found = _named(layer, [each for store in stores for each in getattr(layer, store)])
        for prefix, child in _named(layer, layer._flatten_layers(False, recursive=False)):
            found += [(joined(prefix, name), x) for name, x in self._collected(child, *stores)]
        first = {id(each): name for name, each in reversed(found)}
        return [(name, each) for name, each in found if first[id(each)] == name]

    def variables(self, model: Any) -> Listing:
        return self._collected(model, "_trainable_variables", "_non_trainable_variables")

    def state(self, model: Any) -> dict[str, Any]:
        state = super().state(model)
        return {
            name: keras.ops.copy(x) if ENGINE == "torch" and self.is_tensor(x) else x
            for name, x in state.items()
        }

    def restore(self, model: Any, values: Values) -> None:
        """By their order, since a new instance's layers have other names."""
        if len(variables := self.variables(model)) != len(values):
            raise ValueError(f"it has {len(variables)} variables, and {len(values)} were saved")
        for (_, variable), value in zip(variables, values.values(), strict=True):
            variable.assign(value)

    def assign(self, model: Any, values: Values) -> None:
        variables = dict(self.variables(model))
        for name, value in values.items():
            variables[name].assign(value)

    @contextmanager
    def bound(self, model: Any, values: Values) -> Iterator[Any]:
        variables = dict(self.variables(model))
        with keras.StatelessScope([(variables[name], each) for name, each in values.items()]):
            yield model

    def from_config(self, model: Any) -> Any:
        found = [item for _, item in objects.reach("", model, objects.contents)]
        for graph in (each for each in found if isinstance(each, keras.Function)):
            # A graph knows its nodes by their layers' ids, which a copy has changed.
            nodes = [node for level in graph._nodes_by_depth.values() for node in level]
            keys = {make_node_key(x.operation, x.operation._inbound_nodes.index(x)) for x in nodes}
            vars(graph)["_nodes"] = keys
        own = {type(x).__name__: type(x) for x in found if hasattr(type(x), "get_config")}
        own = {n: x for n, x in own.items() if not self.traits.is_built_in(x.__module__)}
        with users_code("from_config(get_config())"):
            config = keras.saving.serialize_keras_object(model)
            # Its lambdas are the model's own, and come from no file.
            return keras.saving.deserialize_keras_object(config, own, safe_mode=False)

    def set_trainable(self, model: Any, flag: bool) -> None:
        model.trainable = flag

    def cast(self, model: Any, dtype: str) -> None:
        """Mixed precision, for each layer that has not chosen its own dtype."""
        for layer in model._flatten_layers():
            if layer.dtype_policy.name == model.dtype_policy.name and layer is not model:
                layer.dtype_policy = f"mixed_{dtype}"
        model.dtype_policy = f"mixed_{dtype}"

    def feed(self, model: Any, example: Example, training: bool, **defaults: Any) -> Any:
        """With the mode as `fit` gives it, also where `call=` makes the call."""
        kind = type(model)
        is_told = model._call_has_training_arg or not isinstance(model, keras.Model)

        def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
            return kind.__call__(
                self, *args, **({"training": training} if is_told else {}) | kwargs
            )

        if not example.call:
            value = example.value
            # A graph takes all its inputs as one argument.
            is_named = isinstance(value, Mapping) and "inputs" in value
            if isinstance(model, keras.Function | keras.Sequential) and not is_named:
                value = value if isinstance(value, tuple) and len(value) == 1 else (value,)
            return example._replace(value=value).feed(model, partial(__call__, model), model.call)
        told = type(kind.__name__, (kind,), {"__call__": __call__, "__module__": kind.__module__})
        object.__setattr__(model, "__class__", told)
        try:
            return example.feed(model, model, model.call)
        finally:
            object.__setattr__(model, "__class__", kind)

    def grad(self, function: Callable[[Values], Any], values: Values) -> Values:
        if ENGINE == "jax":
            return dict(_engine.grad(function)(values))
        # Under an outer gradient, the values are already in its graph.
        is_inner = any(each.grad_fn for each in values.values())
        leaves = {
            n: x if is_inner else x.detach().requires_grad_().clone() for n, x in values.items()
        }
        if not (loss := function(leaves)).requires_grad:
            return {name: each * 0 for name, each in leaves.items()}
        options = {"materialize_grads": True, "create_graph": is_inner}
        return dict(
            zip(leaves, _engine.autograd.grad(loss, list(leaves.values()), **options), strict=True)
        )

    def recognize(self, frame: FrameType) -> Step | None:
        name = frame.f_code.co_name
        if name == "stop_gradient":
            return "detach"
        if not self.traits.is_built_in(frame.f_globals.get("__name__")):
            return None
        if name == "call" and "self" in frame.f_locals:
            layer, is_told = frame.f_locals["self"], frame.f_locals.get("training")
            is_dropout = isinstance(layer, layers.Dropout) and layer.rate > 0
            heeds = is_dropout or isinstance(layer, layers.BatchNormalization)
            return "not training" if heeds and layer.trainable and not is_told else None
        return "dropout" if name == "dropout" else None


def _named(layer: Any, members: list[Any]) -> Listing:
    """Each by the attribute that holds it, or else by Keras's name for it, as in a summary."""
    paths: dict[int, str] = {}
    for name, value in objects.holdings(layer) if members else ():
        if isinstance(value, Variable):
            paths.setdefault(id(value), name.lstrip("_"))
        elif not name.startswith("_"):
            items = enumerate(value) if isinstance(value, list | tuple) else [("", value)]
            for key, item in value.items() if isinstance(value, dict) else items:
                paths.setdefault(id(item), joined(name, key))
    named: dict[str, Any] = {}
    for member in members:
        name = paths.get(id(member), member.name)
        named[f"{name}_{len(named)}" if name in named else name] = member
    return list(named.items())
