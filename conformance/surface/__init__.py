"""Pin a package's public API in a text file, and check the package against that pin."""

from conformance.surface.check import assert_surface

__all__ = ["assert_surface"]
