"""From a request's line to its reply's line."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from conformance.adapters.errors import Unsupported
from conformance.adapters.interface import Adapter, overrides
from conformance.protocol.blueprint import Fault
from conformance.protocol.messages import PROTOCOL_VERSION, Greeting, Reply
from conformance.worker.building import Workbench
from conformance.worker.modules import ModuleOperations
from conformance.worker.objects import ObjectOperations
from conformance.worker.outcomes import outcome_of
from conformance.worker.tapes import TapeOperations

_STEPS = ("leaf", "add", "multiply", "sum", "custom", "value", "tracked")
_STEPS_ON_GRADIENTS = ("backward", "accumulate", "gradient", "reset")
# The adapter's methods behind an operation, where they don't share its name. The first that the
# adapter overrides is the one in use.
_BEHIND = {
    "gradients": ("differentiate", "gradients_by_name"),
    "backward": ("pullback", "backward"),
    "gradient": ("pullback", "gradient"),
    "insert": ("add_child",),
    "interface": ("class_named",),
    "is_module": ("class_named",),
    "construct": ("class_named",),
    "assign": ("parameter",),
}
_ALWAYS = ("describe", "leaf", "add", "multiply", "sum", "value")


class Server:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._bench = Workbench(adapter)
        groups = [ModuleOperations(self._bench), ObjectOperations(self._bench)]
        self._operations: dict[str, Callable[..., Any]] = {
            name: method
            for group in [*groups, TapeOperations(adapter)]
            for name, method in inspect.getmembers(group, inspect.ismethod)
            if not name.startswith("_")
        }
        self._types = {name: get_type_hints(method) for name, method in self._operations.items()}

    def greeting(self) -> bytes:
        adapter = self._adapter
        names = [*self._operations, *_STEPS, *_STEPS_ON_GRADIENTS]
        calls = {name: call for name in names if (call := self._native_call(name)) is not None}
        greeting = Greeting(
            PROTOCOL_VERSION, adapter.name, str(adapter.version), calls, notes=dict(adapter.notes)
        )
        return msgspec.json.encode(greeting)

    def answer(self, line: bytes) -> bytes:
        request = msgspec.json.decode(line)
        number, name = request.pop("id"), request.pop("op")
        self._bench.plan.arm(msgspec.convert(request.pop("faults", ()), tuple[Fault, ...]))

        def perform() -> Any:
            if name not in self._operations:
                raise Unsupported(f"this worker has no operation {name!r}")
            types = self._types[name]
            arguments = {key: msgspec.convert(value, types[key]) for key, value in request.items()}
            return self._operations[name](**arguments)

        outcome = msgspec.structs.asdict(outcome_of(self._adapter, perform))
        return msgspec.json.encode(Reply(**outcome, id=number, log=tuple(self._bench.plan.log)))

    def _native_call(self, operation: str) -> str | None:
        """How the adapter does an operation: "" if it makes no native call, None if it can't."""
        methods = [name for name in _BEHIND.get(operation, (operation,)) if hasattr(Adapter, name)]
        for name in methods:
            if overrides(self._adapter, name):
                docstring = getattr(self._adapter, name).__doc__
                return docstring.strip().splitlines()[0] if docstring else name
        return "" if operation in _ALWAYS or not methods else None
