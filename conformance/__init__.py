"""Executable contracts for Module and CustomFunction. SPEC.md states them."""

import importlib
from typing import TYPE_CHECKING

from _nn_conformance_version import __version__ as __version__

__all__ = ["assert_surface", "check_function", "check_module", "check_port", "record_model"]

if TYPE_CHECKING:
    from conformance.model_checks import check_function, check_module, check_port, record_model
    from conformance.surface import assert_surface
else:
    # On first use, so that importing the package costs nothing.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = "surface" if name == "assert_surface" else "model_checks"
        return getattr(importlib.import_module(f"{__name__}.{home}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
