import textwrap
from pathlib import Path

import pytest

from conformance.surface.cli import main


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Moves to an empty folder, and writes files there."""
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(textwrap.dedent(text), encoding="utf-8")

    return write_files


@pytest.fixture
def surface(capsys):
    """Runs the command, and returns its status with all that it printed."""

    def run(*arguments):
        status = main(list(arguments))
        return status, "".join(capsys.readouterr())

    return run
