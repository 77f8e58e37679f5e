"""Read a package in a process of its own, where it may print, exit, crash or hang."""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from conformance.surface.model import Scope, Surface, SurfaceError

TIMEOUT = 300.0
_WORKER = (
    "import pathlib, sys; sys.path.insert(0, sys.argv.pop()); "
    "from conformance.surface.worker import serve; serve(pathlib.Path(sys.argv.pop()))"
)


def read_package(scope: Scope, timeout: float) -> tuple[Surface | None, dict[str, str]]:
    """All that can be read, and the error of each name that cannot."""
    if not 0 < timeout < 1e6:
        raise SurfaceError(f"The timeout must be between 0 and a million seconds, not {timeout}.")
    deadline = time.monotonic() + timeout
    failures: dict[str, str] = {}
    while True:  # once more after each module that ends the interpreter
        known = tuple(failures)
        # The worker finds what this process would, after what is in the current folder.
        path = [os.getcwd(), *map(os.path.abspath, sys.path)]
        request = replace(scope, exclude=scope.exclude + known), path
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "request").write_bytes(pickle.dumps(request))
            (folder / "progress").touch()
            ending = _run_worker(folder, deadline - time.monotonic())
            lines = (folder / "progress").read_bytes().split(b"\n")[:-1]
            steps = [json.loads(line) for line in lines] or [(scope.package, None)]
            failures |= {place: error for place, error in steps if error}
            if (folder / "reply").exists():
                return replace(pickle.loads((folder / "reply").read_bytes()), scope=scope), failures
            place = steps[-1][0]
            with (folder / "output").open("rb") as output:
                output.seek(max(0, (folder / "output").stat().st_size - 2000))
                last_words = output.read().decode(errors="replace").strip()
            failures.setdefault(place, f"{last_words}\nThe interpreter {ending}.".strip())
        if place in (scope.package, *known) or time.monotonic() >= deadline:
            return None, failures


def _run_worker(folder: Path, timeout: float) -> str:
    """Returns how it ended. Whatever it started ends with it."""
    command = [sys.executable, "-BP", "-c", _WORKER, str(folder), str(Path(__file__).parents[2])]
    with (
        (folder / "output").open("wb") as output,
        subprocess.Popen(
            command,
            env=os.environ | {"PYTHONHASHSEED": "0", "PYTHONOPTIMIZE": ""},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as worker,
    ):
        try:
            status = worker.wait(timeout)
        except subprocess.TimeoutExpired:
            return "was still busy when the time ran out (--timeout allows more)"
        finally:
            worker.kill()
            if sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.killpg(worker.pid, signal.SIGKILL)
    return (
        f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    )
