"""Sprout, a made-up framework that is just large enough to need an adapter.

Like real ones, it departs from the contract: known-failures.txt says where.
"""

from collections.abc import Callable, Iterator
from graphlib import TopologicalSorter

import numpy as np

__version__ = "0.3"


class SproutError(Exception):
    pass


class Value:
    """An array that remembers how it was computed."""

    def __init__(self, data: np.ndarray | np.floating, learns: bool = False) -> None:
        self.data = np.array(data, dtype=np.float32)
        self.learns = learns
        self.sources: list[tuple[Value, Callable[[np.ndarray], np.ndarray]]] = []

    def __add__(self, other: "Value") -> "Value":
        return _result(self.data + other.data, (self, lambda up: up), (other, lambda up: up))

    def __mul__(self, other: "Value") -> "Value":
        a, b = self.data, other.data
        return _result(a * b, (self, lambda up: up * b), (other, lambda up: up * a))

    def total(self) -> "Value":
        shape = self.data.shape
        return _result(self.data.sum(), (self, lambda up: np.broadcast_to(up, shape)))


def _result(
    data: np.ndarray | np.floating, *sources: tuple[Value, Callable[[np.ndarray], np.ndarray]]
) -> Value:
    result = Value(data)
    result.sources = [(source, rule) for source, rule in sources if source.learns]
    result.learns = bool(result.sources)
    return result


def slopes(loss: Value) -> dict[Value, np.ndarray]:
    """The gradient of `loss` for each value that learns and that it depends on."""
    sources: dict[Value, list[Value]] = {}
    pending = [loss]
    while pending:
        if (value := pending.pop()) not in sources:
            sources[value] = [source for source, _ in value.sources]
            pending += sources[value]
    found = {loss: np.ones_like(loss.data)}
    for value in reversed([*TopologicalSorter(sources).static_order()]):
        for source, rule in value.sources:
            slope, shape = rule(found[value]), source.data.shape
            slope = slope.sum(axis=tuple(range(slope.ndim - len(shape))))
            slope = slope.sum(axis=tuple(i for i, n in enumerate(shape) if n == 1), keepdims=True)
            found[source] = found.get(source, 0) + slope
    return found


class Block:
    """A layer. A subclass fills `weights` and `parts`, and writes `run`."""

    def __init__(self) -> None:
        self.weights: dict[str, Value] = {}
        self.parts: dict[str, Block] = {}

    def run(self, x: Value) -> Value:
        raise SproutError(f"{type(self).__name__} has no run")

    def walk(self, path: str = "") -> Iterator[tuple[str, "Block"]]:
        """This block, and all that is below it."""
        yield path, self
        for name, part in self.parts.items():
            yield from part.walk(_join(path, name))

    def all_weights(self) -> dict[str, Value]:
        return {key: block.weights[name] for key, (block, name) in self._places().items()}

    def dump(self) -> dict[str, np.ndarray]:
        return {key: weight.data.copy() for key, weight in self.all_weights().items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        places = self._places()
        if arrays.keys() != places.keys():
            raise SproutError(f"missing or unknown: {sorted(arrays.keys() ^ places.keys())}")
        for key, (block, name) in places.items():
            block.store(name, arrays[key])

    def store(self, name: str, array: np.ndarray) -> None:
        if array.shape != self.weights[name].data.shape:
            raise SproutError(f"{name} cannot take the shape {array.shape}")
        self.weights[name].data = array.copy()

    def lock(self, locked: bool) -> None:
        for weight in self.weights.values():
            weight.learns = not locked
        for part in self.parts.values():
            part.lock(locked)

    def _places(self) -> dict[str, tuple["Block", str]]:
        blocks = self.walk()
        return {_join(path, name): (b, name) for path, b in blocks for name in b.weights}


class Chain(Block):
    """Runs its parts in order."""

    def __init__(self, *parts: Block) -> None:
        super().__init__()
        self.parts = {str(position): part for position, part in enumerate(parts)}

    def run(self, x: Value) -> Value:
        for part in self.parts.values():
            x = part.run(x)
        return x


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
