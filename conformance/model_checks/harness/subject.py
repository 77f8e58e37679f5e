"""What a check is given: the means to make copies of the model and of the example."""

import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from conformance.model_checks.backends.base import Backend
from conformance.model_checks.errors import ModelError, NotJudged, release, users_code
from conformance.model_checks.harness import code, objects
from conformance.model_checks.harness.copying import Copier
from conformance.model_checks.harness.example import parameter_names
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.randomness import Randomness
from conformance.model_checks.harness.source import ModelSource, in_own_tensors
from conformance.model_checks.harness.tracing import ForwardTrace
from conformance.model_checks.harness.values import shrunk
from conformance.model_checks.wording import joined, mode_name
from conformance.protocol.tensor import Array


class Options(NamedTuple):
    call: Callable[[Any, Any], object] | None
    fresh: Callable[[], object] | None
    optimized: list[Any] | None
    batch_axis: int | None
    time_axis: int | None
    mask: str | None
    causal: bool | None
    step: Callable[[Any, Any, Any], Any] | None
    initialise: Callable[[Any], object] | None
    half: list[str]
    second_order: bool


class FirstRun(NamedTuple):
    """What an untouched copy does on the example, in one mode."""

    outputs: list[Array]
    trace: ForwardTrace
    error: NotJudged | None


