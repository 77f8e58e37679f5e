"""How time grows when the work is ten times as large."""

import cProfile
from collections.abc import Callable
from functools import partial

import numpy as np

import reference as nn
from benchmarks import models
from benchmarks.timing import Work, best_times, milliseconds


def on_tree(method: str, scale: int) -> Work:
    model = models.tree(nn, 10 * scale)
    arguments = [model.state_dict()] if method == "load_state_dict" else []
    return partial(getattr(model, method), *arguments)


def chain(scale: int) -> Work:
    def run() -> None:
        tape = nn.Tape()
        total = leaf = tape.var([1, 2])
        for _ in range(2000 * scale):
            total = total + leaf
        tape.backward(total)

    return run


def doubling(scale: int) -> Work:
    model: nn.Module = nn.Linear(4, 4)
    for _ in range(4 * scale):
        model = nn.Sequential(model, model)

    def run() -> None:
        model.named_modules()
        model.state_dict()
        model.freeze()

    return run


def popping(scale: int) -> Work:
    layers = [nn.Identity()] * 1000 * scale

    def run() -> None:
        stack = nn.ModuleList(layers)
        while stack:
            stack.pop()

    return run


def tied(scale: int) -> Work:
    model = models.mlp(nn, [4] * (300 * scale + 1))
    for layer in model[::2]:
        layer.weight = model[0].weight
    return models.sgd_step(model, *models.batch([4], 2))


def rows(scale: int) -> Work:
    def run() -> None:
        tape = nn.Tape()
        tape.backward(sum(row.sum() for row in tape.var(np.ones((1000 * scale, 64)))))

    return run


COLUMNS = ("work", "small", "ten times as large", "growth in time", "in function calls")
ROWS: dict[str, Callable[[int], Work]] = {
    **{
        f"`{method}`, from 1,000 layers": partial(on_tree, method)
        for method in ("named_modules", "state_dict", "load_state_dict", "freeze")
    },
    "forward and backward, from 2,000 nodes": chain,
    "fill a ModuleList and pop it empty, from 1,000 layers": popping,
    "a training step, from 300 layers with one tied weight": tied,
    "sum a Var row by row, and backward, from 1,000 rows": rows,
    "list, take the state and freeze, from 4 nested `Sequential(m, m)`": doubling,
}


def calls(work: Work) -> int:
    """Count the function calls, which unlike time owe nothing to caches or the collector."""
    profile = cProfile.Profile()
    profile.runcall(work)
    return sum(entry.callcount for entry in profile.getstats())


def measure(name: str, rounds: int) -> list[str]:
    works = ROWS[name](1), ROWS[name](10)
    small, large = best_times(works, rounds)
    growths = large / small, calls(works[1]) / calls(works[0])
    return [milliseconds(small), milliseconds(large), *(f"{each:.1f}" for each in growths)]
