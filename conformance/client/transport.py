"""Lines to and from a process that may hang, die, flood or run away with memory."""

import inspect
import os
import secrets
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NoReturn, Protocol

import msgspec
import psutil

from conformance.adapters.errors import AdapterError
from conformance.client import watchdog
from conformance.client.errors import Fatal
from conformance.protocol.messages import MAX_LINE_BYTES

MAX_STDERR_BYTES = 16 * 2**20
_STDERR_KEPT_BYTES = 2000
_STDERR_SHOWN_LINES = 8
_WATCH_SECONDS = 0.05
# Our package is imported first, since the current folder may have a `conformance` of its own.
_WORKER = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); import conformance; "
    "home = sys.path.pop(0); home in sys.path or sys.path.insert(1, home); "
    "runpy.run_module('conformance.worker', run_name='__main__')"
)


class Limits(msgspec.Struct, frozen=True):
    call_seconds: float = 20
    start_seconds: float = 120
    memory_mib: int = 4096


class Transport(Protocol):
    patience: float
    """The share of the limit on a call's time that it waits."""

    def handshake(self) -> bytes: ...

    def exchange(self, operation: str, request: bytes) -> bytes: ...

    def last_words(self) -> str: ...

    def close(self) -> None: ...


def command_for(impl: str) -> list[str]:
    if not impl.startswith("exec:"):
        return [sys.executable, "-c", _WORKER, str(Path(__file__).parents[2]), impl]
    words = shlex.shlex(impl.removeprefix("exec:"), posix=True)
    words.whitespace_split, words.commenters = True, ""
    if os.name == "nt":  # There, a path has backslashes and may have an apostrophe.
        words.escape, words.quotes = "", '"'
    try:
        command = list(words)
    except ValueError as error:
        raise AdapterError(f"cannot read the command in {impl!r}: {error}") from None
    if not command:
        raise AdapterError('exec: needs a command, as in --impl "exec:./my-bridge"')
    return command


