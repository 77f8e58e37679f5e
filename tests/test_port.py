"""A port with its own tensors, errors and names is judged through a short PackageAdapter."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conformance import spec
from conformance.adapters import PackageAdapter
from tests.port import adapter, lattice

ROOT = Path(__file__).parents[1]
NEED_WHAT_THE_PORT_LACKS = {"param.shape", "freeze.buffers", "state.dtype", "load.lenient"}
NEED_WHAT_THE_PORT_LACKS |= {"mode.argument", "edit.replace", "freeze.flag", "freeze.by-name"}
NEED_WHAT_THE_PORT_LACKS |= {"override.mode", "override.files", "override.calls"}
NEED_WHAT_THE_PORT_LACKS |= {
    id
    for id, clause in spec.suite_clauses().items()
    if clause.area in ("register", "checkpoint", "builtin", "copy", "optim")
}


def without(member):
    """The port's adapter, less one of its overrides."""
    return type("Lesser", (adapter.LatticeAdapter,), {member: getattr(PackageAdapter, member)})


NoErrors, NoFromNumpy, NoToNumpy = map(without, ("errors", "from_numpy", "to_numpy"))


class Misnamed(adapter.LatticeAdapter):
    names = adapter.LatticeAdapter.names | {"ModuleDict": "Cabinet", "state_dict": "snapshot"}


class NoTape(adapter.LatticeAdapter):
    names = adapter.LatticeAdapter.names | {"Tape": "Tape"}


def judge(folder, impl, *clause_ids):
    path = folder / "report.json"
    options = [f"--impl={impl}", f"--report={path}", "--hypothesis-profile=quick"]
    options += [f"--clause={clause_id}" for clause_id in clause_ids]
    command = [sys.executable, "-m", "conformance", "run", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert path.exists(), done.stdout + done.stderr
    return done.returncode, json.loads(path.read_text(encoding="utf-8"))["clauses"]


def test_the_adapter_has_30_lines_or_fewer():
    assert len(Path(adapter.__file__).read_text().splitlines()) <= 30


def test_only_the_ports_own_tensors_and_errors_cross_its_interface():
    tape, array = lattice.Recorder(), np.ones(2, np.float32)
    grid = tape.var(lattice.Grid(array)).grid
    assert type(grid) is lattice.Grid
    assert np.asarray(grid).dtype == object
    with pytest.raises(TypeError, match="takes a Grid"):
        tape.var(array)
    with pytest.raises(lattice.BadRequest) as caught:
        lattice.Chain().set_parameter("w", grid)
    assert not any(kind.__module__.startswith("reference") for kind in caught.type.__mro__)
    assert caught.value.__cause__ is None


def test_the_port_passes_all_that_it_has_the_parts_for(tmp_path):
    status, verdicts = judge(tmp_path, "tests.port.adapter:LatticeAdapter")
    assert {id: found["verdict"] for id, found in verdicts.items()} == {
        id: "unsupported" if id in NEED_WHAT_THE_PORT_LACKS else "pass"
        for id in spec.suite_clauses()
    }
    assert status == 0
    assert "has no `Linear`" in verdicts["param.shape"]["detail"]
    assert "has no `load`" in verdicts["checkpoint.missing"]["detail"]


def test_a_missing_name_fails_and_is_named(tmp_path):
    status, verdicts = judge(tmp_path, f"{__name__}:Misnamed", "api.implementors", "state.keys")
    assert status == 1
    assert {found["verdict"] for found in verdicts.values()} == {"fail"}
    assert "has no `Cabinet`" in verdicts["api.implementors"]["detail"]
    assert "has no `snapshot`" in verdicts["state.keys"]["detail"]


def test_a_missing_tape_fails_and_is_named(tmp_path):
    status, verdicts = judge(tmp_path, f"{__name__}:NoTape", "tape.gradients")
    assert status == 1
    assert "has no `Tape`" in verdicts["tape.gradients"]["detail"]


@pytest.mark.parametrize(
    ("lesser", "clause_id"),
    [("NoErrors", "api.error-kinds"), ("NoFromNumpy", "param.set"), ("NoToNumpy", "param.set")],
)
def test_each_override_is_needed(tmp_path, lesser, clause_id):
    _, verdicts = judge(tmp_path, f"{__name__}:{lesser}", clause_id)
    assert verdicts[clause_id]["verdict"] in ("fail", "error")
