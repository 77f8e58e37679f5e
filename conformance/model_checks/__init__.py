"""Check your own model or custom function against the author's duties in SPEC.md.

A *check* is a function from a subject to its findings: see `modules/` and `functions/`. It works
on copies, which `harness/` makes and runs, and reaches a framework through one of `backends/`.
"""

from conformance.model_checks.api import check_function, check_module
from conformance.model_checks.ports.api import check_port, record_model

__all__ = ["check_function", "check_module", "check_port", "record_model"]
