"""From an object to the library that it belongs to."""

import sys
from itertools import accumulate
from types import ModuleType

from conformance.author.framework import Framework
from conformance.author.package import Package


def framework_of(subject: object, base: str) -> Framework:
    """The library whose `base`, "Module" or "CustomFunction", the subject derives from."""
    cls = subject if isinstance(subject, type) else type(subject)
    framework = _framework(cls, base)
    if framework is None:
        other = "CustomFunction" if base == "Module" else "Module"
        if _framework(cls, other):
            entry = "check_function" if base == "Module" else "check_module"
            raise TypeError(f"{cls.__name__} is a {other}, not a {base}; use {entry}")
        raise TypeError(
            f"{cls.__name__} derives neither from PyTorch's {base.removeprefix('Custom')} nor "
            f"from the {base} of a package that has SPEC.md's interface"
        )
    if subject is cls and (base == "Module" or isinstance(framework, Package)):
        raise TypeError(f"pass an instance of {cls.__name__}, not the class")
    return framework


def _framework(cls: type, base: str) -> Framework | None:
    # An object of PyTorch's can only exist once PyTorch has been imported.
    if (torch := sys.modules.get("torch")) and issubclass(
        cls, torch.nn.Module if base == "Module" else torch.autograd.Function
    ):
        from conformance.author.torch import Torch

        return Torch()
    package = _package(cls, base)
    return Package(package) if package else None


def _package(cls: type, base: str) -> ModuleType | None:
    for ancestor in reversed(cls.__mro__):
        for name in accumulate(ancestor.__module__.split("."), "{}.{}".format):
            package = sys.modules.get(name)
            offers_all = all(hasattr(package, each) for each in ("Module", "Tape", base))
            if offers_all and getattr(package, base) is ancestor:
                return package
    return None
