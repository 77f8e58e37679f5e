import subprocess
from pathlib import Path

import pytest

BRIDGES = Path(__file__).parents[2] / "bridges"


@pytest.fixture
def run_in(request):
    """Runs a command with a bridge's dependencies, and gives its status and its errors."""
    if not request.config.option.only_framework:
        pytest.skip("it needs the bridges built, so it runs only under --only-framework=bridges")

    def run(folder, *command):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        return done.returncode, done.stderr

    return run


@pytest.fixture
def run_rust(run_in):
    def run(bridge, program):
        example = BRIDGES / bridge / "examples" / "remedy.rs"
        example.parent.mkdir(exist_ok=True)
        example.write_text(program, encoding="utf-8")
        try:
            return run_in(BRIDGES, "cargo", "run", "-q", "--example", example.stem)
        finally:
            example.unlink()

    return run


@pytest.fixture
def run_js(run_in):
    def run(bridge, script):
        return run_in(BRIDGES / bridge, "node", "--input-type=module", "--eval", script)

    return run
