"""What release 0.1.0 stored still opens, and goes on as it would have there."""

import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file

import reference as nn

from .release.write import HERE, build, step


def unpickled():
    return pickle.loads((HERE / "both.pickle").read_bytes())


def loaded():
    model = build()
    optimizer = nn.optim.AdamW(model)
    nn.load(model, HERE / "model.safetensors")
    nn.load(optimizer, HERE / "adamw.safetensors")
    return model, optimizer


def stored_again():
    return pickle.loads(pickle.dumps(unpickled()))


@pytest.mark.parametrize("source", [unpickled, loaded, stored_again])
def test_training_goes_on(source):
    model, optimizer = source()
    step(model, optimizer)
    state, expected = model.state_dict(), load_file(HERE / "next.safetensors")
    assert state.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_allclose(state[key], value, rtol=1e-6, atol=1e-7)


def test_a_pickle_keeps_its_ties_flags_modes_and_guards():
    model, _ = unpickled()
    assert model[2].weight is model[0].weight and model[2].parent.value is model
    assert [layer.training() for layer in model] == [True, False, True, True]
    assert [layer.requires_grad() for layer in model] == [True, True, True, False]
    assert not model[3].weight.requires_grad
    model[2].words.append(nn.Linear(1, 1))
    with pytest.raises(nn.InvalidArgumentError, match="words"):
        model.state_dict()
