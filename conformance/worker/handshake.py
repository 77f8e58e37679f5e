"""What an adapter can do on each of its routes, as the handshake says it."""

import copy
from collections.abc import Mapping
from typing import Any, get_args

from conformance.adapters.errors import AdapterError
from conformance.adapters.interface import Adapter, overrides
from conformance.adapters.package import PackageAdapter
from conformance.protocol.abilities import Abilities, Watched
from conformance.protocol.blueprint import Kind
from conformance.protocol.messages import PROTOCOL_VERSION, Feature, Handshake, Route
from conformance.worker.defaults import unwired_setters
from conformance.worker.serving import SERVICES, native_call
from conformance.worker.tapes import METHODS_BY_STEP

_WITH_DEFAULTS = ("leaf", "add", "multiply", "sum", "value")
# The operations that go through a method, besides those that it makes supported.
_ALSO_BEHIND = {
    **dict.fromkeys(("module", "container", "add_child", "linear", "batchnorm"), ("build",)),
    "forward": ("gradients", "train"),
    "differentiate": ("train",),
    "function": ("custom",),
    "edit": ("edit_attribute",),
}


def on_each_route(adapter: Adapter) -> dict[str, Adapter]:
    """By the route's name, which is empty for the default one."""
    found, base = {"": adapter}, type(adapter)
    for name, route in adapter.routes.items():
        if not (isinstance(route, type) and Adapter in route.__mro__[1:] and name):
            raise AdapterError(f"`routes` must map names to subclasses of Adapter: mend {name!r}")
        found[name] = copy.copy(adapter)
        found[name].__class__ = type(base.__name__, (route, base), {"__module__": base.__module__})
    return found


def handshake(adapters: Mapping[str, Adapter]) -> Handshake:
    adapter = adapters[""]
    return Handshake(
        PROTOCOL_VERSION,
        adapter.name,
        str(adapter.version),
        _calls(adapter),
        _abilities(adapter),
        notes=dict(adapter.notes),
        features=_features(adapter),
        file_suffix=adapter.file_suffix,
        code_of=dict(adapter.code_of),
        routes={name: _route(name, adapters[name], adapter) for name in adapter.routes},
        caution=adapter.caution,
    )


def _route(name: str, adapter: Adapter, usual: Adapter) -> Route:
    ours, theirs = type(adapter), type(usual)
    own = {each for each in vars(Adapter) if getattr(ours, each) is not getattr(theirs, each)}
    touched = {op for op, methods in _behind().items() if own.intersection(methods)}
    touched.update(op for method in own for op in _ALSO_BEHIND.get(method, ()))
    calls = {op: call for op, call in _calls(adapter).items() if op in touched}
    if not calls:
        raise AdapterError(f"the route {name!r} changes no operation. Override a method in it")
    return Route(calls, _abilities(adapter), _features(adapter), adapter.file_suffix)


def _behind() -> dict[str, tuple[str, ...]]:
    return {name: service.methods for name, service in SERVICES.items()} | METHODS_BY_STEP


def _calls(adapter: Adapter) -> dict[str, str]:
    calls = {op: native_call(adapter, by, op in _WITH_DEFAULTS) for op, by in _behind().items()}
    return {op: call for op, call in calls.items() if call is not None}


def _features(adapter: Adapter) -> list[str]:
    has = {
        "claims_interface": isinstance(adapter, PackageAdapter),
        "any_flag": adapter.takes_any_flag,
        "slow": adapter.is_slow,
    }
    return [name for name in get_args(Feature) if has.get(name, True)]


def _abilities(adapter: Adapter) -> Abilities:
    """Unchecked: the suite checks them as it reads the handshake."""
    sharing: Any = adapter.sharing
    if sharing is None:
        # Unless `parameter` makes the shared object, each module may wrap the tensor for itself.
        sharing = ["parameters"] * overrides(adapter, "parameter") + ["modules"]
        sharing += ["cycles"] * (not adapter.children_at_construction)
        sharing *= not adapter.immutable
    wired = get_args(Watched) if adapter.logged_calls is None else adapter.logged_calls
    unwired = unwired_setters(adapter)
    logs: Any = tuple(each for each in wired if each not in unwired)
    kinds: Any = get_args(Kind) if adapter.node_kinds is None else tuple(adapter.node_kinds)
    lenient: Any = tuple(adapter.lenient)
    return Abilities(
        kinds,
        None if adapter.tensor_ranks is None else tuple(adapter.tensor_ranks),
        buffers=True,
        sharing=tuple(sharing),
        log=tuple(each for each in logs if each != "function" or not adapter.traces_functions),
        faults=logs,
        immutable=adapter.immutable,
        lenient=lenient,
    )
