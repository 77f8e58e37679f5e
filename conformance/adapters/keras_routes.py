"""Keras's other documented ways to build, save, load and copy."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from conformance.adapters.errors import Unsupported, refuse_options
from conformance.adapters.interface import Adapter, Listing
from conformance.adapters.keras_models import ProbeLayer, as_model, dotted, in_use, with_config
from conformance.adapters.probes import ModuleProbe
from conformance.adapters.releases import takes
from conformance.adapters.traits import with_trait


class WeightsList(Adapter):
    def state_dict(self: Adapter, module: Any) -> Mapping[str, Any]:
        """layer.get_weights(), each under its path"""
        arrays = map(self.from_numpy, in_use(module).get_weights())
        return dict(zip((dotted(weight.path) for weight in module.weights), arrays, strict=True))

    def load_state_dict(self: Adapter, module: Any, state: Mapping[str, Any]) -> None:
        """layer.set_weights(arrays)"""
        keys = [dotted(weight.path) for weight in module.weights]
        if state.keys() != set(keys):
            raise Unsupported("set_weights is given a list, and has no keys to check", moot=True)
        module.set_weights([state[key] for key in keys])


class WholeModel(Adapter):
    file_suffix = ".keras"

    def save(self, module: Any, path: str) -> None:
        """model.save(path)"""
        as_model(in_use(module)).save(path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """model.load_weights(path), of a .keras file"""
        return super().load(module, path, rename, ignore)


class Sharded(Adapter):
    file_suffix = ".shards"

    def save(self, module: Any, path: str) -> None:
        """model.save_weights(path, max_shard_size=the size of its largest weight)"""
        model = as_model(in_use(module))
        if not takes(model.save_weights, "max_shard_size"):
            raise Unsupported("this release saves no shards")
        largest = max((math.prod(weight.shape) for weight in model.weights), default=0)
        Path(path).mkdir(exist_ok=True)
        model.save_weights(_index_in(path), max_shard_size=(4 * largest + 8) / 2**30)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """model.load_weights(path), of the index of shards"""
        return super().load(module, _index_in(path), rename, ignore)


def _index_in(folder: str) -> str:
    return str(Path(folder, "model.weights.json"))


class Lenient(Adapter):
    lenient = ("load",)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> None:
        """model.load_weights(path, skip_mismatch=True)"""
        refuse_options(rename, ignore)
        as_model(in_use(module)).load_weights(path, skip_mismatch=True)


class PlainLayers(Adapter):
    def module(self, probe: ModuleProbe) -> Any:
        return with_trait(ProbeLayer, probe.trait)(probe)

    def children(self, module: Any) -> Listing:
        """model.layers, each under its name"""
        if isinstance(module, ProbeLayer):
            raise Unsupported("a keras.Layer doesn't list its layers", moot=True)
        return super().children(module)

    def parameter_count(self, module: Any) -> Any:
        """layer.count_params()"""
        if isinstance(module, ProbeLayer) and not module.built:
            module.build(None)
        return super().parameter_count(module)


class Functional(Adapter):
    node_kinds = ("sequential", "linear", "batchnorm")

    def container(self, kind: str, children: Listing) -> Any:
        layers = [child for _, child in children]
        if not layers:
            raise Unsupported("a functional model has a layer", moot=True)
        output = input = keras.Input(layers[0].weights[0].shape[:1])
        for layer in layers:
            if layer.weights[0].shape[0] != output.shape[-1]:
                raise Unsupported("the layers of a functional model fit together", moot=True)
            output = layer(output)
        return keras.Model(input, output)

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """keras.Model(input, output)"""
        raise Unsupported("a functional model is made whole", moot=True)

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """keras.Model(input, output)"""
        self.add_child(container, "", child)


class Cloning(Adapter):
    def copy(self, module: Any, how: str) -> Any:
        """keras.models.clone_model(model), and then set_weights(model.get_weights())"""
        if not isinstance(with_config(module), keras.Model):
            raise Unsupported("only a model is cloned", moot=True)
        clone = keras.models.clone_model(module)
        clone(keras.ops.ones((1, module.weights[0].shape[0])))  # which makes its weights
        clone.set_weights(module.get_weights())
        return clone


ROUTES = {
    "weights list": WeightsList,
    "whole model": WholeModel,
    "sharded": Sharded,
    "lenient": Lenient,
    "clone_model": Cloning,
    "keras.Layer": PlainLayers,
    "functional": Functional,
}
