"""Records: as either side, in CI, from another language, and on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import reference as nn
from conformance import check_port, record_model
from conformance.__main__ import main
from tests.model_checks.support import findings
from tests.ports.support import X, linear, network

ROOT = Path(__file__).parents[2]


@pytest.fixture
def record(tmp_path):
    record_model(network(), X, tmp_path / "original.safetensors")
    return tmp_path / "original.safetensors"


def test_a_record_stands_for_either_side(record):
    assert len(check_port(record, network(), strict=True).held) == 3
    assert "author.port" in check_port(network(), record, X, strict=True).held
    assert findings(check_port, record, network(epsilon=1e-7)) == {("port", "norm")}
    assert findings(check_port, network(gelu="tanh"), str(record)) == {("port", "mlp")}
    assert record.stat().st_size < 20_000


def test_a_record_of_format_1_still_opens():
    stored = Path(__file__).with_name("format-1.safetensors")
    assert len(check_port(stored, network(), strict=True).held) == 3
    assert findings(check_port, stored, network(epsilon=1e-7)) == {("port", "norm")}


def test_a_renamed_key_shows_although_the_outputs_agree(record):
    with pytest.raises(AssertionError, match=r"port-keys: `head.weight` is now `top.weight`"):
        check_port(record, network(names={"head": "top"}))
    assert check_port(record, network(names={"head": "top"}), renames={"head": "top"}).held


def test_the_command_compares_two_records(record, tmp_path, capsys):
    record_model(network(gelu="tanh"), X, port := tmp_path / "port.safetensors")
    assert main(["compare", str(record), str(record)]) == 0
    assert main(["compare", str(record), str(port)]) == 1
    assert "author.port: `mlp`" in capsys.readouterr().out
    assert main(["compare", str(record), str(port), "--waive", "author.port=mlp"]) == 0


def test_the_least_that_another_language_must_write(tmp_path):
    def written(weight):
        state = {"w": np.float32(weight.T), "b": linear("head").state_dict()["bias"]}
        contents = {
            "format": 1,
            "model": "Head",
            "state": {key: {"values": key} for key in state},
            "trials": [{"example": {"tensor": "x"}, "calls": [{"layer": "", "outputs": ["y"]}]}],
        }
        tensors = state | {"x": X, "y": X @ state["w"] + state["b"]}
        tensors = {name: np.ascontiguousarray(each) for name, each in tensors.items()}
        save_file(tensors, tmp_path / "p", {"nn-conformance record": json.dumps(contents)})
        return tmp_path / "p"

    weight = linear("head").state_dict()["weight"]
    assert len(check_port(linear("head"), written(weight), strict=True).held) == 2
    assert findings(check_port, linear("head"), written(weight[::-1])) == {("port", "")}


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_cut_file_gets_one_line(record, kept, capsys):
    record.write_bytes(record.read_bytes()[:kept])
    assert main(["compare", str(record), str(record)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "is cut or damaged" in line and str(record) in line


def test_other_files_are_refused_and_left_alone(record, tmp_path):
    nn.save(network(), checkpoint := tmp_path / "model.safetensors")
    before = checkpoint.read_bytes()
    with pytest.raises(ValueError, match="is no record"):
        check_port(checkpoint, network())
    with pytest.raises(ValueError, match="will not write over"):
        record_model(network(), X, checkpoint)
    assert checkpoint.read_bytes() == before
    with pytest.raises(ValueError, match="cannot read"):
        check_port(tmp_path / "missing", network())
    with pytest.raises(ValueError, match="was recorded on another example"):
        check_port(record, network(), X + 1)
    record.write_bytes(record.read_bytes().replace(b'format\\":1', b'format\\":2'))
    with pytest.raises(ValueError, match="format 2; upgrade"):
        check_port(record, network())
    record_model(network(), X, record)
    assert check_port(record, network()).held
