"""Each operation of an adapter, tried once on a sound case, to find the miswired ones."""

from conformance.smoke.cli import main

__all__ = ["main"]
