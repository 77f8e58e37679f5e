"""The time and memory that a check takes."""

import threading
import time
from collections.abc import Callable

import psutil


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The least CPU time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes(work: Callable[[], object]) -> int:
    """How far the resident size rises. It is sampled, since the process's own peak may be older."""
    process = psutil.Process()
    sizes, done = [process.memory_info().rss], threading.Event()

    def sample() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=sample).start()
    try:
        work()
    finally:
        done.set()
    return max(sizes) - sizes[0]
