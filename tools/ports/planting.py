"""How a mistake is declared, and planted in a copy of a port."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Mistake:
    """`path` is the original's first layer whose output differs although its inputs agree."""

    plant: Callable[[Any], None]
    kind: str
    path: str
    url: str

    @property
    def name(self) -> str:
        return self.plant.__name__


def mistake(kind: str, path: str, url: str) -> Callable[[Callable[[Any], None]], Mistake]:
    return lambda plant: Mistake(plant, kind, path, url)


def layers(port: Any, kind: type) -> list[Any]:
    every = {"": port} | dict(port.named_modules())
    found = [layer for layer in every.values() if isinstance(layer, kind)]
    assert found, kind
    return found


def rewrite(port: Any, kind: type, **methods: Callable) -> None:
    """Give these methods to each layer of a class in the port, and to no other instance."""
    faulty = type(kind.__name__, (kind,), methods)
    for layer in layers(port, kind):
        object.__setattr__(layer, "__class__", faulty)


def reload(port: Any, ending: str | tuple[str, ...], change: Callable[[Any], Any]) -> None:
    """Change each tensor of a reference model whose key ends so, as a faulty conversion would."""
    state = port.state_dict()
    assert any(key.endswith(ending) for key in state), ending
    port.load_state_dict({k: change(v) if k.endswith(ending) else v for k, v in state.items()})
