"""Twig, a made-up library for minimal.py. Its loader checks each shape only as it comes to it."""

import json
from dataclasses import dataclass
from pathlib import Path


class Error(Exception):
    pass


@dataclass(frozen=True)
class Array:
    shape: list[int]
    items: list[float | str]


@dataclass
class Module:
    weights: dict[str, Array]
    parts: dict[str, "Module"]

    def dump(self) -> dict[str, Array]:
        return {key: weights[name] for key, (weights, name) in self._places().items()}

    def restore(self, arrays: dict[str, Array]) -> None:
        places = self._places()
        if wrong := arrays.keys() ^ places.keys():
            raise Error(f"missing or unknown: {', '.join(sorted(wrong))}")
        for key, (weights, name) in places.items():
            if arrays[key].shape != weights[name].shape:
                raise Error(f"{key} cannot take the shape {arrays[key].shape}")
            weights[name] = arrays[key]

    def save(self, path: str) -> None:
        Path(path).write_text(json.dumps(self.dump(), default=vars))

    def load(self, path: str) -> None:
        try:
            stored = json.loads(Path(path).read_text())
        except ValueError as error:
            raise Error(f"{path} is damaged") from error
        self.restore({key: Array(**fields) for key, fields in stored.items()})

    def _places(self) -> dict[str, tuple[dict[str, Array], str]]:
        places = {name: (self.weights, name) for name in self.weights}
        for prefix, part in self.parts.items():
            places |= {f"{prefix}.{key}": place for key, place in part._places().items()}
        return places
