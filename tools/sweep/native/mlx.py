"""MLX's primitives."""

from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx.utils import tree_flatten

from tools.sweep.case import Case
from tools.sweep.native import called, no_options, through_step, weighted

options, seed = no_options, mx.random.seed


def forward(case: Case, model: Any, training: bool, key: int) -> list[Any]:
    seed(key)
    model.train(training)
    return called(case, model, mx.array, mx.array)


def run(case: Case, model: Any, training: bool = False, key: int = 0) -> list[Any]:
    return [np.array(each) for each in forward(case, model, training, key)]


def arrays(tree: Any) -> dict[str, Any]:
    return {name: np.array(each) for name, each in tree_flatten(tree)}


def gradients(case: Case, model: Any, key: int = 0) -> dict[str, Any]:
    both = nn.value_and_grad(model, lambda: weighted(forward(case, model, True, key), mx.array))
    return arrays(both()[1])


def parameters(model: Any) -> dict[str, Any]:
    return arrays(model.trainable_parameters())


def state(model: Any) -> dict[str, Any]:
    return arrays(model.parameters())


def loaded(model: Any, values: dict[str, Any]) -> Any:
    return model.load_weights([(name, mx.array(x)) for name, x in values.items()], strict=False)


def stepped(case: Case, model: Any, pieces: list[Any]) -> Any:
    model.eval()
    return through_step(case, model, pieces, mx.array, mx.array)
