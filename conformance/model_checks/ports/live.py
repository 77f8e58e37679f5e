"""The side of a model that can be run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from conformance.model_checks.backends.base import Backend
from conformance.model_checks.errors import ModelError, users_code
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.example import converted
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.randomness import Randomness, random_state_kept
from conformance.model_checks.harness.source import ModelSource, in_own_tensors, in_precision
from conformance.model_checks.harness.tracing import ForwardTrace
from conformance.model_checks.harness.values import rounded_otherwise, same_values
from conformance.model_checks.ports.distance import Distances
from conformance.model_checks.ports.record import (
    EXAMPLE,
    Change,
    LayerCall,
    Place,
    Side,
    Trial,
    Weight,
    sample_of,
)
from conformance.protocol.tensor import Array

FLOAT32 = 2.0**-23
# At the first, a norm's epsilon outweighs the variance. At the second, an activation may clip.
PROBES = {"small": 2.0**-10, "large": 8.0}
_EPSILONS = ("eps", "epsilon", "variance_epsilon", "_eps")
_HALVES = {2.0**-10: "float16", 2.0**-7: "bfloat16"}


@contextmanager
def live(backend: Backend, model: object, call: Any, role: str) -> Iterator["Live"]:
    with ExitStack() as stack:
        isolated: AbstractContextManager[object] = backend.isolated()
        stack.enter_context(isolated)
        yield Live(
            backend, model, call, role, stack.enter_context(random_state_kept(backend, model))
        )


def in_numpy(example: object, backends: list[Backend]) -> Any:
    """The example, with NumPy's arrays for the tensors of any of these frameworks."""

    def convert(item: Any) -> Any:
        owner = next((each for each in backends if each.is_tensor(item)), None)
        array = owner.array(item) if owner else item
        is_wide = isinstance(array, np.ndarray) and array.dtype == np.float64
        return array.astype(np.float32) if is_wide else array

    return converted(dict(example) if isinstance(example, Mapping) else example, convert)


