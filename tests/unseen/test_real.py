"""Each fault is real: its check passes without it and fails with it, and plain use still works."""

import copy
import pickle

import numpy as np
import pytest

import reference as nn
from tests.unseen import (
    files,
    freezing,
    loading,
    parameters,
    registration,
    structure,
    tapes,
    training,
)
from tests.unseen.fault import Fault
from tests.unseen.models import Function, Scale, gradients_of, run, scratch_file, tensor

FAULTS = [
    member
    for module in (files, freezing, loading, parameters, registration, structure, tapes, training)
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Fault) and member is not Fault
]
each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)


def test_there_are_fifty():
    assert len({fault.__name__ for fault in FAULTS}) == len(FAULTS) == 50


@each_fault
def test_check_passes_without_the_fault(fault):
    fault().check()


@each_fault
def test_check_fails_with_the_fault_only(fault):
    with pytest.MonkeyPatch.context() as patch:
        fault().install(patch)
        with pytest.raises(AssertionError):
            fault().check()
    fault().check()


def build():
    hooked = nn.ForwardHooked(nn.Linear(2, 2), id)
    return nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Sequential(hooked, Scale(1, 2)))


@each_fault
def test_ordinary_training_works(fault, monkeypatch):
    fault().install(monkeypatch)
    model, batch = build(), tensor([1, 2], [3, 5], [-1, 0])
    optimizer = nn.optim.SGD(model, lr=0.1, momentum=0.5)
    before = run(model, batch).sum()
    for _ in range(3):
        optimizer.step(gradients_of(model, batch))
    assert run(model, batch).sum() < before
    assert model.parameter_count() == 18
    model.set_training(False)
    twins = [build(), build(), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    twins[0].load_state_dict(model.state_dict())
    with scratch_file() as path:
        nn.save(model, path)
        nn.load(twins[1], path)
    for twin in twins:
        twin.set_training(False)
        assert np.array_equal(run(twin, batch), run(model, batch))
    model.freeze()
    assert not gradients_of(model, batch).by_name(model)
    model.set_requires_grad(True)
    assert len(gradients_of(model, batch).by_name(model)) == 7


@each_fault
def test_ordinary_custom_function_works(fault, monkeypatch):
    fault().install(monkeypatch)
    tape = nn.Tape()
    x = tape.var(tensor(3))
    loss = tape.custom(Function(np.multiply, lambda g, a, b: [g * b, g * a]), [x, x]).sum()
    gradients = tape.backward(loss)
    tape.backward_accumulate(loss, gradients)
    assert gradients.get(x)[0] == 12


@each_fault
def test_cycles_and_depth_still_work(fault, monkeypatch):
    fault().install(monkeypatch)
    cycle = nn.Sequential(nn.Linear(1, 1))
    cycle.append(nn.Sequential(cycle))
    chain = nn.Linear(1, 1)
    for _ in range(2000):
        chain = nn.Sequential(chain)
    for model, count in ((cycle, 2), (chain, 2000)):
        assert len(model.named_modules()) == count
        model.load_state_dict(model.state_dict())
        model.set_training(False)
        model.freeze()
