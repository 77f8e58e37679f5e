"""Executable contracts for Module and CustomFunction. SPEC.md states them."""

__version__ = "0.1.0"