class Live(Side):
    is_file = False

    def __init__(
        self, backend: Backend, model: object, call: Any, role: str, randomness: Randomness
    ) -> None:
        self.name, self.backend, self._role = type(model).__name__, backend, role
        self.framework = backend.traits.name
        self._source, self._users = ModelSource(backend, (call, None, None), randomness), model
        self._layout: Callable[[Any], Any] | None = None
        self._tensors: dict[str, Any] = {}

    def start(self, example: Any) -> Trial:
        """The trial of the example. A model that refuses it may want its channels elsewhere."""
        failures = []
        for self._layout in (lambda x: x, _moved(1, -1), _moved(-1, 1)):
            self._source.take(self._users, self._own(example, 0))
            self._model = model = self._source.copy().set_mode(False)
            try:
                self._tensors = self._state(model)
                self.rounding = max(
                    [FLOAT32, *map(self.backend.rounding, dict(model.parameters()).values())]
                )
                return self._run(model, EXAMPLE, example, is_probed=True)
            except ModelError as error:
                failures.append(error)
        argument = "call=" if self._role == "original" else "port_call="
        raise ValueError(
            f"the {self._role} doesn't take the example: {failures[0]}; "
            f"pass {argument}, a function of the model and the example"
        ) from failures[0].__cause__

    def _state(self, model: ModelCopy) -> dict[str, Any]:
        state = self.backend.state(model.root)
        return {key: each for key, each in state.items() if self.backend.is_tensor(each)}

    @cached_property
    def weights(self) -> dict[str, Weight]:  # type: ignore[override]
        return {
            key: Weight(
                tuple(x.shape), str(x.dtype).rpartition(".")[2], sample_of(self.values(key))
            )
            for key, x in self._tensors.items()
        }

    def values(self, name: str) -> Array:
        return self.backend.array(self._tensors[name])

    def _own(self, example: Any, rounding: float) -> Any:
        backend, value = self.backend, converted(example, self._layout or (lambda x: x))
        value = [*in_own_tensors(backend, value), value][0]
        if dtype := _HALVES.get(rounding):
            return in_precision(backend, value, dtype)
        return value

    def trial(self, name: str, example: Any) -> Trial | None:
        if name == EXAMPLE:
            return self.start(example)
        with suppress(ModelError):
            return self._run(self._model, name, example)
        return None

    def rerun(self, trial: Trial, change: Change) -> Trial | None:
        with suppress(ModelError):
            model = self._source.copy()
            self.backend.update(model.root, change)
            return self._run(model.set_mode(False), trial.name, trial.example)
        return None

    def noise(self, trial: Trial) -> dict[Place, float]:
        seeds, size, distances = iter(range(1 << 30)), max(self.rounding, 4 * FLOAT32), Distances()
        other = self.rerun(trial, lambda _, array: rounded_otherwise(array, size, next(seeds)))
        theirs = dict(zip(other.places(), other.calls, strict=True)) if other else {}
        return {
            place: distances.between(call.outputs[0], theirs[place].outputs[0]) * 4 * FLOAT32 / size
            for place, call in zip(trial.places(), trial.calls, strict=True)
            if place in theirs and call.outputs[0].size == theirs[place].outputs[0].size
        }

    def _run(self, model: ModelCopy, name: str, example: Any, is_probed: bool = False) -> Trial:
        given, trace = self._own(example, self.rounding), ForwardTrace(with_events=True)
        inputs = [self.backend.array(each) for _, each in self.backend.tensors_in(given)]
        known: dict[int, Array] = {}

        def share(event: Any) -> None:
            """One array for a tensor that goes from layer to layer unchanged."""
            for index, (value, array) in enumerate(zip(event.values, event.arrays, strict=True)):
                if id(value) not in known or not same_values(known[id(value)], array):
                    known[id(value)] = array
                event.arrays[index] = known[id(value)]

        trace.on_event = share
        run = model.run(given, trace=trace)
        layers = {info.path: info for info in model.layers.values()}
        entries = sorted((x for x in trace.events if x.end is not None), key=lambda x: x.end or 0)
        calls, alone = [], dict[str, tuple[LayerCall, Any, Any]]()
        for entry in entries:
            info, outputs = layers[entry.layer], _reals(trace.events[entry.end or 0].arrays)
            if not outputs or not entry.layer:
                continue
            settings = objects.attributes(info.layer)
            epsilon = next((settings[x] for x in _EPSILONS if type(settings.get(x)) is float), None)
            calls.append(
                LayerCall(
                    entry.layer, [x for x in entry.arrays if x.dtype != bool], outputs, epsilon
                )
            )
            is_simple = not info.children and all(len(x.shape) < 2 for _, x in info.parameters)
            is_whole = [x.shape for x in entry.arrays] == [tuple(x.shape) for x in entry.values]
            if (
                is_probed
                and is_simple
                and is_whole
                and len(_reals(entry.arrays)) == len(entry.arrays) == 1
            ):
                alone.setdefault(entry.layer, (calls[-1], info.layer, entry.values[0]))
        for call, layer, like in alone.values():
            self._probe(model, call, layer, like)
        if not (outputs := _reals(run.outputs) or run.outputs):
            raise ValueError(f"the {self._role}'s output has no tensor in it")
        return Trial(name, example, [*calls, LayerCall("", inputs, outputs)])

    def _probe(self, model: ModelCopy, call: LayerCall, layer: Any, like: Any) -> None:
        (array,) = call.inputs
        if not 0 < (size := np.sqrt(np.mean(np.square(array, dtype=np.float64)))) < 1e4:
            return
        for name, wanted in PROBES.items():
            # A power of two, so that both sides choose the same and nothing is rounded.
            scaled = self.backend.tensor(
                array * np.float32(2 ** np.round(np.log2(wanted / size))), like
            )
            with suppress(ModelError), users_code("a layer by itself"):
                call.probes[name] = sample_of(
                    model.run(scaled, call=lambda _, x: layer(x)).outputs[0]
                )


def _reals(arrays: list[Array]) -> list[Array]:
    return [each for each in arrays if each.dtype.kind == "f" and each.size]


def _moved(source: int, destination: int) -> Callable[[Any], Any]:
    def move(item: Any) -> Any:
        has_channels = isinstance(item, np.ndarray) and item.dtype.kind == "f" and item.ndim > 2
        return np.moveaxis(item, source, destination).copy() if has_channels else item

    return move
