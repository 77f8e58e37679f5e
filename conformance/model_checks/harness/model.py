"""A working copy of the model, which a check may change as it likes."""

import copy
import traceback
from collections.abc import Callable, Collection, Container
from contextlib import suppress
from functools import cached_property
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from conformance.model_checks.backends.base import Backend, LayerInfo, Listing, RunResult
from conformance.model_checks.errors import ModelError, NotJudged, UnsafeModel
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.code import arguments_of, surroundings
from conformance.model_checks.harness.copying import Copier, Original
from conformance.model_checks.harness.example import Example
from conformance.model_checks.harness.randomness import Randomness, is_generator
from conformance.model_checks.harness.tracing import ForwardTrace, Tracer
from conformance.model_checks.harness.values import altered, fingerprint
from conformance.model_checks.wording import joined
from conformance.protocol.tensor import Array

Summary = TypeVar("Summary")


def survey(backend: Backend, root: Any) -> dict[int, LayerInfo]:
    """The layers at and below `root`, by id, depth first, each at its first path."""
    layers: dict[int, LayerInfo] = {}
    pending = [("", root)]
    while pending:
        path, layer = pending.pop()
        if id(layer) in layers or not backend.is_layer(layer):
            continue
        info = layers[id(layer)] = backend.describe(layer)
        info.path = path
        # Children that are made anew at each call could go on for ever.
        again = backend.describe(layer).children if info.children else []
        lasting = {id(child) for _, child in again}
        below = [(joined(path, name), x) for name, x in info.children if id(x) in lasting]
        pending += [*reversed(below), (path, info.wraps)]
    return layers


