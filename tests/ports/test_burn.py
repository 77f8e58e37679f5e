"""Two named heads in PyTorch, and their port to burn."""

import importlib
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from conformance import check_port
from conformance.__main__ import main

HERE = Path(__file__).parent
WEIGHTS, RECORD = HERE / "heads.safetensors", HERE / "heads.record.safetensors"
X = np.arange(16, dtype=np.float32).reshape(2, 8) / 8 - 1


def heads():
    """`record_model(heads(), X, RECORD)` wrote the record."""
    torch = importlib.import_module("torch")

    class Heads(torch.nn.Module):
        def __init__(self):
            super().__init__()
            layers = {"cls": torch.nn.Linear(8, 3), "reg": torch.nn.Linear(8, 1)}
            self.heads = torch.nn.ModuleDict(layers)

        def forward(self, x):
            return {name: head(x) for name, head in self.heads.items()}

    model = Heads()
    model.load_state_dict({key: torch.tensor(x) for key, x in load_file(WEIGHTS).items()})
    return model


@pytest.mark.framework("torch")
def test_the_record_is_that_of_pytorch():
    assert len(check_port(RECORD, heads(), X, strict=True).held) == 3


@pytest.fixture
def from_burn(request, tmp_path):
    if not request.config.option.only_framework:
        pytest.skip("it needs the bridges built, so it runs only under --only-framework=bridges")

    def write(kind):
        command = ["cargo", "run", "-q", "--example", "heads", kind, WEIGHTS, tmp_path / kind]
        subprocess.run(command, cwd=HERE.parents[1] / "bridges", check=True)
        return str(tmp_path / kind)

    return write


@pytest.mark.framework("bridges")
def test_named_heads_agree(from_burn):
    port = from_burn("named")
    assert main(["compare", str(RECORD), port, "--strict"]) == 0
    recorded = load_file(RECORD).values()
    for output in map(load_file(port).get, ("cls", "reg")):
        assert min(np.abs(x - output).max() for x in recorded if x.shape == output.shape) < 1e-6


@pytest.mark.framework("bridges")
def test_skipped_heads_are_caught_with_their_four_tensors(from_burn, capsys):
    assert main(["compare", str(RECORD), from_burn("skipped")]) == 1
    printed = capsys.readouterr().out
    assert "author.port: `heads.cls`" in printed and "36 weights, and the port 0" in printed
    assert all(f"`{key}`" in printed for key in load_file(WEIGHTS))
