"""A record in a safetensors file. docs/porting.md states the format."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from conformance.files import write_bytes
from conformance.model_checks.ports.live import FLOAT32
from conformance.model_checks.ports.record import (
    EXAMPLE,
    LayerCall,
    Place,
    Side,
    Trial,
    Weight,
    sample_of,
)
from conformance.protocol.tensor import Array

FORMAT, _KEY = 1, "nn-conformance record"


class _Weight(msgspec.Struct):
    values: str
    shape: tuple[int, ...] | None = None
    dtype: str | None = None


class _Call(msgspec.Struct, omit_defaults=True):
    layer: str
    outputs: list[str]
    inputs: list[str] = []
    noise: float | None = None
    epsilon: float | None = None
    probes: dict[str, str] = {}


class _Trial(msgspec.Struct):
    example: Any
    calls: list[_Call]
    name: str = EXAMPLE


class _Version(msgspec.Struct):
    format: int


class _Contents(_Version):
    model: str
    state: dict[str, _Weight]
    trials: list[_Trial]
    rounding: float = FLOAT32
    framework: str = ""


def is_record(path: Path) -> bool:
    """Also a cut one. The metadata come first in the header."""
    with path.open("rb") as file:
        return _KEY.encode() in file.read(64)


def write(path: Path, side: Side, trials: Iterable[Trial]) -> None:
    tensors: dict[str, Array] = {}
    names: dict[int, tuple[str, Array]] = {}

    def name_of(array: Array) -> str:
        if id(array) not in names:
            names[id(array)] = str(len(names)), array
            tensors[names[id(array)][0]] = np.array(array, order="C")
        return names[id(array)][0]

    def encoded(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            return {"tensor": name_of(item)}
        if isinstance(item, dict) and all(isinstance(key, str) for key in item):
            return {"dict": {key: encoded(each) for key, each in item.items()}}
        if isinstance(item, tuple | list):
            return {"list" if isinstance(item, list) else "tuple": list(map(encoded, item))}
        if not isinstance(item, bool | int | float | str | None):
            raise TypeError(
                f"a {type(item).__name__} in the example cannot be saved; make it in call="
            )
        return item

    def stored(trial: Trial) -> _Trial:
        noise = side.noise(trial)
        calls = [
            _Call(
                call.layer,
                list(map(name_of, call.outputs)),
                list(map(name_of, call.inputs)),
                float(f"{noise[place]:.1e}") if np.isfinite(noise.get(place, np.inf)) else None,
                call.epsilon,
                {scale: name_of(each) for scale, each in call.probes.items()},
            )
            for place, call in zip(trial.places(), trial.calls, strict=True)
        ]
        return _Trial(encoded(trial.example), calls, trial.name)

    runs = list(map(stored, trials))
    state = {key: _Weight(name_of(x.sample), x.shape, x.dtype) for key, x in side.weights.items()}
    contents = msgspec.json.encode(
        _Contents(FORMAT, side.name, state, runs, side.rounding, side.framework)
    )
    write_bytes(path, save(tensors, {_KEY: contents.decode()}))


class File(Side):
    is_file = True

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with safe_open(path, "np") as file:
                if not (text := (file.metadata() or {}).get(_KEY)):
                    raise ValueError(f"{path} is no record; make one with conformance.record_model")
                if (found := msgspec.json.decode(text, type=_Version).format) != FORMAT:
                    raise ValueError(
                        f"{path} is a record of format {found}; upgrade nn-conformance"
                    )
                self._tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            contents = msgspec.json.decode(text, type=_Contents)
            self.weights = {key: self._weight(each) for key, each in contents.state.items()}
            self.trials = {each.name: self._trial(each) for each in contents.trials}
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror or 'it is no file'}") from None
        except (SafetensorError, msgspec.DecodeError, TypeError, KeyError) as error:
            what = f"it lacks the tensor {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is cut or damaged ({what}); record it again") from None
        if EXAMPLE not in self.trials:
            raise ValueError(f'{path} has no trial named "{EXAMPLE}"; record it again')
        self.name, self.framework, self.rounding = (
            contents.model,
            contents.framework,
            contents.rounding,
        )
        self._noise = {each.name: [call.noise for call in each.calls] for each in contents.trials}

    def _weight(self, stored: _Weight) -> Weight:
        array = self._tensors[stored.values]
        shape = array.shape if stored.shape is None else stored.shape
        return Weight(shape, stored.dtype or array.dtype.name, sample_of(array))

    def _trial(self, stored: _Trial) -> Trial:
        def arrays(names: Iterable[str]) -> list[Array]:
            return [self._tensors[name] for name in names]

        if not stored.calls or stored.calls[-1].layer or not all(x.outputs for x in stored.calls):
            raise TypeError('each call needs an output, and the last must be that of the layer ""')
        calls = [
            LayerCall(
                x.layer,
                arrays(x.inputs),
                arrays(x.outputs),
                x.epsilon,
                dict(zip(x.probes, arrays(x.probes.values()), strict=True)),
            )
            for x in stored.calls
        ]
        return Trial(stored.name, self._decoded(stored.example), calls)

    def _decoded(self, item: Any) -> Any:
        match item:
            case {"tensor": str(name)}:
                return self._tensors[name]
            case {"dict": dict(items)}:
                return {key: self._decoded(each) for key, each in items.items()}
            case {"tuple": list(items)}:
                return tuple(map(self._decoded, items))
            case {"list": list(items)}:
                return list(map(self._decoded, items))
            case dict() | list():
                raise TypeError("its example has a part that is no tensor, dict, tuple or list")
        return item

    def trial(self, name: str, example: Any) -> Trial | None:
        return self.trials.get(name)

    def noise(self, trial: Trial) -> dict[Place, float]:
        pairs = zip(trial.places(), self._noise[trial.name], strict=True)
        return {place: each for place, each in pairs if each is not None}