class ModelCopy:
    def __init__(
        self,
        original: Original,
        example: Original,
        functions: tuple[Any, Any, Any],
        randomness: Randomness,
        convert: Callable[[Any], Any] | None = None,
    ) -> None:
        made = Copier(original, convert)
        self.backend = original.backend
        self.root = made.of(original.root)
        # Where the caller's functions name the model, their copies reach this one.
        self.call, self.step, self.initialise = (made.of(x, as_code=True) for x in functions)
        self._originals, self._example, self._kept = original.parts, example, made.weakly_held
        self.copied = made.sources()
        """From the id of each part that it had before any forward to that of the original."""
        # A critic or a teacher that `call` brings along is not to be judged.
        self.brought = [item for _, item in objects.reach("", self.call, self._within_call)]
        for item in self.brought:
            if self.backend.is_layer(item) and id(item) in self.copied:
                with suppress(ModelError):
                    self.backend.set_mode(item, False)
        self._randomness, self._generators = randomness, made.generators
        self._keep_random_state()

    def _keep_random_state(self) -> None:
        """Each run starts from the state that the model's own generators have now."""
        own = [*self._generators, *self.backend.generators_in(self.root)]
        self.own_randomness = Randomness(own)

    def with_root(self, root: Any) -> "ModelCopy":
        """Another model that is run in the same way, such as a deep copy of this one."""
        other = copy.copy(self)
        vars(other).pop("layers", None)
        other.root, traits = root, self.backend.traits
        held = [item for _, item in other.held()]
        other._generators = [each for each in held if is_generator(traits, each)]
        other._keep_random_state()
        return other

    @cached_property
    def layers(self) -> dict[int, LayerInfo]:
        """As they were listed when this was first asked for."""
        return survey(self.backend, self.root)

    def parameters(self) -> Listing:
        info = self.backend.describe(self.root)
        if info.error:
            raise NotJudged(str(info.error), blocking=True) from info.error.__cause__
        return info.parameters

    def within_layer(self, path: str, item: Any) -> objects.Parts:
        """The parts of an object, closures included, unless it is a tensor or another layer."""
        if not self.backend.is_opaque(item):
            yield from objects.contents(path, item)
            yield from objects.captures(path, item)

    def _within_call(self, path: str, item: Any) -> objects.Parts:
        yield from self.within_layer(path, item)
        if type(item) is FunctionType:
            yield from ((path, each) for each in surroundings(item))

    def held(self) -> Listing:
        """What the layers hold."""
        seen = {key: info.layer for key, info in self.layers.items()}
        return [
            found
            for info in self.layers.values()
            for name, value in objects.holdings(info.layer)
            for found in objects.reach(joined(info.path, name), value, self.within_layer, seen)
        ]

    def constants(self) -> Listing:
        """The tensors that it came with, and that are no parameters."""
        backend, listed = self.backend, {id(each) for _, each in self.parameters()}
        return [
            (path, item)
            for path, item in self.held()
            if backend.is_tensor(item) and id(item) in self.copied and id(item) not in listed
            if not backend.sources(item) and backend.parameter_in(item) is None
        ]

    def each(self, summary: Callable[[Array], Summary]) -> dict[str, Summary]:
        """Of the tensors in the state and of the parameters, one at a time to spare memory."""
        named = dict(self.parameters())
        with suppress(ModelError):  # `author.round-trip` reports that.
            named = self.backend.state(self.root) | named
        backend = self.backend
        return {key: summary(backend.array(x)) for key, x in named.items() if backend.is_tensor(x)}

    def fingerprints(self) -> dict[str, object]:
        return self.each(fingerprint)

    def changed_since(self, before: dict[str, object]) -> list[str]:
        now = self.fingerprints()
        return [key for key in before if now.get(key) != before[key]]

    def state(self) -> dict[str, Any]:
        self.own_randomness.rewind()
        return self.backend.state(self.root)

    def load(self, state: dict[str, Any]) -> None:
        self.own_randomness.rewind()
        self.backend.load(self.root, state)
        self._keep_random_state()

    def set_mode(self, training: bool) -> "ModelCopy":
        with suppress(ModelError):  # `author.paired` reports that.
            self.backend.set_mode(self.root, training)
        return self

    def update(self, change: Callable[[int, Array], Array], names: Container[str]) -> "ModelCopy":
        """Change these parameters, each by its place in the listing and its values."""
        places = {name: place for place, (name, _) in enumerate(self.parameters()) if name in names}
        self.backend.update(
            self.root, lambda name, array: change(places[name], array) if name in places else None
        )
        return self

    def perturb(self, names: Collection[str], seed: int = 0, signs: bool = False) -> "ModelCopy":
        """Move these parameters. Many start at zero, which hides faults."""
        return self.update(lambda place, x: altered(x, seed << 32 | place, signs), set(names))

    def perturb_buffers(self) -> None:
        backend, parameters = self.backend, {id(each) for _, each in self.parameters()}
        names = {name for name, _ in self.parameters()}
        with suppress(ModelError):  # A model may refuse values that are not its own.
            state = self.state()
            others = {
                key: backend.tensor(altered(backend.array(each)), each)
                for key, each in state.items()
                if key not in names and id(each) not in parameters
                if backend.is_tensor(each) and backend.rounding(each)
            }
            if others:
                state.update(others)
                self.load(state)

    def calibrate(self) -> RunResult:
        """A forward in training mode, after which norms have the example's statistics.

        With the statistics that they start with, a deep model ignores its input.
        """
        norms: list[Any] = [
            x.layer for x in self.layers.values() if isinstance(x.layer, self.backend.traits.norms)
        ]
        momenta = [each.momentum for each in norms]
        for each in norms:
            each.momentum = self.backend.traits.no_memory
        run = self.set_mode(True).run()
        for each, momentum in zip(norms, momenta, strict=True):
            each.momentum = momentum
        return run

    def run(
        self,
        example: object = None,
        *,
        gradients: bool = False,
        trace: ForwardTrace | None = None,
        rewind: bool = True,
        call: Callable[[Any, Any], object] | None = None,
    ) -> RunResult:
        """One forward in the present mode, on a copy of the example unless one is given.

        It draws the same random numbers as every other, unless `rewind` is off.
        """
        if rewind:
            self.rewind()
        before = self._random_position()
        tracer = None
        if trace:
            known = self.layers, self._originals, self.copied
            tracer = Tracer(self.backend, *known, self._random_position, trace)
        try:
            run = self.backend.run(self.root, self.example(example, call), gradients, tracer)
        except ModelError as error:
            error.path = self._raised_in(error.__cause__)
            raise
        # A read-only array serves the original and its copies alike.
        if any(id(x) in self._originals and type(x) is not np.ndarray for x in run.leaves):
            raise UnsafeModel(
                "the forward reaches a parameter of the model by way of a global, so a copy would "
                "use the original; reach it through self"
            )
        run.drew = run.drew or before != self._random_position()
        return run

    def example(self, value: object = None, call: Any = None) -> Example:
        value = Copier(self._example).of(self._example.root) if value is None else value
        return Example(value, call or self.call)

    def rewind(self) -> None:
        self._randomness.rewind()
        self.own_randomness.rewind()

    def _random_position(self) -> bytes:
        return self._randomness.position() + self.own_randomness.position()

    def _raised_in(self, error: BaseException | None) -> str:
        """The path of the innermost layer that the error passed through."""
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__ if error else None)]
        owners = [id(owner) for frame in frames for owner in arguments_of(frame)[:1]]
        return next((self.layers[x].path for x in reversed(owners) if x in self.layers), "")
