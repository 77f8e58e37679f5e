"""The example in docs/adapters.md, by the commands that the page gives."""

import json
import re
import subprocess
import sys
from pathlib import Path

from conformance.adapters import Adapter

EXAMPLE = Path(__file__).parents[2] / "examples" / "adapter"
IMPL = "--impl=sprout_adapter.py:SproutAdapter"


def conformance(*arguments):
    command = [sys.executable, "-m", "conformance", *map(str, arguments)]
    done = subprocess.run(command, cwd=EXAMPLE, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_no_operation_is_miswired():
    assert "miswired: 0, blocked: 0" in conformance("smoke", IMPL)


def test_it_keeps_to_its_known_failures_and_its_report_opens(tmp_path):
    report = tmp_path / "sprout.json"
    options = ["--known-failures=known-failures.txt", "--hypothesis-profile=quick"]
    options += [f"--clause={area}" for area in ("load", "freeze", "walk", "tape")]
    conformance("run", IMPL, *options, f"--report={report}")
    verdicts = json.loads(report.read_text(encoding="utf-8"))["clauses"]
    assert verdicts["tape.gradients"]["verdict"] == "pass"
    assert verdicts["load.rollback"]["known"] and verdicts["load.rollback"]["silent"]
    assert "sprout 0.3" in conformance("report", report)


def test_the_page_names_every_member_of_the_interface():
    page = (EXAMPLE.parents[1] / "docs" / "adapters.md").read_text(encoding="utf-8")
    members = [name for name in dir(Adapter) if not name.startswith("_")]
    assert [name for name in members if not re.search(f"`{name}[`(]", page)] == []
