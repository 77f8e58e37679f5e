"""From an object to the backend of its framework. A new one is a file here, and a row below."""

import pkgutil
import sys
from itertools import accumulate
from types import ModuleType

from conformance.adapters.package import PackageAdapter
from conformance.model_checks.backends.base import Backend
from conformance.model_checks.backends.package import PackageBackend

# By a framework's module: the base of its layers, and its backend. Keras's may be PyTorch's too.
_FRAMEWORKS = {
    "keras": ("Layer", "keras:KerasBackend"),
    "torch.nn": ("Module", "torch:TorchBackend"),
    "flax.nnx": ("Module", "flax:FlaxBackend"),
    "equinox": ("Module", "equinox:EquinoxBackend"),
    "mlx.nn": ("Module", "mlx:MlxBackend"),
}
_UNSUPPORTED = {"flax.linen": "Flax Linen", "paddle": "Paddle", "tf_keras": "Keras 2"}
_TAKEN = (
    "the checks take PyTorch, Keras 3, Flax NNX, Equinox, MLX, and packages that have SPEC.md's "
    "interface"
)


def backend_of(subject: object, base: str, adapter: object = None) -> Backend:
    """The backend of the library whose `base`, "Module" or "CustomFunction", the subject has."""
    cls = subject if isinstance(subject, type) else type(subject)
    refuse_foreign(cls)
    adapter = adapter() if isinstance(adapter, type) else adapter
    if not isinstance(adapter, PackageAdapter | None):
        raise TypeError("adapter= takes a conformance.adapters.PackageAdapter, for a renamed port")
    backend = _backend(subject, base, adapter)
    if backend is None:
        other = "CustomFunction" if base == "Module" else "Module"
        if _backend(subject, other, adapter):
            entry = "check_function" if base == "Module" else "check_module"
            raise TypeError(f"{cls.__name__} is a {other}, not a {base}; use {entry}")
        if adapter:
            raise TypeError(f"{cls.__name__} is no {adapter.native_name(base)} of {adapter.name}")
        known = "a framework's layer" if base == "Module" else "PyTorch's Function"
        raise TypeError(
            f"{cls.__name__} derives neither from {known} nor from the {base} of a package that "
            f"has SPEC.md's interface; if the package has other names for it, pass adapter="
            + f" ({_TAKEN})"
            * (base == "Module")
        )
    if subject is cls and (base == "Module" or backend.traits.interface):
        raise TypeError(f"pass an instance of {cls.__name__}, not the class")
    return backend


def _home(cls: type) -> str | None:
    """The framework that the class is a layer of, by its key in `_FRAMEWORKS`."""
    for name, (base, _) in _FRAMEWORKS.items():
        # Its objects can only exist once it has been imported.
        if issubclass(cls, getattr(sys.modules.get(name), base, ())):
            return name
    return None


def refuse_foreign(cls: type, backend: Backend | None = None) -> None:
    """Keras's layers are PyTorch's too on that backend, but keep their state in other ways."""
    if backend and backend.traits.name == "PyTorch" and _home(cls) == "keras":
        raise TypeError(f"{cls.__name__} is Keras's, in a model of PyTorch's; check it by itself")
    for ancestor in cls.__mro__:
        for home, name in _UNSUPPORTED.items():
            if f"{ancestor.__module__}.".startswith(f"{home}."):
                raise TypeError(
                    f"{cls.__name__} is built on {name}, which is not supported: {_TAKEN}"
                )


def _backend(subject: object, base: str, adapter: PackageAdapter | None) -> Backend | None:
    cls = subject if isinstance(subject, type) else type(subject)
    if adapter:
        return PackageBackend(adapter) if issubclass(cls, adapter.class_named(base)) else None
    home = _home(cls) if base == "Module" else None
    if base != "Module" and sys.modules.get("torch"):
        from conformance.model_checks.backends.torch_functions import is_function

        home = "torch.nn" if is_function(subject) else None
    if home:
        backend: Backend = pkgutil.resolve_name(f"{__name__}.{_FRAMEWORKS[home][1]}")()
        return backend
    package = _package(cls, base)
    return PackageBackend(PackageAdapter(package)) if package else None


def _package(cls: type, base: str) -> ModuleType | None:
    for ancestor in reversed(cls.__mro__):
        for name in accumulate(ancestor.__module__.split("."), "{}.{}".format):
            package = sys.modules.get(name)
            offers_all = all(hasattr(package, each) for each in ("Module", "Tape", base))
            if offers_all and getattr(package, base) is ancestor:
                return package
    return None
