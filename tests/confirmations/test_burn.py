"""burn's failures, shown with its own API. conformance/remedies has the silent causes."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.framework("bridges")


@pytest.mark.confirms(
    "checkpoint.suggestion",
    "checkpoint.report",
    "checkpoint.round-trip",
    "param.count",
    "register.buffer",
    "tape.retained",
    "load.keys-listed",
)
def test_the_failures_show(run_rust):
    """They are one program, since each takes long to link."""
    program = Path(__file__).with_name("burn.rs").read_text(encoding="utf-8")
    assert run_rust("burn", program) == (0, "")
