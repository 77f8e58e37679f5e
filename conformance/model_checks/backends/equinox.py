"""The backend for Equinox. Its models are frozen, so a copy's fields are set behind its back."""

import dataclasses
import random
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np

from conformance.model_checks.backends.base import LayerInfo, Listing, Repairs, Traits
from conformance.model_checks.backends.on_jax import ARRAYS, JaxBackend, is_key
from conformance.model_checks.backends.pure import Values
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.example import Example, converted, parameter_names
from conformance.model_checks.wording import joined

_STATIC = "keep it in a field that is not static"


class EquinoxBackend(JaxBackend):
    traits = Traits(
        name="Equinox",
        layer=eqx.Module,
        tensors=ARRAYS,
        references=(),
        bases=eqx.Module.__mro__,
        forward="__call__",
        mode_getter="inference",
        repairs=Repairs(
            unlisted_list=f"use a list or a tuple, and {_STATIC}",
            unlisted_dict=f"use a dict, and {_STATIC}",
            unlisted_layer=_STATIC,
            unlisted_parameter=_STATIC,
            unlisted_parameters=_STATIC,
            unsaved="keep it as an array in a field that is not static",
            freeze="use jax.lax.stop_gradient, or leave it out with eqx.partition",
            dropout="use eqx.nn.Dropout, or heed an `inference` field, which inference_mode sets",
            slope="check the custom_vjp and custom_jvp rules",
            left_behind="",
        ),
        is_pure=True,
        is_tree=True,
    )

    def __init__(self) -> None:
        super().__init__()
        self._keys = random.Random(0)

    def global_generators(self) -> list[Any]:
        return [self._keys]

    def ready(self, model: Any, first_use: Callable[[], Any]) -> Any:
        """As any transform sees it: a layer that stands in two places is two layers."""
        return jax.tree.map(lambda x: self.native(x) if type(x) is np.ndarray else x, model)

    def tensors_in(self, value: object) -> Listing:
        """A module may be a record of results. The array within a key is no data."""
        found = objects.find("", value, lambda item: self.is_tensor(item) or is_key(item))
        return [(path, item) for path, item in found if not is_key(item)]

    def describe(self, layer: Any) -> LayerInfo:
        info = LayerInfo(layer, training=vars(layer).get("inference") is False)
        below = self._leaves(layer, lambda x: x is not layer and self.is_layer(x))
        info.children = [(name, each) for name, each in below if self.is_layer(each)]
        # The first values of a State stand in the model, and are no parameters.
        arrays = self._leaves(layer, lambda x: isinstance(x, eqx.nn.StateIndex))
        info.parameters = [(name, each) for name, each in arrays if eqx.is_inexact_array(each)]
        info.buffers = [each for _, each in self.tensors_in(layer.init)] if _is_index(layer) else []
        return info

    def _leaves(self, tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> Listing:
        return [(_name(path), x) for path, x in jax.tree_util.tree_leaves_with_path(tree, is_leaf)]

    def variables(self, model: Any) -> Listing:
        return [(name, each) for name, each in self._leaves(model) if self.is_tensor(each)]

    def assign(self, model: Any, values: Values) -> None:
        self._rewrite(model, "", values.get)

    def set_mode(self, model: Any, training: bool) -> None:
        super().set_mode(model, training)

        def switch(name: str, leaf: Any) -> Any:
            return not training if name.rpartition(".")[2] == "inference" else leaf

        self._rewrite(model, "", switch)

    def _rewrite(self, layer: Any, prefix: str, change: Callable[[str, Any], Any]) -> None:
        for field in dataclasses.fields(layer):
            if field.metadata.get("static") or field.name not in vars(layer):
                continue

            def visit(path: Any, leaf: Any, start: str = joined(prefix, field.name)) -> Any:
                if not self.is_layer(leaf):
                    return change(joined(start, _name(path)), leaf)
                self._rewrite(leaf, joined(start, _name(path)), change)
                return leaf

            old = vars(layer)[field.name]
            new = jax.tree_util.tree_map_with_path(visit, old, is_leaf=self.is_layer)
            object.__setattr__(layer, field.name, new)

    def feed(self, model: Any, example: Example, training: bool, **defaults: Any) -> Any:
        """Each call gets keys of its own, as each step would."""

        def renewed(item: Any) -> Any:
            if not is_key(item):
                return item
            count = int(np.prod(item.shape))
            keys = [
                jax.random.fold_in(key, self._keys.getrandbits(31)) for key in item.reshape(count)
            ]
            return jax.numpy.stack(keys).reshape(item.shape)

        example = example._replace(value=converted(example.value, renewed))
        if example.call or "key" not in parameter_names(model):
            return super().feed(model, example, training)
        key = jax.random.key(self._keys.getrandbits(31))
        return super().feed(model, example, training, key=key)


def _is_index(layer: Any) -> bool:
    return isinstance(layer, eqx.nn.StateIndex)


def _name(path: Any) -> str:
    return ".".join(str(key).strip(".[]'") for key in path)
