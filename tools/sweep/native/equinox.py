"""Equinox's primitives."""

import inspect
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from tools.sweep.case import Case
from tools.sweep.native import called, no_options, through_step, weighted

options, seed = no_options, np.random.seed


def forward(case: Case, model: Any, training: bool, key: int) -> list[Any]:
    takes_key = not case.call and "key" in inspect.signature(model.__call__).parameters
    more = {"key": jax.random.key(key)} if takes_key else {}
    return called(case, eqx.nn.inference_mode(model, not training), jnp.array, jax.Array, **more)


def run(case: Case, model: Any, training: bool = False, key: int = 0) -> list[Any]:
    return [np.array(each) for each in forward(case, model, training, key)]


def dotted(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def arrays(tree: Any, wanted: Any = eqx.is_array) -> dict[str, Any]:
    return {dotted(path): np.array(x) for path, x in jax.tree.leaves_with_path(tree) if wanted(x)}


def gradients(case: Case, model: Any, key: int = 0) -> dict[str, Any]:
    return arrays(eqx.filter_grad(lambda m: weighted(forward(case, m, True, key)))(model))


def parameters(model: Any) -> dict[str, Any]:
    return arrays(model, eqx.is_inexact_array)


def state(model: Any) -> dict[str, Any]:
    return arrays(model)


def loaded(model: Any, values: dict[str, Any]) -> Any:
    def leaf(path: Any, old: Any) -> Any:
        return jnp.array(values[dotted(path)]) if dotted(path) in values else old

    return jax.tree.map_with_path(leaf, model)


def stepped(case: Case, model: Any, pieces: list[Any]) -> Any:
    return through_step(case, eqx.nn.inference_mode(model), pieces, jnp.array, jax.Array)
