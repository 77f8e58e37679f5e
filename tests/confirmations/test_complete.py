"""No framework is accused of a silent failure that its own API has not been shown to have."""

import importlib
import re
from pathlib import Path

import pytest

SCOREBOARD = Path(__file__).parents[2] / "scoreboard"


@pytest.mark.parametrize("framework", ["torch", "mlx", "paddle", "flax", "keras"])
def test_every_silent_failure_is_confirmed(framework):
    listed = (SCOREBOARD / f"{framework}.txt").read_text(encoding="utf-8")
    silent = set(re.findall(r"^(\S+) +# silent", listed, re.MULTILINE))
    tests = vars(importlib.import_module(f"{__package__}.test_{framework}")).values()
    marks = [mark for test in tests for mark in getattr(test, "pytestmark", ())]
    confirmed = {clause for mark in marks if mark.name == "confirms" for clause in mark.args}
    assert silent and silent - confirmed == set()
