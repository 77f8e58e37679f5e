"""The verdicts in scoreboard/, whose comments tell a silent failure from one that differs."""

import re
from pathlib import Path

from conformance import spec

SCOREBOARD = Path(__file__).parents[1] / "scoreboard"


def listed_verdicts(name):
    text = (SCOREBOARD / f"{name}.txt").read_text(encoding="utf-8")
    listed = re.findall(
        r"^([\w.-]+) +(?:# )?(silent|crash|differs|unsupported)", text, re.MULTILINE
    )
    return dict.fromkeys(spec.suite_clauses(), "pass") | dict(listed)
