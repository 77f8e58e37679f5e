import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "COLUMNS": "120"}
RUN = [sys.executable, "-m", "conformance", "run", "-q"]


@dataclass
class Finished:
    status: int
    output: str
    folder: Path

    def verdict(self, clause_id):
        return json.loads((self.folder / "out.json").read_text())["clauses"][clause_id]


@pytest.fixture
def run(tmp_path):
    """Runs the suite as a user does, in a folder of their own."""

    def run(*arguments, command=RUN, cwd=tmp_path, **environment):
        done = subprocess.run(
            [*command, *arguments],
            cwd=cwd,
            env=ENVIRONMENT | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return Finished(done.returncode, done.stdout + done.stderr, tmp_path)

    return run


@pytest.fixture
def package(tmp_path):
    """Writes `mine`: the reference, with some code run after it."""

    def package(code):
        (tmp_path / "mine.py").write_text("from reference import *\n" + textwrap.dedent(code))
        return "--impl=mine"

    return package


@pytest.fixture
def lists_root(package):
    return package("""
        walk = Module.named_modules
        Module.named_modules = lambda self: [("", self), *walk(self)]
    """)
