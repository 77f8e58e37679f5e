"""Our time over that of PyTorch's eager mode, for the same work."""

import platform
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import threadpoolctl
import torch

import reference as nn
from benchmarks import models
from benchmarks.timing import Work, best_times, milliseconds
from examples.resnet import ResNet18, torch_logits

torch.set_num_threads(1)


def setting(rounds: int) -> str:
    ours = np.show_config("dicts")["Build Dependencies"]["blas"]
    kernels = [
        f", {pool['architecture']} kernels"
        for pool in threadpoolctl.threadpool_info()
        if pool["internal_api"] == "openblas" and "numpy" in pool["filepath"]
    ]
    theirs = re.search(r"BLAS_INFO=(\w+)", torch.__config__.show())
    return (
        f"Python {platform.python_version()}, "
        f"NumPy {np.__version__} ({ours['name']} {ours['version']}{''.join(kernels)}), "
        f"PyTorch {torch.__version__} ({theirs[1] if theirs else 'unknown BLAS'}), "
        f"{platform.system()} {platform.machine()}, one thread, best of {rounds}."
    )


def tensors(model: nn.Module) -> dict[str, torch.Tensor]:
    return {key: torch.from_numpy(array) for key, array in model.state_dict().items()}


def training(sizes: list[int], count: int) -> tuple[Work, Work]:
    ours, theirs = models.mlp(nn, sizes), models.mlp(torch.nn, sizes)
    theirs.load_state_dict(tensors(ours))
    arrays = models.batch(sizes, count)
    inputs, classes = map(torch.from_numpy, arrays)
    optimizer = torch.optim.SGD(theirs.parameters(), lr=1e-3)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(theirs(inputs), classes).backward()
        optimizer.step()

    return models.sgd_step(ours, *arrays), step


def resnet() -> tuple[Work, Work]:
    model = ResNet18()
    images = np.random.default_rng(0).standard_normal((8, 3, 224, 224), np.float32)
    theirs = partial(torch_logits, tensors(model), torch.from_numpy(images))
    return partial(nn.predict, model, images), theirs


@cache
def trees() -> tuple[Any, Any]:
    return models.tree(nn, 100), models.tree(torch.nn, 100)


def listing() -> tuple[Work, Work]:
    ours, theirs = trees()
    return ours.named_modules, lambda: list(theirs.named_modules())


def state() -> tuple[Work, Work]:
    ours, theirs = trees()
    return ours.state_dict, theirs.state_dict


def loading() -> tuple[Work, Work]:
    ours, theirs = trees()
    return partial(ours.load_state_dict, ours.state_dict()), partial(
        theirs.load_state_dict, tensors(ours)
    )


def freezing() -> tuple[Work, Work]:
    ours, theirs = trees()
    return ours.freeze, partial(theirs.requires_grad_, False)


COLUMNS = ("work", "reference", "PyTorch", "ratio", "target")
ROWS: dict[str, tuple[Callable[[], tuple[Work, Work]], float]] = {
    "SGD step, MLP 64-128-128-10, batch 32": (partial(training, [64, 128, 128, 10], 32), 0.6),
    "SGD step, MLP 784-512-512-10, batch 128": (partial(training, [784, 512, 512, 10], 128), 1.0),
    "ResNet-18 `predict`, batch 8, 224 x 224": (resnet, 1.6),
    "10,000 layers: `named_modules`": (listing, 1.0),
    "10,000 layers: `state_dict`": (state, 1.0),
    "10,000 layers: `load_state_dict`": (loading, 1.0),
    "10,000 layers: `freeze`": (freezing, 1.0),
}


def measure(name: str, rounds: int) -> list[str]:
    prepare, target = ROWS[name]
    return compare(prepare(), target, rounds)


def compare(works: tuple[Work, Work], target: float, rounds: int) -> list[str]:
    ours, theirs = best_times(works, rounds)
    verdict = "" if ours / theirs <= target else ", missed"
    return [milliseconds(ours), milliseconds(theirs), f"{ours / theirs:.2f}", f"{target}{verdict}"]
