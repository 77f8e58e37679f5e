"""The backend for Flax NNX."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
from flax import nnx

from conformance.model_checks.backends.base import LayerInfo, Listing, Repairs, Traits
from conformance.model_checks.backends.on_jax import ARRAYS, JaxBackend, is_key
from conformance.model_checks.backends.pure import Seeds, Values
from conformance.model_checks.errors import ModelError, users_code
from conformance.protocol.tensor import Array

Path = tuple[Any, ...]


class FlaxBackend(JaxBackend):
    traits = Traits(
        name="Flax",
        layer=nnx.Module,
        tensors=(*ARRAYS, nnx.Variable),
        references=(nnx.Optimizer,),
        bases=nnx.Module.__mro__,
        forward="__call__",
        mode_getter="deterministic",
        repairs=Repairs(
            unlisted_list="use nnx.List",
            unlisted_dict="use nnx.Dict",
            unlisted_layer="assign it as an attribute, without nnx.static",
            unlisted_parameter="wrap it in nnx.Param, or in nnx.Variable if it is to stay fixed",
            unlisted_parameters="wrap each array in nnx.Param, in an nnx.List or an nnx.Dict",
            unsaved="keep it in an nnx.Variable",
            freeze="leave it out of the filter that nnx.grad and the optimizer get",
            dropout="use an nnx.Dropout that __init__ makes, and pass it no fixed `deterministic`",
            eval_override="keep the mode in a `deterministic` attribute, which eval() sets",
            slope="check the jax.custom_vjp and jax.custom_jvp rules",
            left_behind="",
        ),
        is_pure=True,
        norms=(nnx.BatchNorm,),
        no_memory=0.0,
    )

    def unwrapped(self, tensor: Any) -> Any:
        return tensor.get_raw_value() if isinstance(tensor, nnx.Variable) else tensor

    def parameter_in(self, item: Any) -> Any:
        is_param = isinstance(item, nnx.Param) and self.is_tensor(item)
        return item if is_param else super().parameter_in(item)

    def describe(self, layer: Any) -> LayerInfo:
        info = LayerInfo(layer)
        try:
            with users_code("nnx.state"):
                state = {path: x for path, x in _state(layer).items() if self.is_tensor(x)}
                nodes = {p: x for p, x in nnx.iter_graph(layer) if p and self.is_layer(x)}
        except ModelError as error:
            info.error = error
            return info

        def is_own(path: Path) -> bool:
            return not any(path[:end] in nodes for end in range(1, len(path)))

        info.children = [(_name(path), each) for path, each in nodes.items() if is_own(path)]
        info.parameters = [(_name(p), x) for p, x in state.items() if isinstance(x, nnx.Param)]
        # The state is sorted by name, and a fault is looked for in the order of making.
        order = {name: place for place, name in enumerate(vars(layer))}
        info.parameters.sort(key=lambda pair: order.get(pair[0].partition(".")[0], 0))
        variables = [x for p, x in state.items() if isinstance(x, nnx.Variable) and is_own(p)]
        info.buffers = [each for each in variables if not isinstance(each, nnx.Param)]
        return info

    def variables(self, model: Any) -> Listing:
        # What sow() records and what a step caches are no part of a checkpoint.
        passing = nnx.RngState, nnx.Intermediate, nnx.Cache
        kept = {path: x for path, x in _state(model).items() if not isinstance(x, passing)}
        return [(_name(path), each) for path, each in kept.items() if self.is_tensor(each)]

    def assign(self, model: Any, values: Values) -> None:
        paths = {_name(path): path for path in _state(model)}
        nnx.update(model, nnx.from_flat_state({paths[name]: x for name, x in values.items()}))

    def bound(self, model: Any, values: Values) -> AbstractContextManager[Any]:
        # A variable can be written to only under the transform in which it was made.
        rebuilt = nnx.merge(*nnx.split(model), copy=True)
        self.assign(rebuilt, values)
        return nullcontext(rebuilt)

    def generators_in(self, model: Any) -> list[Any]:
        def read(variable: Any) -> Any:
            value = self.unwrapped(variable)
            return jax.random.key_data(value) if is_key(value) else value

        def write(variable: Any, array: Array) -> None:
            old, new = self.unwrapped(variable), self.native(array)
            if is_key(old):
                new = jax.random.wrap_key_data(new, impl=jax.random.key_impl(old))
            variable.set_raw_value(new)

        found = [each for _, each in nnx.iter_graph(model) if isinstance(each, nnx.RngState)]
        return [Seeds(found, read, write)]

    def set_mode(self, model: Any, training: bool) -> None:
        super().set_mode(model, training)
        with users_code("train" if training else "eval"):
            (model.train if training else model.eval)()


def _state(layer: Any) -> dict[Path, Any]:
    return dict(nnx.to_flat_state(nnx.state(layer)))


def _name(path: Path) -> str:
    return ".".join(map(str, path))
