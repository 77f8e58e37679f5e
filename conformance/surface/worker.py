"""The process that imports the package. launch.py starts it, and talks to it through a folder."""

import importlib.abc
import json
import os
import pickle
import shutil
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from conformance.surface.describe import describe


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _FreshFinder(importlib.abc.MetaPathFinder):
    """Cached bytecode hides an edit that keeps a file's size and is made within the second."""

    def __init__(self, package: str) -> None:
        self.root = package.partition(".")[0]

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname.partition(".")[0] != self.root:
            return None
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(fullname, path, target) for f in finders if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _FreshLoader(fullname, spec.loader.path)
        return spec


def serve(folder: Path) -> None:
    _die_with_parent(folder)
    scope, sys.path[:] = pickle.loads((folder / "request").read_bytes())
    # From here on, `conformance` is whatever the user's code means by it.
    ours = {n: sys.modules.pop(n) for n in list(sys.modules) if n.split(".")[0] == "conformance"}
    sys.meta_path.insert(0, _FreshFinder(scope.package))
    warnings.simplefilter("ignore")
    with (folder / "progress").open("wb", buffering=0) as progress:

        def announce(name: str, error: BaseException | None) -> None:
            progress.write(
                json.dumps([name, None if error is None else _explain(error)]).encode() + b"\n"
            )

        try:
            surface = describe(scope, announce)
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
