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

FAMILIES = sorted(file.stem.removeprefix("of_") for file in Path(__file__).parent.glob("of_*.py"))
# A family that is not named here is PyTorch's.
FRAMEWORKS: dict[str, list[str]] = {
    "torch": [],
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
