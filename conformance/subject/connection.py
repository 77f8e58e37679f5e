"""Requests and replies over a transport, which is replaced whenever it is lost."""

from collections.abc import Callable
from typing import Any, NoReturn

import msgspec

from conformance.protocol.blueprint import Call
from conformance.protocol.messages import PROTOCOL_VERSION, Greeting, Outcome, Reply
from conformance.subject.endings import (
    AdapterError,
    CannotStart,
    Fatal,
    Refused,
    Unjudged,
    Violation,
)
from conformance.subject.transport import Transport

_decode_reply = msgspec.json.Decoder(Reply).decode


class Connection:
    def __init__(self, open_transport: Callable[[], Transport]) -> None:
        self._open_transport = open_transport
        self._transport: Transport | None = None
        self._requests = 0
        self.log: tuple[Call, ...] = ()
        """The calls that the probes got during the last request."""
        self.used: set[str] = set()
        """The operations asked for since this was last cleared."""
        self.greeting = self._start()

    def ask(self, operation: str, result: Any, **arguments: Any) -> Any:
        """The operation's value as the type `result`. Any other ending is an exception."""
        self.require(operation)
        if self._transport is None:
            self._start()
        assert self._transport is not None
        self._requests += 1
        if not arguments.get("faults"):
            arguments.pop("faults", None)
        request = msgspec.json.encode({"id": self._requests, "op": operation, **arguments})
        try:
            line = self._transport.exchange(operation, request)
        except BaseException:
            self.close()
            raise
        try:
            reply = _decode_reply(line)
        except (ValueError, RecursionError) as error:
            self._give_up(AdapterError, f"a stray line in reply to {operation} ({error})", line)
        if reply.id != self._requests:
            self._give_up(AdapterError, f"the reply to {operation} has another request's id", line)
        self.log = reply.log
        return value_of(operation, reply, result)

    def require(self, operation: str) -> None:
        greeting = self.greeting
        if operation not in greeting.operations:
            default = f"{greeting.name} has no call for {operation}"
            raise Unjudged(greeting.unsupported.get(operation, default))
        self.used.add(operation)

    def close(self) -> None:
        if self._transport is not None:
            self._transport.close()
            self._transport = None

    def _start(self) -> Greeting:
        self._transport = self._open_transport()
        try:
            line = self._transport.greeting().removeprefix(b"\xef\xbb\xbf")
        except (Fatal, AdapterError) as error:
            self.close()
            cause = error.observed if isinstance(error, Fatal) else error
            raise CannotStart(f"it didn't start: {cause}") from None
        except BaseException:
            self.close()
            raise
        try:
            fields = msgspec.json.decode(line, type=dict[str, Any])
            if fields.get("status") == "error":
                self.close()
                raise CannotStart(str(fields.get("message")))
            if (spoken := fields.get("protocol", PROTOCOL_VERSION)) != PROTOCOL_VERSION:
                problem = f"it speaks protocol {spoken!r}, and this suite speaks {PROTOCOL_VERSION}"
                self._give_up(CannotStart, f"{problem}. Upgrade the older of the two", b"")
            return msgspec.convert(fields, Greeting)
        except (ValueError, RecursionError) as error:
            self._give_up(CannotStart, f"its first line is no greeting ({error})", line)

    def _give_up(self, error: type[AdapterError], problem: str, line: bytes) -> NoReturn:
        """The conversation is out of step, so the next request gets a new process."""
        transport = self._transport
        assert transport is not None
        self.close()
        if line:
            shown = line[:200].decode(errors="replace").strip()
            problem += f": {shown!r}. Keep stdout for the protocol, and print all else to stderr"
        raise error(problem + transport.last_words())


def value_of(operation: str, outcome: Outcome, result: Any) -> Any:
    match outcome.status:
        case "ok":
            try:
                return msgspec.convert(outcome.value, result)
            except ValueError as error:
                raise AdapterError(
                    f"the value of {operation} breaks the protocol: {error}"
                ) from None
        case "refused":
            raise Refused(operation, outcome)
        case "unsupported":
            raise Unjudged(outcome.message)
        case "crashed":
            expected = f"{operation} ends, with a result or a refusal"
            raise Violation(expected, f"a crash: {outcome.message}", silent=True)
        case "malformed":
            raise Violation(
                f"{operation} as SPEC.md's interface has it", outcome.message, silent=False
            )
    raise AdapterError(f"the adapter failed in {operation}: {outcome.message or outcome.status}")
