"""No framework is accused of a silent failure that its own API has not been shown to have."""

import importlib

import pytest

from tests.listed import listed_verdicts


@pytest.mark.parametrize("framework", ["torch", "mlx", "paddle", "flax", "keras"])
def test_every_silent_failure_is_confirmed(framework):
    silent = {id for id, verdict in listed_verdicts(framework).items() if verdict == "silent"}
    tests = vars(importlib.import_module(f"{__package__}.test_{framework}")).values()
    marks = [mark for test in tests for mark in getattr(test, "pytestmark", ())]
    confirmed = {clause for mark in marks if mark.name == "confirms" for clause in mark.args}
    assert silent and silent - confirmed == set()
