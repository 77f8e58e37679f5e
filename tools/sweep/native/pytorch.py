"""PyTorch's primitives."""

import copy
import inspect
import random
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch._dynamo  # An optimizer imports it, which would take seconds in each process.

from tools.sweep.case import Case
from tools.sweep.native import weighted

CACHES = ("cache", "cache_params", "past_key_values")

# Let torchvision, which timm imports, load beside a PyTorch that it wasn't built for. It then
# lacks its compiled operators. No model here uses them, but its import names two.
if subprocess.run([sys.executable, "-c", "import torchvision"], capture_output=True).returncode:
    for operator in ("nms", "qnms"):
        torch.library.define(f"torchvision::{operator}", "(Tensor a, Tensor b, float c) -> Tensor")


def tensors(output: Any) -> Iterator[Any]:
    if isinstance(output, torch.Tensor):
        yield output
    elif isinstance(output, Mapping | list | tuple):
        for each in output.values() if isinstance(output, Mapping) else output:
            yield from tensors(each)
    elif hasattr(output, "__dict__") and not isinstance(output, type | torch.nn.Module):
        yield from tensors(vars(output))


def seed(number: int) -> None:
    for each in (torch.manual_seed, np.random.seed, random.seed):
        each(number)


def options(case: Case, model: Any) -> dict[str, Any]:
    given = {"optimizer": torch.optim.SGD([{"params": list(model.parameters())}])}
    try:
        forward(case, case.make(), True, 0)
    except Exception:  # A model that needs labels to train cannot show what it trains.
        return given | {"waive": dict.fromkeys(["author.modes", "author.reached"], "*")}
    return given


def forward(case: Case, model: Any, training: bool, key: int) -> list[Any]:
    seed(key)
    model.train(training)
    output = replace(case, example=copy.deepcopy(case.example)).run(model)
    if isinstance(output, Mapping):
        output = [each for name, each in output.items() if name not in CACHES]
    return list(tensors(output))


def run(case: Case, model: Any, training: bool = False, key: int = 0) -> list[Any]:
    """Raises for bfloat16, whose rounding would confirm anything."""
    with torch.set_grad_enabled(training):
        return [each.numpy(force=True).copy() for each in forward(case, model, training, key)]


def gradients(case: Case, model: Any, key: int = 0) -> dict[str, Any]:
    model.zero_grad()
    weighted(forward(case, model, True, key), torch.tensor).backward()
    return arrays({name: each.grad for name, each in model.named_parameters()})


def arrays(named: Mapping[str, Any]) -> dict[str, Any]:
    dense = {name: x.to_dense() for name, x in named.items() if isinstance(x, torch.Tensor)}
    return {
        name: (each.float() if each.dtype == torch.bfloat16 else each).numpy(force=True).copy()
        for name, each in dense.items()
    }


def parameters(model: Any) -> dict[str, Any]:
    return arrays({name: each for name, each in model.named_parameters() if each.requires_grad})


def state(model: Any) -> dict[str, Any]:
    return arrays(model.state_dict())


def loaded(model: Any, values: dict[str, Any]) -> Any:
    held = dict(model.named_buffers()) | dict(model.named_parameters())
    with torch.no_grad():
        for name in values.keys() & held.keys():
            held[name].copy_(torch.tensor(values[name]))
    return model


def stepped(case: Case, model: Any, pieces: list[Any]) -> Iterator[Any]:
    """As transformers' models take their cache."""
    taken = inspect.signature(model.forward).parameters
    name, cache = next((each for each in CACHES if each in taken), CACHES[-1]), None
    for piece in pieces:
        with torch.no_grad():
            output = model.eval()(**piece | {name: cache, "use_cache": True})
        cache = output[name]
        yield next(tensors(output)).numpy()
