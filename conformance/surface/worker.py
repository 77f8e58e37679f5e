"""The process that imports the package: `python -m conformance.surface.worker FOLDER`."""

import importlib.abc
import json
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from conformance.surface.describe import describe
from conformance.surface.model import Scope
from conformance.surface.pinfile import format_pin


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


def _serve(folder: Path) -> None:
    request = json.loads((folder / "request").read_bytes())
    scope = Scope(request["package"], tuple(request["only"]), tuple(request["exclude"]))
    sys.meta_path.insert(0, _FreshFinder(scope.package))
    warnings.simplefilter("ignore")
    reply: dict[str, object]
    with (folder / "progress").open("wb", buffering=0) as progress:

        def announce(name: str) -> None:
            progress.write(f"{name}\n".encode(errors="replace"))

        try:
            surface = describe(scope, frozenset(request["pinned"]), announce)
            reply = {"pin": format_pin(surface), "lineage": surface.lineage, "notes": surface.notes}
        except BaseException as error:  # SystemExit too: the package must not choose our status
            reply = {"error": _explain(error)}
    (folder / "draft").write_text(json.dumps(reply))
    (folder / "draft").replace(folder / "reply")


def _explain(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    ours = (str(Path(__file__).parent), str(Path(importlib.__file__).parent), "<frozen")
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    shown = theirs[-5:] if theirs or isinstance(error, ImportError | SyntaxError) else frames[-5:]
    return "".join(traceback.format_list(shown) + traceback.format_exception_only(error)).rstrip()


if __name__ == "__main__":
    _serve(Path(sys.argv.pop()))
    os._exit(0)  # without waiting for the package's threads and exit handlers
