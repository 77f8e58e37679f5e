"""Models that either library can build, and a training step."""

from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

import reference as nn
from benchmarks.timing import Work


def mlp(library: ModuleType, sizes: list[int]) -> Any:
    layers = [each for pair in pairwise(sizes) for each in (library.Linear(*pair), library.ReLU())]
    return library.Sequential(*layers[:-1])


def tree(library: ModuleType, branches: int) -> Any:
    """Sequentials of 100 small layers each, in one more."""
    return library.Sequential(
        *(library.Sequential(*(library.Linear(4, 4) for _ in range(100))) for _ in range(branches))
    )


def batch(sizes: list[int], count: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.standard_normal((count, sizes[0]), np.float32), rng.integers(sizes[-1], size=count)


def sgd_step(model: nn.Module, inputs: np.ndarray, classes: np.ndarray) -> Work:
    optimizer = nn.optim.SGD(model, lr=1e-3)

    def step() -> None:
        tape = nn.Tape()
        loss = nn.functional.cross_entropy(model(tape.var_no_grad(inputs)), classes)
        optimizer.step(tape.backward(loss))

    return step
