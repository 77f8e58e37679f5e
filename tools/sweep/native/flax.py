"""Flax NNX's primitives."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from tools.sweep.case import Case
from tools.sweep.native import called, no_options, through_step, weighted

options, seed = no_options, np.random.seed
SAVED = nnx.Not(nnx.RngState)


def variables(tree: Any, kind: Any) -> dict[str, Any]:
    flat = nnx.to_flat_state(tree if isinstance(tree, nnx.State) else nnx.state(tree, kind))
    return {".".join(map(str, path)): each for path, each in flat}


def prepared(model: Any, training: bool, key: int) -> Any:
    (model.train if training else model.eval)()
    for index, each in enumerate(variables(model, nnx.RngKey).values()):
        each[...] = jax.random.split(jax.random.key(1000 * key + index), each.shape)
    for each in variables(model, nnx.RngCount).values():
        each[...] *= 0
    return model


def run(case: Case, model: Any, training: bool = False, key: int = 0) -> list[Any]:
    return [np.array(x) for x in called(case, prepared(model, training, key), jnp.array, jax.Array)]


def arrays(tree: Any, kind: Any) -> dict[str, Any]:
    return {name: np.array(each[...]) for name, each in variables(tree, kind).items()}


def gradients(case: Case, model: Any, key: int = 0) -> dict[str, Any]:
    gradient = nnx.grad(lambda m: weighted(called(case, m, jnp.array, jax.Array)))
    return arrays(gradient(prepared(model, True, key)), nnx.Param)


def parameters(model: Any) -> dict[str, Any]:
    return arrays(model, nnx.Param)


def state(model: Any) -> dict[str, Any]:
    return arrays(model, SAVED)


def loaded(model: Any, values: dict[str, Any]) -> Any:
    flat = {
        path: jnp.array(values[name])
        for path, _ in nnx.to_flat_state(nnx.state(model, SAVED))
        if (name := ".".join(map(str, path))) in values
    }
    nnx.update(model, nnx.from_flat_state(flat))
    return model


def stepped(case: Case, model: Any, pieces: list[Any]) -> Any:
    return through_step(case, prepared(model, False, 0), pieces, jnp.array, jax.Array)
