"""Timing that holds up on a busy machine."""

import gc
import math
import time
from collections.abc import Callable
from typing import TypeAlias

Work: TypeAlias = Callable[[], object]

_ROUND_SECONDS = 0.1


def best_times(works: tuple[Work, Work], rounds: int) -> list[float]:
    """Give each one's least CPU time per call. They take turns, so both meet the same noise."""
    calls = []
    for work in works:
        work()
        calls.append(math.ceil(_ROUND_SECONDS / max(_seconds(work, 1), 1e-5)))
    times = [[_seconds(*pair) for pair in zip(works, calls, strict=True)] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def _seconds(work: Work, calls: int) -> float:
    # The collector stays on, but neither side pays for visiting the other's objects.
    gc.freeze()
    start = time.process_time()
    for _ in range(calls):
        work()
    elapsed = time.process_time() - start
    gc.unfreeze()
    return elapsed / calls


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds * 1e3:,.0f} ms"
