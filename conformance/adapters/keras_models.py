"""The suite's user-defined Keras model, and what makes a model ready for use."""

from typing import Any

import keras

from conformance.adapters.errors import Unsupported
from conformance.adapters.probes import ModuleProbe


class ProbeLayer(keras.Layer):  # type: ignore[misc]
    def __init__(self, probe: ModuleProbe) -> None:
        super().__init__()
        self._probe = probe
        with keras.name_scope(self.name):
            for name, item in probe.parameters.items():
                is_made = isinstance(item, keras.Variable)
                variable = item if is_made else keras.Variable(item, name=name)
                if probe.is_watched:
                    _watch_assign(variable, probe, name)
                setattr(self, name, variable)
                variable.trainable = not probe.frozen  # The layer's flag would cover children.
            for name, tensor in probe.buffers.items():
                setattr(self, name, keras.Variable(tensor, trainable=False, name=name))

    def build(self, input_shape: Any) -> None:
        """Its state is made already. From here on, Keras refuses any more."""

    def get_config(self) -> dict[str, Any]:
        """Enough for a save of the whole model, and not to make it again."""
        return {}

    def call(self, input: Any) -> Any:
        return self._probe.forward(self, None, input)

    @keras.Layer.trainable.setter  # type: ignore[untyped-decorator]
    def trainable(self, flag: bool) -> None:
        with self._probe.setting_flag(flag):
            keras.Layer.trainable.fset(self, flag)


class Probe(ProbeLayer, keras.Model):  # type: ignore[misc]
    """A Model, since a plain Layer neither lists its layers nor loads by key."""


def _watch_assign(variable: Any, probe: ModuleProbe, name: str) -> None:
    """set_state_tree stores a value by calling the variable's assign."""

    def assign(value: Any) -> Any:
        with probe.setting_parameter(name):
            return keras.Variable.assign(variable, value)

    variable.assign = assign


def dotted(path: str) -> str:
    return path.replace("/", ".")


def models_in(module: Any) -> list[Any]:
    found, seen = [module] * isinstance(module, keras.Model), {id(module)}
    for model in found:
        for layer in model.layers:
            if isinstance(layer, keras.Model) and id(layer) not in seen:
                seen.add(id(layer))
                found.append(layer)
    return found


def in_use(module: Any) -> Any:
    """What came before stands for __init__. A model that users save or freeze is built."""
    for model in models_in(module):
        if isinstance(model, keras.Sequential):
            # Its build would want a shape, and trace every layer.
            model.built = all(
                each.built for each in model.layers if type(each) is keras.layers.Dense
            )
        elif not model.built:
            model.build(None)
    return module


def as_model(module: Any) -> Any:
    """Only a Model has a state with keys, and files."""
    if isinstance(module, keras.Model):
        return module
    model = keras.Sequential([module], name="holder")
    model.built = True
    return model


def has_probe(module: Any) -> bool:
    layers = (layer for model in models_in(module) for layer in model.layers)
    return any(isinstance(each, ProbeLayer) for each in (module, *layers))


def with_config(module: Any) -> Any:
    if has_probe(module):
        raise Unsupported("keras copies a layer through its config, which a probe lacks")
    return in_use(module)
