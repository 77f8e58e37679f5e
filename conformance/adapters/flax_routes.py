"""Flax's other documented ways to load, copy and remove."""

from collections.abc import Mapping
from typing import Any

from flax import nnx
from orbax.checkpoint import StandardCheckpointer

from conformance.adapters.errors import Unsupported, refuse_options
from conformance.adapters.flax_paths import member, nested, pure_dict
from conformance.adapters.interface import Adapter
from conformance.adapters.releases import since_added


class ThroughState(Adapter):
    logged_calls = ("forward", "function")  # It fills copies of the variables first.

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """nnx.replace_by_pure_dict(state, pure_dict), and then nnx.update(module, state)"""
        own = nnx.state(module)
        since_added(nnx, "replace_by_pure_dict")(own, nested(module, state))
        nnx.update(module, own)


class PureDictFile(Adapter):
    def save(self, module: Any, path: str) -> None:
        """StandardCheckpointer().save(path, nnx.to_pure_dict(nnx.state(module)))"""
        with StandardCheckpointer() as checkpointer:
            checkpointer.save(path, pure_dict(nnx.state(module)))

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> None:
        """nnx.update(module, StandardCheckpointer().restore(path, the model's pure dict))"""
        refuse_options(rename, ignore)
        with StandardCheckpointer() as checkpointer:
            nnx.update(module, checkpointer.restore(path, pure_dict(nnx.state(module))))


class Cloning(Adapter):
    def copy(self, module: Any, how: str) -> Any:
        """nnx.clone(module)"""
        return nnx.clone(module)


class Merging(Adapter):
    def copy(self, module: Any, how: str) -> Any:
        """nnx.merge(graph, nnx.to_pure_dict(state)), from nnx.split(module)"""
        graph, state = nnx.split(module)
        return nnx.merge(graph, pure_dict(state))


class Popping(Adapter):
    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """nnx.pop(container, filter)"""
        is_last = key == -1 or isinstance(key, str)  # A list is not renumbered.
        chosen = member(container, key) if action == "pop" and is_last else None
        if not isinstance(chosen, nnx.Variable):
            raise Unsupported("nnx.pop takes variables out", moot=True)
        nnx.pop(container, lambda path, each: each is chosen)


ROUTES = {
    "replace_by_pure_dict": ThroughState,
    "pure dict file": PureDictFile,
    "clone": Cloning,
    "split and merge": Merging,
    "nnx.pop": Popping,
}
