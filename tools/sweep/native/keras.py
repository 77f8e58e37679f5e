"""The primitives of Keras, on JAX."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np

from tools.sweep.case import Case
from tools.sweep.native import called, no_options, through_step, weighted

options = no_options


def seed(number: int) -> None:
    keras.utils.clear_session(free_memory=False)  # So that the layers get the same names.
    keras.utils.set_random_seed(number)


def walk(layer: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A variable or a layer goes by the attribute that holds it, or else by its own name."""
    held = {}
    for name, value in reversed(vars(layer).items()):
        if isinstance(value, keras.Variable) or not name.startswith("_"):
            held[id(value)] = name.lstrip("_")
            items = enumerate(value) if isinstance(value, list | tuple) else ()
            for key, each in value.items() if isinstance(value, dict) else items:
                held[id(each)] = f"{name}.{key}"
    for each in (*layer._trainable_variables, *layer._non_trainable_variables):
        yield prefix + held.get(id(each), each.name), each
    for child in layer._layers:
        yield from walk(child, f"{prefix}{held.get(id(child), child.name)}.")


def variables(model: Any) -> dict[str, Any]:
    return dict({id(each): (name, each) for name, each in reversed(list(walk(model)))}.values())


def reseed(model: Any, key: int) -> None:
    keras.utils.set_random_seed(key)
    for index, each in enumerate(model.variables):
        if "seed_generator" in each.path:
            each.assign([1000 * key + index, 0])


def run(case: Case, model: Any, training: bool = False, key: int = 0) -> list[Any]:
    reseed(model, key)
    return [np.array(x) for x in called(case, model, jnp.array, jax.Array, training=training)]


def gradients(case: Case, model: Any, key: int = 0) -> dict[str, Any]:
    live = {name: each for name, each in variables(model).items() if each.trainable}

    def loss(values: dict[str, Any]) -> Any:
        with keras.StatelessScope([(live[name], each) for name, each in values.items()]):
            return weighted(called(case, model, jnp.array, jax.Array, training=True))

    reseed(model, key)
    found = jax.grad(loss)({name: each.value for name, each in live.items()})
    return {name: np.array(each) for name, each in found.items()}


def parameters(model: Any) -> dict[str, Any]:
    return {name: each.numpy() for name, each in variables(model).items() if each.trainable}


def state(model: Any) -> dict[str, Any]:
    return {name: each.numpy() for name, each in variables(model).items()}


def loaded(model: Any, values: dict[str, Any]) -> Any:
    for name, each in variables(model).items():
        if name in values:
            each.assign(values[name])
    return model


def stepped(case: Case, model: Any, pieces: list[Any]) -> Any:
    return through_step(case, model, pieces, jnp.array, jax.Array)
