"""What each family of models gives to the sweep."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Case:
    make: Callable[[], Any]
    example: tuple[Any, ...] | dict[str, Any]
    call: Callable[[Any, Any], Any] | None = None
    """As `check_module` takes it, for a model that is not used through its forward."""
    options: dict[str, Any] = field(default_factory=dict)
    """Other arguments of `check_module`, such as `causal` and `step`."""
    is_batch: bool = True
    """Whether the example has several samples. Equinox's models take one."""

    def run(self, model: Any) -> Any:
        if self.call:
            return self.call(model, self.example)
        if isinstance(self.example, dict):
            return model(**self.example)
        return model(*self.example)


Builders = dict[str, Callable[[], Case]]


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def words(length: int = 12) -> Any:
    return np.random.default_rng(0).integers(4, 30, (2, length), np.int32)


def drawn() -> int:
    """A seed for a new model, where the framework has no global one."""
    return np.random.randint(1 << 30)


def real_places(rows: int, length: int) -> Any:
    """A mask whose last row ends in about a third of padding."""
    mask = np.ones((rows, length), bool)
    mask[-1, length - round(length / 3) :] = False
    return mask


def size(model: Any) -> int:
    return sum(each.numel() for each in (*model.parameters(), *model.buffers()))


def first_that_runs(make: Callable[[], Any], examples: Iterable[Any]) -> Case:
    """The first example that a model of PyTorch's takes in evaluation mode."""
    import torch

    model = make().eval()
    failure: Exception = ValueError("no example fits its forward")
    for example in examples:
        try:
            with torch.no_grad():
                Case(make, example).run(model)
        except Exception as error:
            failure = error
        else:
            return Case(make, example)
    raise failure
