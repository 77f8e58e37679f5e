"""The peak memory of a training step, ours over PyTorch's. It reads Linux's /proc."""

import ctypes
import gc
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import language

COLUMNS = ("peak memory of", "reference", "PyTorch", "ratio", "target")
ROWS = language.STEPS
TARGET = 1.3


def resident(field: str) -> int:
    kilobytes = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes[1])


def peak(name: str, side: int) -> int:
    """Give the most resident bytes in three steps, above those after the imports."""
    # The imports that transformers puts off until a model is made.
    language.transformers.BertModel, language.transformers.LlamaForCausalLM  # noqa: B018
    start = resident("VmRSS")
    step = ROWS[name][side]()
    # Forget the peak of the loading, and what it left with the allocator.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    for _ in range(3):
        step()
    return resident("VmHWM") - start


def measure(name: str, rounds: int) -> list[str]:
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        ours, theirs = pool.map(peak, [name] * 2, range(2))
    verdict = "" if ours / theirs <= TARGET else ", missed"
    sizes = [f"{size / 1e6:,.0f} MB" for size in (ours, theirs)]
    return [*sizes, f"{ours / theirs:.2f}", f"{TARGET}{verdict}"]
