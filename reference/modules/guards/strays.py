"""Guards against strays: layers and parameters that are held where no listing would find them."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.guards import warn
from reference.autodiff.guards.dropped import owner_of
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array
from reference.modules.dispatch import DEFAULT, role_of
from reference.modules.kinds import Ledgers, Node, innermost
from reference.modules.walking import walk

_CONTAINERS = (dict, list, tuple, set, frozenset, deque)
_SCALARS = {bool, int, float, str, type(None)}
# A listing, which every step makes, looks at this many items of each plain container. Only a
# Layer's first listing and the taking of the state look at all of them.
_GLANCE = 64


def _held(value: object, limit: int | None = None, kinds: Any = (Parameter, Node)) -> Iterator[Any]:
    """Give the modules and Parameters, or other `kinds`, in any nesting of plain containers."""
    seen = set()
    pending: list[Iterable[object]] = [[value]]
    for item in islice(chain.from_iterable(pending), limit):
        if type(item) in _SCALARS:
            continue
        if isinstance(item, kinds):
            yield item
        elif isinstance(item, _CONTAINERS) and id(item) not in seen:
            seen.add(id(item))
            pending.extend([item.values(), item] if isinstance(item, dict) else [item])


def _refuse_held(layer: object, path: str, value: object, limit: int | None = None) -> None:
    for stray in _held(value, limit):
        raise InvalidArgumentError(
            f"{type(layer).__name__}: '{path}' is a plain {type(value).__name__} with a "
            f"{type(stray).__name__} in it, which would never be trained or saved. Use ModuleList "
            "or ModuleDict, register_parameter, or Ref(...) for what is not meant to be a child"
        )


def watch(layer: object, name: str, value: object) -> None:
    """Refuse a plain container with layers in it, and remember one that may gain some."""
    if not isinstance(value, _CONTAINERS):
        return
    _refuse_held(layer, name, value)
    if not isinstance(value, tuple) or not _SCALARS.issuperset(map(type, value)):
        layer.__dict__["_nn_watched"] = {**layer.__dict__.get("_nn_watched", {}), name: None}


def refuse_strays_in_listing(layer: Ledgers, prefix: str) -> None:
    """Search each watched container: in full once, and after that only at a glance."""
    watched = layer._nn_watched
    for name, limit in watched.items():
        _refuse_held(layer, prefix + name, layer.__dict__.get(name), limit)
        watched[name] = _GLANCE


def refuse_strays_in_state(layer: Ledgers, prefix: str) -> None:
    """Search each watched container in full."""
    for name in layer._nn_watched:
        _refuse_held(layer, prefix + name, layer.__dict__.get(name))


def warn_of_plain_arrays(root: Node, tracked: list[Array]) -> None:
    """Warn if a Layer keeps, as a plain attribute, an array that the tape found a gradient for."""
    memory = {id(owner_of(array)) for array in tracked}
    for prefix, module in walk(root) if memory else ():
        if not isinstance(layer := innermost(module), Ledgers):
            continue
        for name, value in vars(layer).items():
            arrays = () if name in Ledgers.__annotations__ else _held(value, _GLANCE, np.ndarray)
            if any(id(owner_of(array)) in memory for array in arrays):
                warn(
                    f"'{prefix}{name}' was given to tape.var, but is a plain array, so it is never "
                    "trained or saved. Assign Parameter(array); for a constant, use var_no_grad"
                )


def refuse_unlisted_state(module: Node, prefix: str) -> None:
    """Search a bare Module's attributes in full, for parameters and buffers that would be lost."""
    refuse_unlisted_parameters(module, limit=None)
    if module.children():
        return
    for name, held in _holdings(module, None):
        if isinstance(held, Node) and any(_has_buffers(below) for _, below in walk(held)):
            raise InvalidArgumentError(
                f"{type(module).__name__}: '{prefix}{name}' has buffers, which the state would "
                "lack. List it in children and children_mut, subclass Layer, or hold it in Ref(...)"
            )


def _has_buffers(module: Node) -> bool:
    layer = innermost(module)
    return isinstance(layer, Ledgers) and bool(layer._buffers)


def _attributes(module: object) -> Iterator[tuple[str, object]]:
    # The default state is None, a dict, or a pair of them when the class has slots.
    state = object.__getstate__(module)
    for part in state if isinstance(state, tuple) else (state,):
        yield from (part or {}).items()


class _Searching(threading.local):
    """Whether a search is under way. It calls users' listings, which may lead back to it."""

    active = False


_searching = _Searching()


def refuse_unlisted_parameters(module: Node, limit: int | None = _GLANCE) -> None:
    """Refuse the default, empty listing for a module that holds parameters."""

    def lists_nothing(item: object) -> bool:
        return isinstance(item, Node) and role_of(item, "named_parameters") is DEFAULT

    def below(item: Node) -> list[tuple[str, Any]]:
        return [*item.children(), *_holdings(item, limit)] if lists_nothing(item) else []

    if _searching.active or not lists_nothing(module):
        return
    _searching.active = True
    try:
        for path, held in walk(module, below, end=""):
            if isinstance(held, Parameter) or held.named_parameters():
                raise InvalidArgumentError(
                    f"{type(module).__name__} holds parameters in '{path}' but lists none, "
                    "so they would never be trained or saved. Subclass Layer instead of Module, "
                    "override named_parameters, or hold what is not a child in Ref(...)"
                )
    finally:
        _searching.active = False


def _holdings(module: Node, limit: int | None) -> list[tuple[str, Any]]:
    return [(name, held) for name, value in _attributes(module) for held in _held(value, limit)]
