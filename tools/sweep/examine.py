"""Checks one model, in another process, so that its crash or its size doesn't end the sweep."""

import gc
import resource
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from typing import Any

import numpy as np

from conformance import check_module
from conformance.model_checks.errors import UnsafeModel
from tools.sweep.confirm import confirmed
from tools.sweep.families import builders, framework_of, native_of

CPU_SECONDS, MEMORY = 300, 6 << 30
Record = dict[str, Any]


def examine(name: str) -> Record:
    family, _, member = name.partition("/")
    build, native = builders(family)[member], native_of(family)
    limits = {
        resource.RLIMIT_CPU: int(time.process_time()) + CPU_SECONDS,
        resource.RLIMIT_DATA: MEMORY,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))
    try:
        native.seed(0)
        case = build()
        native.seed(0)
        model = case.make()
    except Exception as error:
        return {"unbuilt": f"{type(error).__name__}: {error}"[:200]}
    options = {"call": case.call, "fresh": case.make} | case.options
    options |= native.options(case, model)
    before, start = native.state(model), time.process_time()
    try:
        result = check_module(model, case.example, **options)
    except UnsafeModel as error:
        return {"refused": str(error)}
    except Exception as error:
        if not isinstance(error, AssertionError) or not hasattr(error, "result"):
            return {"failed": traceback.format_exc()[-3000:]}
        result = error.result
    record: Record = {"seconds": round(time.process_time() - start, 1), "text": str(result)}
    after = native.state(model)
    if before.keys() != after.keys() or not all(
        np.array_equal(each, after[key], equal_nan=True) for key, each in before.items()
    ):
        return {"failed": "the check changed the model"}
    for kind, table in (("findings", result.broken), ("warnings", result.warnings)):
        record[kind] = {
            duty: confirmed(native, case, duty, [each.path for each in found])
            for duty, found in table.items()
        }
    return record | {"not judged": list(result.not_judged)}


class Worker:
    """Forks for each model of PyTorch's.

    The other frameworks have threads that a fork would lose. There, a new process takes several
    models, which share its imports and what it has compiled.
    """

    def __init__(self) -> None:
        self.pool: ProcessPoolExecutor | None = None
        self.framework, self.left = "", 0

    def examine(self, name: str) -> Record:
        framework = framework_of(name.partition("/")[0])
        if not self.pool or not self.left or framework != self.framework:
            self.close()
            method, self.left = ("fork", 1) if framework == "torch" else ("spawn", 6)
            self.pool, self.framework = ProcessPoolExecutor(1, get_context(method)), framework
            gc.freeze()  # Or each fork would go through all that has been imported.
        self.left -= 1
        try:
            return self.pool.submit(examine, name).result()
        except BrokenProcessPool:
            self.left = 0
            return {"failed": f"it crashed, or took more than {CPU_SECONDS} s"}
        except Exception:
            return {"failed": traceback.format_exc()[-3000:]}

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()