class ProcessTransport:
    """Threads of its own block on the pipes, which a stray child may hold open for ever."""

    patience = 1.0

    def __init__(self, command: list[str], limits: Limits) -> None:
        pipe = subprocess.PIPE
        self._mark = f"NN_CONFORMANCE_{secrets.token_hex(8).upper()}"
        # A fixed hash seed, so that an implementation that iterates over a set repeats itself.
        environment = {"PYTHONHASHSEED": "0", **os.environ, self._mark: "1"}
        try:
            self._process = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            reason = f"cannot run {command[0]!r}: {error.strerror}. Build it, or correct its path"
            raise AdapterError(reason) from None
        self._watched = psutil.Process(self._process.pid)
        self._watchdog = subprocess.Popen(
            [sys.executable, "-P", watchdog.__file__, str(self._process.pid), self._mark],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._limits = limits
        self._stderr_tail = b""
        self._stderr_bytes = 0
        self._last_look = time.monotonic()
        self._closed = False
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._replies: SimpleQueue[bytes] = SimpleQueue()
        self._drainer = threading.Thread(target=self._drain_stderr, daemon=True)
        self._drainer.start()
        threading.Thread(target=self._converse, daemon=True).start()

    def handshake(self) -> bytes:
        return self._exchange("starting", b"", self._limits.start_seconds)

    def exchange(self, operation: str, request: bytes) -> bytes:
        return self._exchange(operation, request + b"\n", self._limits.call_seconds * self.patience)

    def last_words(self) -> str:
        """The end of its stderr, ready to append to a message. Call it after `close`."""
        lines = self._stderr_tail.decode(errors="replace").strip().splitlines()
        shown = "".join(f"\n  {line}" for line in lines[-_STDERR_SHOWN_LINES:])
        return f"\nits last lines on stderr:{shown}" if shown else ""

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        watchdog.kill_family(self._watched, self._mark)
        self._requests.put(None)  # Only now, or a broken pipe may become its last words.
        self._watchdog.kill()
        self._process.wait()
        self._watchdog.communicate()
        self._drainer.join(timeout=1)

    def _converse(self) -> None:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None and stdout is not None
        with suppress(OSError), stdin, stdout:
            for request in iter(self._requests.get, None):
                with suppress(OSError):  # If it is gone, the read finds that out.
                    stdin.write(request)
                    stdin.flush()
                line = b"\n"
                while line.isspace() and line.endswith(b"\n"):
                    line = stdout.readline(MAX_LINE_BYTES + 1)
                self._replies.put(line)

    def _exchange(self, operation: str, request: bytes, seconds: float) -> bytes:
        self._stderr_bytes = 0
        self._requests.put(request)
        start, line = time.monotonic(), None
        while line is None:
            had_ended = self._process.poll() is not None
            try:
                line = self._replies.get(timeout=_WATCH_SECONDS)
            except Empty:
                if time.monotonic() - start > seconds:
                    self._explain(operation, seconds, "time")
                line = b"" if had_ended else None
            if reason := self._excess(line):
                self._explain(operation, seconds, reason)
        if not line.endswith(b"\n"):
            self._explain(operation, seconds, "")
        return line

    def _excess(self, line: bytes | None) -> str:
        if line and len(line) > MAX_LINE_BYTES:
            return "long line"
        if self._stderr_bytes > MAX_STDERR_BYTES:
            return "flood"
        if line is None or time.monotonic() - self._last_look > _WATCH_SECONDS:
            self._last_look = time.monotonic()
            if self._resident_mib(whole_family=line is None) > self._limits.memory_mib:
                return "memory"
        return ""

    def _explain(self, operation: str, seconds: float, reason: str) -> NoReturn:
        if not reason:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout=2)
        status = self._process.poll()
        self.close()
        misconduct = {
            "long line": f"printed a line of more than {MAX_LINE_BYTES >> 20} MiB",
            "flood": f"flooded stderr with more than {MAX_STDERR_BYTES >> 20} MiB",
        }
        if reason in misconduct:
            raise AdapterError(f"it {misconduct[reason]} during {operation}{self.last_words()}")
        option = "--start-timeout" if operation == "starting" else "--call-timeout"
        observed = {
            "time": f"a hang: no answer within {seconds:g} s ({option})",
            "memory": f"runaway memory: more than {self._limits.memory_mib} MiB (--max-memory)",
        }.get(reason, f"a crash: {_death(status)}")
        raise Fatal(operation, observed + self.last_words())

    def _drain_stderr(self) -> None:
        assert self._process.stderr is not None
        with self._process.stderr as stream:
            while chunk := os.read(stream.fileno(), 2**16):
                self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_KEPT_BYTES:]
                self._stderr_bytes += len(chunk)

    def _resident_mib(self, whole_family: bool) -> float:
        # Finding the children means reading the whole process table, so quick calls skip it.
        total = 0
        for member in watchdog.family(self._watched) if whole_family else [self._watched]:
            with suppress(psutil.Error):
                total += member.memory_info().rss
        return total / 2**20


def _death(status: int | None) -> str:
    if status is None:
        return "it closed its stdout"
    if status >= 0:
        return f"it exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"it was killed by {names.get(-status, f'signal {-status}')}"


class LocalTransport:
    """The worker inside this process, for debuggers. Nothing stops a hang or survives a crash."""

    patience = 1.0

    def __init__(self, impl: str) -> None:
        from conformance.adapters.lookup import find_adapter
        from conformance.worker.server import Server

        if os.getcwd() not in sys.path:
            sys.path.insert(0, os.getcwd())
        self._server = Server(find_adapter(impl))

    def handshake(self) -> bytes:
        return self._server.handshake()

    def exchange(self, operation: str, request: bytes) -> bytes:
        # Hypothesis raises the recursion limit. Give the subject the stack that a worker has.
        frame, depth = inspect.currentframe(), 0
        while frame is not None:
            frame, depth = frame.f_back, depth + 1
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(depth + 1000)
        try:
            return self._server.answer(request)
        finally:
            sys.setrecursionlimit(limit)

    def last_words(self) -> str:
        return ""

    def close(self) -> None:
        pass
