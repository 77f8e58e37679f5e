"""The user's model and example, as a source of copies."""

import gc
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from conformance.model_checks.backends import refuse_foreign
from conformance.model_checks.backends.base import Backend
from conformance.model_checks.errors import ModelError, NotJudged, UnsafeModel, users_code
from conformance.model_checks.harness import code
from conformance.model_checks.harness.copying import Copier, Original
from conformance.model_checks.harness.example import converted
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.randomness import Randomness
from conformance.model_checks.harness.tracing import ForwardTrace

# From this many weights on, it pays to free a copy that has a cycle in it before making the next.
_LARGE = 1 << 22


class ModelSource:
    def __init__(
        self, backend: Backend, functions: tuple[Any, Any, Any], randomness: Randomness
    ) -> None:
        """`functions` are the caller's `call`, `step` and `initialise`."""
        self.backend, self.traits, self._functions = backend, backend.traits, functions
        call = functions[0]
        self._beside = [call, *(code.surroundings(call) if type(call) is FunctionType else ())]
        self.randomness, self._is_large = randomness, False

    def take(self, model: object, example: object) -> None:
        self.example = Original(self.backend, example)
        self.original = self.vetted(model)

    def vetted(self, model: object) -> Original:
        original = Original(self.backend, model, beside=self._beside)
        layers = filter(self.backend.is_layer, original.parts.values())
        for kind in dict.fromkeys(map(type, layers)):
            refuse_foreign(kind, self.backend)
            for ancestor in kind.__mro__:
                if why := self.traits.unsafe.get(ancestor.__name__):
                    raise UnsafeModel(f"{kind.__name__} cannot be checked: {why}")

        def first_use() -> Any:
            used = self.copy(of=original).set_mode(False)
            with suppress(ModelError), warnings.catch_warnings(action="ignore"):
                used.run(trace=ForwardTrace())
            return used.root

        ready = self.backend.ready(model, first_use)
        return original if ready is model else Original(self.backend, ready, beside=self._beside)

    def copy(
        self, convert: Callable[[Any], Any] | None = None, of: Original | None = None
    ) -> ModelCopy:
        """A new copy of the model, or `of` another. `convert` may replace its tensors."""
        if self._is_large:
            gc.collect()
        model = ModelCopy(
            of or self.original, self.example, self._functions, self.randomness, convert
        )
        listing = self.backend.describe(model.root).parameters
        self._is_large = sum(math.prod(getattr(x, "shape", ())) for _, x in listing) > _LARGE
        return model

    def new_instance(self, make: Callable[[], object]) -> ModelCopy:
        """Made from copies of the layers that `make` names, since building may change them."""
        made = Copier(self.original)
        make = made.of(make, as_code=True)
        try:
            with users_code("fresh()"):
                new = make()
        except ModelError as error:
            raise NotJudged(str(error), blocking=True) from error.__cause__
        source = made.sources().get(id(new), id(new))
        if source == id(self.original.root) or not self.backend.is_layer(new):
            why = "fresh() must give a new instance of the model at each call"
            raise NotJudged(why, blocking=True)
        return self.copy(of=self.vetted(new))


def in_precision(backend: Backend, example: object, dtype: str) -> Any:
    """The example with its floating-point tensors in that dtype."""
    return converted(
        example, lambda x: backend.in_precision(x, dtype) if backend.is_tensor(x) else x
    )


def in_own_tensors(backend: Backend, example: object) -> list[object]:
    """The example with the framework's tensors for its NumPy arrays, if it has any."""
    made: dict[int, Any] = {}

    def convert(item: Any) -> Any:
        if type(item) is not np.ndarray or item.dtype.kind not in "biuf" or backend.is_tensor(item):
            return item
        # NumPy's default is float64, and that of models is float32.
        array = item.astype(np.float32) if item.dtype == np.float64 else item.copy()
        return made.setdefault(id(item), backend.native(array))

    own = converted(example, convert)
    return [own] if made else []
