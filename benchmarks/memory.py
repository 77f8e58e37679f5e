"""Memory, as tracemalloc sees it: Python's objects and NumPy's arrays."""

import gc
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import reference as nn
from benchmarks import models
from benchmarks.timing import Work
from examples.resnet import ResNet18


def peak(work: Work, calls: int = 1) -> int:
    """Give the most bytes that were in use, above those at the start, with the collector off."""
    gc.disable()
    tracemalloc.start()
    for _ in range(calls):
        work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    gc.enable()
    return most


def training() -> tuple[int, int]:
    sizes = [64, 128, 128, 10]
    step = models.sgd_step(models.mlp(nn, sizes), *models.batch(sizes, 32))
    return peak(step, 1000), peak(step, 10)


def predicting() -> tuple[int, int]:
    inputs = np.ones((4096, 64), np.float32)
    deep, shallow = (models.mlp(nn, [64] * (depth + 1)) for depth in (100, 10))
    return peak(lambda: nn.predict(deep, inputs)), peak(lambda: nn.predict(shallow, inputs))


def loading() -> tuple[int, int]:
    model = ResNet18()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "resnet.safetensors")
        nn.save(model, path)
        return peak(lambda: nn.load(model, path)), path.stat().st_size


COLUMNS = ("peak memory of", "peak", "compared with", "ratio")
ROWS = {
    "1,000 training steps": (training, "10 steps"),
    "`predict` through 100 layers": (predicting, "10 layers"),
    "`load` of ResNet-18": (loading, "the file"),
}


def measure(name: str, rounds: int) -> list[str]:
    run, other = ROWS[name]
    used, base = run()
    return [f"{used / 1e6:.2f} MB", f"{other}: {base / 1e6:.2f} MB", f"{used / base:.2f}"]
