"""Adapters translate the suite's operations into one implementation's calls."""

from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Unsupported
from conformance.adapters.interface import Adapter
from conformance.adapters.package import PackageAdapter
from conformance.adapters.probes import FunctionProbe, ModuleProbe
from conformance.adapters.traits import with_trait

__all__ = [
    "Adapter",
    "FunctionProbe",
    "ModuleProbe",
    "PackageAdapter",
    "Unsupported",
    "edit_in_place",
    "with_trait",
]
