"""Subtly broken implementations: each is the reference with one plausible bug."""

import importlib
import pkgutil

from tests.broken.registry import BREAKS

for _area in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_area.name}")

__all__ = ["BREAKS"]
