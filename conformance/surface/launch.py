"""Read a package in a process of its own, where it may print, exit, crash or hang."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from conformance.surface.model import Scope, Surface, SurfaceError
from conformance.surface.pinfile import parse_pin

DEFAULT_TIMEOUT = 300.0


def read_package(scope: Scope, pinned: frozenset[str], timeout: float) -> Surface:
    if not 0 < timeout < 1e6:
        raise SurfaceError(f"The timeout must be between 0 and a million seconds, not {timeout}.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "request").write_text(json.dumps(asdict(scope) | {"pinned": list(pinned)}))
        (folder / "progress").write_text(scope.package)
        ending = _run_worker(folder, timeout)
        if (folder / "reply").exists():
            reply = json.loads((folder / "reply").read_bytes())
        else:
            reply = {"error": f"{_tail(folder / 'output')}\nThe interpreter {ending}.".strip()}
        if "error" in reply:
            place = _tail(folder / "progress").rpartition("\n")[2] or scope.package
            raise SurfaceError(f"Cannot import {place}:\n{reply['error']}\n{_repair(scope, place)}")
    surface = parse_pin(reply["pin"], f"The description of {scope.package}")
    return replace(surface, lineage=reply["lineage"], notes=tuple(reply["notes"]))


def _run_worker(folder: Path, timeout: float) -> str:
    """Returns how it ended."""
    # The worker finds what this process would, after what is in the current folder.
    paths = [os.getcwd(), *map(str, sys.path), str(Path(__file__).parents[2])]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONHASHSEED": "0",
        "PYTHONOPTIMIZE": "",
    }
    command = [sys.executable, "-B", "-m", "conformance.surface.worker", str(folder)]
    with (folder / "output").open("wb") as output:
        try:
            status = subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            return f"was still busy after {timeout:g} seconds (--timeout allows more)"
    if status < 0:
        return f"crashed ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def _tail(file: Path) -> str:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - 2000))
        return stream.read().decode(errors="replace").strip()


def _repair(scope: Scope, place: str) -> str:
    if place == scope.package:
        return f"`import {place}` must work in this environment, from this folder."
    return f"Make that work, or if it is not public API, pin with `--exclude {place}`."
