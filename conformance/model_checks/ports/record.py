"""What is known of one side: its state, and what its layers did on some inputs."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from conformance.protocol.tensor import Array

EXAMPLE = "the example"
Place: TypeAlias = tuple[str, int]
"""A layer, and which of its calls."""
Change: TypeAlias = Callable[[str, Array], Array | None]


def sample_of(array: Array, count: int = 64) -> Array:
    """Evenly spaced values of the sorted array, which no layout changes. A sample is its own."""
    values: Array = np.sort(array, axis=None)
    return np.take(
        values, np.linspace(0, values.size - 1, min(values.size, count)).round().astype(int)
    )


@dataclass(eq=False)
class Weight:
    shape: tuple[int, ...]
    dtype: str
    sample: Array


@dataclass(eq=False)
class LayerCall:
    layer: str
    inputs: list[Array]
    outputs: list[Array]
    epsilon: float | None = None
    probes: dict[str, Array] = field(default_factory=dict)
    """A sample of the layer's output, when it is called by itself on its input at another scale."""


@dataclass(eq=False)
class Trial:
    """One forward in evaluation mode."""

    name: str
    example: Any
    """With NumPy's arrays."""
    calls: list[LayerCall]
    """In the order in which they return. The last is the whole model's."""

    def places(self) -> list[Place]:
        counts = Counter[str]()
        return [(x.layer, counts.update([x.layer]) or counts[x.layer]) for x in self.calls]


class Side(ABC):
    name: str
    framework: str
    is_file: bool
    rounding: float
    """The relative error of one operation, in its coarsest dtype."""
    weights: dict[str, Weight]

    @abstractmethod
    def trial(self, name: str, example: Any) -> Trial | None:
        """None if a file lacks it, or a model refuses an input other than the example."""

    @abstractmethod
    def noise(self, trial: Trial) -> dict[Place, float]:
        """The error that rounding in float32 gives each call's output. Empty if it is unknown."""

    def values(self, name: str) -> Array:
        """Those of a weight, or as many as are known."""
        return self.weights[name].sample

    def rerun(self, trial: Trial, change: Change) -> Trial | None:
        """With other parameters, if it is a model."""
        return None


def is_within(path: str, layer: str) -> bool:
    return not layer or f"{path}.".startswith(f"{layer}.")


def arrays_in(example: Any) -> Iterator[Array]:
    if isinstance(example, np.ndarray):
        yield example
    elif isinstance(example, dict | list | tuple):
        for each in example.values() if isinstance(example, dict) else example:
            yield from arrays_in(each)
