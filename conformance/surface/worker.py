"""The process that imports the package. launch.py starts it, and talks to it through a folder."""

import importlib
import json
import os
import pickle
import shutil
import signal
import sys
import traceback
import warnings
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from conformance.surface.describe import PackageReader


def _ignore_bytecode(package: str) -> None:
    """Cached bytecode hides an edit that keeps a file's size and is made within the second."""
    cached = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if name.partition(".")[0] != package.partition(".")[0]:
            return cached(loader, name)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


def serve(folder: Path) -> None:
    _die_with_parent(folder)
    scope, sys.path[:] = pickle.loads((folder / "request").read_bytes())
    # From here on, `conformance` is whatever the user's code means by it.
    ours = {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] == "conformance"}
    _ignore_bytecode(scope.package)
    warnings.simplefilter("ignore")
    with (folder / "progress").open("wb", buffering=0) as progress:

        def announce(name: str, error: BaseException | None) -> None:
            step = name, None if error is None else _explain(error)
            progress.write(json.dumps(step).encode() + b"\n")

        try:
            surface = PackageReader(scope, announce).surface()
            sys.modules.update(ours)
            (folder / "draft").write_bytes(pickle.dumps(surface))
            (folder / "draft").replace(folder / "reply")
        except BaseException as error:  # SystemExit too: the package must not choose our status
            announce(scope.package, error)
    os._exit(0)  # without waiting for the package's threads and exit handlers


def _die_with_parent(folder: Path) -> None:
    """Stdin closes however the parent ends. A thread could not act while native code hangs."""
    if sys.platform != "win32" and os.fork() == 0:
        os.read(0, 1)
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def _explain(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    ours = (str(Path(__file__).parent), str(Path(importlib.__file__).parent), "<frozen")
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    shown = theirs[-5:] if theirs or isinstance(error, ImportError | SyntaxError) else frames[-5:]
    return "".join(traceback.format_list(shown) + traceback.format_exception_only(error)).rstrip()
