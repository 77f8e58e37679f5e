"""Check your own layer or custom function against the author's duties in SPEC.md."""

from conformance.author.checks import check_function, check_module

__all__ = ["check_function", "check_module"]
