"""Requests and replies over a transport, which is replaced whenever it is lost."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, cast

import msgspec

from conformance.adapters.errors import AdapterError, Unsupported
from conformance.client.capabilities import Capabilities
from conformance.client.errors import Crash, Fatal, Refused, Violation
from conformance.client.trace import Trace
from conformance.client.transport import Transport
from conformance.protocol import codec
from conformance.protocol.blueprint import ProbeCall
from conformance.protocol.messages import PROTOCOL_VERSION, Handshake, Outcome, Reply
from conformance.protocol.operations import Operation, Value
from conformance.protocol.program import FunctionCall

_decode_reply = codec.decoder(Reply).decode
# These change the module object itself, and have no form that gives a new one.
_IN_PLACE = ("assign", "register", "declare", "delete", "add_to_attribute", "edit_attribute")


class Connection:
    def __init__(self, open_transport: Callable[[], Transport]) -> None:
        self._open_transport = open_transport
        self._transport: Transport | None = None
        self._requests = 0
        self.log: tuple[ProbeCall, ...] = ()
        """The calls that the probes got during the last request."""
        self.function_log: tuple[FunctionCall, ...] = ()
        self.used: set[str] = set()
        """The capabilities asked for since this was last cleared."""
        self.trace = Trace()
        self.patience = 1.0
        self.handshake = self._start()
        self.capabilities = Capabilities(self.handshake)
        self.route = ""
        """Empty for the default one. `handshake` and `capabilities` are this route's."""

    @contextmanager
    def taking(self, route: str) -> Iterator[None]:
        usual = self.route, self.handshake, self.capabilities
        if route:
            self.route, self.handshake = route, self.handshake.on(route)
            self.capabilities = Capabilities(self.handshake)
        try:
            yield
        finally:
            self.route, self.handshake, self.capabilities = usual

    def ask(self, request: Operation[Value]) -> Value:
        """The operation's value. Any other ending is an exception."""
        operation = request.op
        self.require(operation)
        for fault in getattr(request, "faults", ()):
            self.capabilities.require(f"faults:{fault.method}")
        if self._transport is None:
            self._start()
        assert self._transport is not None
        self._transport.patience = self.patience
        self._requests += 1
        self.trace.requests += 1
        packed = self.capabilities.has("packed")
        unset = msgspec.UNSET
        request = msgspec.structs.replace(
            request, id=self._requests, packed=packed or unset, route=self.route or unset
        )
        try:
            line = self._transport.exchange(
                operation, codec.encode(request, 0 if packed else math.inf)
            )
        except BaseException:
            self.close()
            raise
        try:
            reply = _decode_reply(line)
        except (ValueError, RecursionError) as error:
            self._give_up(f"a stray line in reply to {operation} ({error})", line)
        if reply.id != self._requests:
            self._give_up(f"the reply to {operation} has another request's id", line)
        self.log, self.function_log = reply.log, reply.function_log
        self.trace.add(request, reply)
        return cast(Value, value_of(operation, reply, request.value_type))

    def require(self, capability: str) -> None:
        self.trace.asked.add(capability)
        self.capabilities.require(capability)
        if capability in _IN_PLACE:
            self.capabilities.require("mutation")
        self.used.add(capability)

    def close(self) -> None:
        if self._transport is not None:
            self._transport.close()
            self._transport = None

    def _start(self) -> Handshake:
        self._transport = self._open_transport()
        try:
            line = self._transport.handshake().removeprefix(b"\xef\xbb\xbf")
        except (Fatal, AdapterError) as error:
            self.close()
            cause = error.observed if isinstance(error, Fatal) else error
            raise AdapterError(f"it didn't start: {cause}") from None
        except BaseException:
            self.close()
            raise
        try:
            fields = msgspec.json.decode(line, type=dict[str, Any])
            if fields.get("status") == "error":
                self.close()
                raise AdapterError(str(fields.get("message")))
            if (spoken := fields.get("protocol", PROTOCOL_VERSION)) != PROTOCOL_VERSION:
                problem = f"it speaks protocol {spoken!r}, and this suite speaks {PROTOCOL_VERSION}"
                self._give_up(f"{problem}. Upgrade the older of the two", b"")
            if "operations" in fields and fields.get("abilities") is None:
                self._give_up("its handshake has no `abilities`. Add them: see protocol.md", b"")
            return msgspec.convert(fields, Handshake)
        except (ValueError, RecursionError) as error:
            self._give_up(f"its first line is no handshake ({error})", line)

    def _give_up(self, problem: str, line: bytes) -> NoReturn:
        """The conversation is out of step, so the next request gets a new process."""
        transport = self._transport
        assert transport is not None
        self.close()
        if line:
            shown = line[:200].decode(errors="replace").strip()
            problem += f": {shown!r}. Keep stdout for the protocol, and print all else to stderr"
        raise AdapterError(problem + transport.last_words())


def value_of(operation: str, outcome: Outcome, result: Any) -> Any:
    match outcome.status:
        case "ok" if result is object:
            return None
        case "ok":
            try:
                return codec.convert(outcome.value, result)
            except ValueError as error:
                raise AdapterError(
                    f"the value of {operation} breaks the protocol: {error}"
                ) from None
        case "refused":
            raise Refused(operation, outcome)
        case "unsupported":
            raise Unsupported(outcome.message, moot=outcome.kind == "moot")
        case "crashed":
            raise Crash(operation, f"a crash: {outcome.message}")
        case "malformed":
            raise Violation(
                f"{operation} as SPEC.md's interface has it", outcome.message, silent=False
            )
    raise AdapterError(f"the adapter failed in {operation}: {outcome.message or outcome.status}")
