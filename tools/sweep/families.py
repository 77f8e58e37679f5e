"""Finds each family of models, and imports no framework but its own."""

import importlib
import logging
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from tools.sweep.case import Builders

# The libraries read these as they are imported.
os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
os.environ |= {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu", "MLX_DISABLE_COMPILE": "1"}
# Most of an eager run in JAX is the compiling of single operations, so those are kept on disk.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[2] / "build/jax"))
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
os.environ.setdefault(  # With these, it compiles in a third of the time.
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1",
)

FAMILIES = sorted(file.stem.removeprefix("of_") for file in Path(__file__).parent.glob("of_*.py"))
# A family that is not named here is PyTorch's.
FRAMEWORKS: dict[str, list[str]] = {
    "torch": [],
    "keras": ["keras", "keras_hub"],
    "flax": ["bijx", "flax", "jraphx", "mamba2_jax", "tunix"],
    "equinox": ["equimo", "eqx_zoo", "esm2quinox", "flowjax", "pdequinox"],
    "mlx": ["mlx_lm"],
}


def framework_of(family: str) -> str:
    return next((name for name, families in FRAMEWORKS.items() if family in families), "torch")


def native_of(family: str) -> Any:
    name = framework_of(family).replace("torch", "pytorch")
    return importlib.import_module(f"tools.sweep.native.{name}")


@cache
def builders(family: str) -> Builders:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    native_of(family)
    return importlib.import_module(f"tools.sweep.of_{family}").builders()
