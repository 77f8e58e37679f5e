"""From the text of --impl to an adapter."""

import importlib
import importlib.metadata
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from packaging.version import Version

from conformance.adapters.errors import AdapterError
from conformance.adapters.interface import Adapter
from conformance.adapters.package import PackageAdapter


class Shipped(NamedTuple):
    class_name: str
    distribution: str
    oldest: str
    """The oldest release that the adapter is kept working on."""


SHIPPED = {
    "torch": Shipped("TorchAdapter", "torch", "2.10.0"),
    "mlx": Shipped("MlxAdapter", "mlx", "0.30.1"),
    "paddle": Shipped("PaddleAdapter", "paddlepaddle", "3.3.0"),
    "flax": Shipped("FlaxAdapter", "flax", "0.12.2"),
    "keras": Shipped("KerasAdapter", "keras", "3.13.0"),
    "equinox": Shipped("EquinoxAdapter", "equinox", "0.13.2"),
    "keras-torch": Shipped("KerasTorchAdapter", "keras", "3.13.0"),
    "tinygrad": Shipped("TinygradAdapter", "tinygrad", "0.12.0"),
}
CHOICES = (
    f"reference, {', '.join(SHIPPED)}, the name of a package with SPEC.md's interface, "
    "FILE.py:AdapterClass, MODULE:AdapterClass or exec:COMMAND"
)


def find_adapter(impl: str) -> Adapter:
    too_old = _too_old(SHIPPED[impl]) if impl in SHIPPED else ""
    try:
        adapter = _instantiate(impl)
    except (Exception, SystemExit) as error:
        if too_old:
            raise AdapterError(f"{too_old}, and the adapter doesn't start. Upgrade it") from error
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        repair = (
            f'Install it with `pip install ".[{impl}]"`, or choose' if impl in SHIPPED else "Choose"
        )
        raise AdapterError(f"cannot load {impl!r} ({cause}). {repair} from: {CHOICES}") from error
    adapter.name = adapter.name or type(adapter).__name__
    if too_old:
        adapter.caution = f"{too_old}, so a failure or an error may be the adapter's."
    return adapter


def _too_old(shipped: Shipped) -> str:
    with suppress(importlib.metadata.PackageNotFoundError):
        found = importlib.metadata.version(shipped.distribution)
        if Version(found).release < Version(shipped.oldest).release:
            name = shipped.distribution
            return f"{name} {found} is older than {shipped.oldest}, the oldest that is supported"
    return ""


def _instantiate(impl: str) -> Adapter:
    if impl in SHIPPED:
        impl = f"conformance.adapters.{impl.replace('-', '_')}:{SHIPPED[impl].class_name}"
    where, colon, class_name = impl.rpartition(":")
    if not colon:
        package = importlib.import_module(impl)
        if package.__spec__ is not None and package.__spec__.origin is None:
            raise ImportError(f"{impl} is a folder with no __init__.py")
        return PackageAdapter(package)
    module = _import_file(Path(where)) if where.endswith(".py") else importlib.import_module(where)
    adapter = getattr(module, class_name)()
    if not isinstance(adapter, Adapter):
        raise TypeError(f"{class_name} is no subclass of conformance.adapters.Adapter")
    return adapter


def _import_file(path: Path) -> ModuleType:
    # Not under its own name: a file called torch.py must still be able to import torch.
    spec = importlib.util.spec_from_file_location(f"_adapter_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    sys.path.append(str(path.resolve().parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
