"""The backend for MLX."""

from collections.abc import Callable
from types import FrameType
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx.utils import tree_flatten, tree_unflatten

from conformance.model_checks.backends.base import LayerInfo, Listing, Repairs, Step, Traits
from conformance.model_checks.backends.pure import PureBackend, Seeds, Values
from conformance.model_checks.errors import ModelError, users_code
from conformance.model_checks.harness import objects
from conformance.protocol.tensor import Array

_LISTED = "under a name without a leading underscore"


class MlxBackend(PureBackend):
    ops = mx
    traits = Traits(
        name="MLX",
        layer=nn.Module,
        tensors=(mx.array,),
        references=(),
        bases=nn.Module.__mro__,
        forward="__call__",
        mode_getter="training",
        repairs=Repairs(
            unlisted_list=f"keep them in a list, {_LISTED}",
            unlisted_dict=f"keep them in a dict, {_LISTED}",
            unlisted_layer=f"assign it {_LISTED}",
            unlisted_parameter=f"assign it {_LISTED}",
            unlisted_parameters=f"keep them in a list or a dict, {_LISTED}",
            unsaved=f"keep it as a frozen array, {_LISTED}",
            freeze="call freeze()",
            dropout="use an nn.Dropout that __init__ makes, or heed self.training",
            eval_override="heed self.training in the forward",
            drift="call eval() on it after each train()",
            slope="check the vjp of each mx.custom_function",
            left_behind="convert it in the forward, with astype(x.dtype)",
        ),
        flag_setter="freeze",
        is_pure=True,
        shows_branches=False,
        norms=(nn.BatchNorm,),
    )

    def global_generators(self) -> list[Any]:
        def write(_: Any, key: Array) -> None:
            mx.random.seed(int(key[0]) << 32 | int(key[1]))

        return [Seeds([mx.random.state], lambda state: np.array(state[0]), write)]

    def clone(self, tensor: Any, copy_of: Callable[[Any], Any], memo: dict[Any, Any]) -> Any:
        return mx.array(tensor)

    def to_numpy(self, array: Any) -> Array:
        try:
            mx.eval(array)
        except ValueError as error:  # Under compile or vmap.
            raise RuntimeError(error) from error
        return np.asarray(array)

    def describe(self, layer: Any) -> LayerInfo:
        info = LayerInfo(layer, training=bool(vars(layer).get("_training")))
        try:
            with users_code("trainable_parameters"):
                found = tree_flatten(layer.children(), is_leaf=self.is_layer)
                info.children = [(name, each) for name, each in found if self.is_layer(each)]
                live = dict(tree_flatten(layer.trainable_parameters()))
        except ModelError as error:
            info.error = error
            return info
        arrays = self.variables(layer)
        info.parameters = [(name, x) for name, x in arrays if not _is_statistic(name)]
        info.frozen = {id(each) for name, each in info.parameters if name not in live}
        own = [(name, x) for name, x in objects.holdings(layer) if self.is_tensor(x)]
        info.buffers = [x for name, x in own if name.startswith("_") or _is_statistic(name)]
        return info

    def variables(self, model: Any) -> Listing:
        return [(name, x) for name, x in tree_flatten(model.parameters()) if self.is_tensor(x)]

    def assign(self, model: Any, values: Values) -> None:
        # Copies, since a forward may write to an array in place.
        pairs = [(name, mx.array(each)) for name, each in values.items()]
        model.update(tree_unflatten(pairs) if pairs else {}, strict=False)

    def set_mode(self, model: Any, training: bool) -> None:
        super().set_mode(model, training)
        with users_code("train" if training else "eval"):
            (model.train if training else model.eval)()

    def set_trainable(self, model: Any, flag: bool) -> None:
        with users_code("unfreeze" if flag else "freeze"):
            (model.unfreeze if flag else model.freeze)()

    def cast(self, model: Any, dtype: str) -> None:
        with users_code("set_dtype"):
            model.set_dtype(getattr(mx, dtype))

    def grad(self, function: Callable[[Values], Any], values: Values) -> Values:
        found: Values = mx.grad(function)(values)
        return found

    def recognize(self, frame: FrameType) -> Step | None:
        code = frame.f_code
        if "stop_gradient" in code.co_names:  # A call of compiled code cannot be seen.
            return "detach"
        is_built_in = self.traits.is_built_in(frame.f_globals.get("__name__"))
        return "dropout" if is_built_in and "dropout" in code.co_qualname.lower() else None


def _is_statistic(name: str) -> bool:
    """Of batch norm, which lists them as frozen parameters."""
    return name.rpartition(".")[2] in ("running_mean", "running_var")
