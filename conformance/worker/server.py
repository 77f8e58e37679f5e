"""From a request's line to its reply's line."""

import functools
import importlib
import math
import operator
from typing import Any, get_args

import msgspec

from conformance.adapters.interface import Adapter
from conformance.adapters.package import PackageAdapter
from conformance.protocol import codec
from conformance.protocol.abilities import EVERYTHING, Abilities
from conformance.protocol.messages import PROTOCOL_VERSION, Feature, Greeting, Reply
from conformance.protocol.operations import OPERATIONS
from conformance.worker.building import Workbench
from conformance.worker.outcomes import outcome_of
from conformance.worker.serving import SERVICES, native_call
from conformance.worker.tapes import METHODS_BY_STEP
from conformance.worker.warning import Warned

for _group in ("modules", "objects", "training", "files"):
    importlib.import_module(f"{__package__}.{_group}")

_WITH_DEFAULTS = ("describe", "leaf", "add", "multiply", "sum", "value")
_decode_request = codec.decoder(functools.reduce(operator.or_, OPERATIONS.values())).decode


def _abilities(adapter: Adapter) -> Abilities:
    """Unchecked: the suite checks them as it reads the greeting."""
    sharing: Any = () if adapter.immutable else ("parameters", "modules", "cycles")
    if adapter.children_at_construction:
        sharing = sharing[:2]
    if adapter.sharing is not None:
        sharing = tuple(adapter.sharing)
    logs: Any = EVERYTHING.log if adapter.logged_calls is None else tuple(adapter.logged_calls)
    kinds: Any = EVERYTHING.kinds if adapter.node_kinds is None else tuple(adapter.node_kinds)
    return Abilities(
        kinds,
        None if adapter.tensor_ranks is None else tuple(adapter.tensor_ranks),
        buffers=True,
        sharing=sharing,
        log=tuple(each for each in logs if each != "function" or not adapter.traces_functions),
        faults=logs,
        immutable=adapter.immutable,
    )


class Server:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._bench = Workbench(adapter)
        self._warned = Warned()

    def greeting(self) -> bytes:
        adapter = self._adapter
        behind = {name: service.methods for name, service in SERVICES.items()} | METHODS_BY_STEP
        calls = {
            name: call
            for name, methods in behind.items()
            if (call := native_call(adapter, methods, name in _WITH_DEFAULTS)) is not None
        }
        features = list(get_args(Feature))
        if not isinstance(adapter, PackageAdapter):
            features.remove("claims_interface")
        version, notes, code_of = str(adapter.version), dict(adapter.notes), dict(adapter.code_of)
        greeting = Greeting(PROTOCOL_VERSION, adapter.name, version, calls, {}, notes, features)
        own = {
            "code_of": code_of,
            "file_suffix": adapter.file_suffix,
            "abilities": _abilities(adapter),
        }
        return codec.encode(msgspec.structs.replace(greeting, **own))

    def answer(self, line: bytes) -> bytes:
        try:
            request = _decode_request(line)
        except msgspec.ValidationError as error:
            number = msgspec.json.decode(line).get("id", 0)
            return codec.encode(Reply("error", message=f"a bad request: {error}", id=number))
        bench = self._bench
        bench.plan.arm(getattr(request, "faults", ()))
        handler = SERVICES[request.op].handler
        with self._warned.listening() as warnings:
            outcome = outcome_of(self._adapter, lambda: handler(bench, request))
        fields = msgspec.structs.asdict(msgspec.structs.replace(outcome, warnings=tuple(warnings)))
        reply = Reply(**fields, id=request.id, log=tuple(bench.plan.log))
        return codec.encode(reply, 0 if request.packed is True else math.inf)