class CheckedModel(ModelSource):
    def __init__(
        self,
        backend: Backend,
        model: object,
        example: object,
        options: Options,
        randomness: Randomness,
    ) -> None:
        super().__init__(backend, (options.call, options.step, options.initialise), randomness)
        self.options = options
        # A forward may want NumPy's arrays as they are.
        own = in_own_tensors(backend, example)
        for given in (*own, example, *own):  # If neither runs, the first has the error to report.
            self.take(model, given)
            # Before any check, since only a traced forward is stopped on its way to the original.
            self.first_runs = {training: self._first_run(training) for training in (True, False)}
            if not all(run.error for run in self.first_runs.values()):
                break

    def _first_run(self, training: bool) -> FirstRun:
        outputs, trace, error = [], ForwardTrace(), None
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                outputs = self.copy().set_mode(training).run(trace=trace).outputs
        except ModelError as raised:
            release(error := raised)
        trace.strangers.clear()
        if not outputs and not error:
            return FirstRun([], trace, NotJudged("the output has no tensor in it; pass call="))
        return FirstRun(outputs, trace, error)

    def inputs(self, convert: Callable[[Any], Any] | None = None) -> Any:
        """A new copy of the example. `convert` may replace its tensors."""
        return Copier(self.example, convert).of(self.example.root)

    def inputs_with(self, arrays: Mapping[int, Array]) -> Any:
        """A new copy of the example, with other values for the tensors that have these ids."""

        def convert(tensor: Any) -> Any:
            if id(tensor) not in arrays:
                return None
            # A complex or a nested tensor doesn't come in every shape.
            with users_code("making another input"):
                return self.backend.tensor(np.array(arrays[id(tensor)], order="C"), tensor)

        return self.inputs(convert)

    @cached_property
    def input_tensors(self) -> list[Any]:
        """The example's own, to be read only."""
        return [item for _, item in self.backend.tensors_in(self.example.root)]

    @cached_property
    def input_arrays(self) -> dict[int, Array]:
        """Their values, by their ids."""
        return {id(each): self.backend.array(each) for each in self.input_tensors}

    @cached_property
    def forward_names(self) -> list[str]:
        """The parameters of the forward that the example goes to."""
        forward = getattr(self.copy().root, self.traits.forward, None)
        if self.options.call or forward is None:
            return []
        return parameter_names(forward)[bool(self.traits.interface) :]  # The first is the tape.

    @cached_property
    def input_names(self) -> dict[str, int]:
        """The id of each of its tensors: by key or attribute, and by position and parameter."""
        names: dict[str, int] = {}
        for path, tensor in self.backend.tensors_in(self.example.root):
            *outer, last = re.findall(r"\w+", path) or ["0"]
            parameters = self.forward_names[int(last) :] if last.isdigit() and not outer else []
            for name in (*parameters[:1], last):
                names.setdefault(name, id(tensor))
        return names

    @property
    def takes_one_sample(self) -> bool:
        """As a model of Equinox's does, unless `call` maps it over a batch."""
        return self.traits.is_tree and not self.options.call and self.options.batch_axis is None

    def setting(self, name: str) -> Any:
        """What the model's `config` says, as in transformers."""
        config = self._configs[0] if self._configs else None
        with suppress(ModelError), users_code("reading the config"):
            return getattr(config, name, None)
        return None

    @cached_property
    def _configs(self) -> list[Any]:
        found = (objects.attributes(x.layer).get("config") for x in self.copy().layers.values())
        return [each for each in found if each is not None]

    @cached_property
    def call_tensors(self) -> list[Any]:
        """The data that `call` brings along, such as labels, to be read only."""
        return [
            item
            for _, item in objects.find("", self._beside, self.backend.is_opaque)
            if self.backend.is_tensor(item)
        ]

    def other_inputs(self) -> Any:
        """A copy of the example with other data. Later tensors may be masks, and stay."""
        backend = self.backend

        def convert(tensor: Any) -> Any:
            is_data = any(tensor is x for x in self.input_tensors[:1]) and backend.rounding(tensor)
            return backend.tensor(shrunk(backend.array(tensor)), tensor) if is_data else None

        return self.inputs(convert)

    def trained(self, seed: int = 0) -> ModelCopy:
        """A copy as some training might leave it, in training mode, if it takes other weights."""
        training = self.modes()[0]
        with suppress(ModelError):
            model = self.copy().perturb(self.trainable, seed)
            run = model.calibrate() if training else model.set_mode(False).run()
            if not any(np.isnan(each).any() for each in run.outputs):
                return model
        return self.copy().set_mode(training)

    def unused(self, training: bool) -> ModelCopy:
        """A copy with other weights on which no forward has run, if it takes other weights."""
        model = self.copy()
        return (model.perturb(self.trainable) if self._takes_weights else model).set_mode(training)

    @cached_property
    def _takes_weights(self) -> bool:
        with suppress(ModelError):
            outputs = self.copy().perturb(self.trainable).set_mode(self.modes()[0]).run().outputs
            return not any(np.isnan(each).any() for each in outputs)
        return False

    def evaluated(self) -> ModelCopy:
        return self.trained().set_mode(False)

    def modes(self, needed: bool | None = None) -> list[bool]:
        """The modes that the forward runs in, training first. One of them must be `needed`."""
        working = [mode for mode, run in self.first_runs.items() if not run.error]
        if not working or (needed is not None and needed not in working):
            error = self.first_runs[bool(needed)].error
            why = f"on the example input, in {mode_name(bool(needed))}, {error}"
            # With one mode left, `author.modes` has the verdict.
            raise NotJudged(why, blocking=not working) from getattr(error, "__cause__", None)
        return working

    def require_numbers(self) -> None:
        """For a check that compares outputs."""
        if any(np.isnan(x).any() for run in self.first_runs.values() for x in run.outputs):
            raise NotJudged("its output has NaN in it, which hides any difference")

    @cached_property
    def _listing(self) -> dict[str, bool]:
        """Each parameter's name, and whether no frozen layer holds it."""
        model = self.copy()
        frozen = {
            key
            for info in model.layers.values()
            for name, tensor in info.own_parameters()
            if id(tensor) in info.frozen
            for key in (id(tensor), joined(info.path, name))
        }
        return {name: frozen.isdisjoint((name, id(x))) for name, x in model.parameters()}

    @property
    def names(self) -> list[str]:
        return list(self._listing)

    @property
    def trainable(self) -> list[str]:
        return [name for name, is_trainable in self._listing.items() if is_trainable]

    def is_users(self, layer: object, method: str) -> bool:
        """Whether the layer's version of a method was written outside the framework."""
        version = code.overrides(layer, method, self.traits.layer)
        return bool(version) and not self.traits.is_built_in(getattr(version, "__module__", None))
