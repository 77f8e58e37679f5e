"""From a request's line to its reply's line."""

import functools
import importlib
import math
import operator

import msgspec

from conformance.adapters.interface import Adapter
from conformance.protocol import codec
from conformance.protocol.messages import Reply
from conformance.protocol.operations import OPERATIONS
from conformance.worker.building import Workbench
from conformance.worker.defaults import withdraw_unfit_defaults
from conformance.worker.handshake import handshake, on_each_route
from conformance.worker.outcomes import outcome_of
from conformance.worker.serving import SERVICES
from conformance.worker.warning import Warned

for _group in ("modules", "objects", "training", "files"):
    importlib.import_module(f"{__package__}.{_group}")

_decode_request = codec.decoder(functools.reduce(operator.or_, OPERATIONS.values())).decode


class Server:
    def __init__(self, adapter: Adapter) -> None:
        self._adapters = on_each_route(adapter)
        for each in self._adapters.values():
            withdraw_unfit_defaults(each)
        self._handshake = codec.encode(handshake(self._adapters))
        self._bench = Workbench(adapter)
        self._warned = Warned()

    def handshake(self) -> bytes:
        return self._handshake

    def answer(self, line: bytes) -> bytes:
        bench = self._bench
        try:
            request = _decode_request(line)
            bench.adapter = self._adapters[request.route or ""]
        except (msgspec.ValidationError, KeyError) as error:
            number = msgspec.json.decode(line).get("id", 0)
            return codec.encode(Reply("error", message=f"a bad request: {error}", id=number))
        bench.plan.arm(getattr(request, "faults", ()))
        handler = SERVICES[request.op].handler
        with self._warned.listening() as warnings:
            outcome = outcome_of(bench.adapter, lambda: handler(bench, request))
        fields = msgspec.structs.asdict(msgspec.structs.replace(outcome, warnings=tuple(warnings)))
        reply = Reply(**fields, id=request.id, log=tuple(bench.plan.log))
        return codec.encode(reply, 0 if request.packed is True else math.inf)
