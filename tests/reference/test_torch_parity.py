"""Each entry of the table, the optimizers and the files against PyTorch."""

import inspect

import numpy as np
import pytest

import reference as nn

from .table import LAYERS, OPS, PARITY_ONLY, spread

pytestmark = [
    pytest.mark.framework("torch"),
    pytest.mark.filterwarnings("ignore:Using padding='same'"),
]


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def assert_close(ours, theirs, tolerance=1e-5):
    expected = theirs.detach().numpy()
    assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
    scale = max(np.abs(expected[np.isfinite(expected)]).max(initial=0), 1)
    np.testing.assert_allclose(ours, expected, rtol=tolerance, atol=tolerance * scale)


def assert_same_state(ours, theirs):
    assert list(dict(ours.named_parameters())) == list(dict(theirs.named_parameters()))
    state = ours.state_dict()
    assert state.keys() == theirs.state_dict().keys()
    for key, value in theirs.state_dict().items():
        assert_close(state[key], value)


def copy_state(theirs, ours):
    ours.load_state_dict({key: value.numpy() for key, value in theirs.state_dict().items()})


def compare(torch, op, arrays):
    tape = nn.Tape()
    leaves = [tape.var(array) for array in arrays]
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    out = op.ours(nn.functional, *leaves)
    expected = (op.theirs or op.ours)(torch.nn.functional, *tensors)
    assert_close(out.value, expected)
    weights = spread(out.shape, 9)
    grads = tape.backward((out * weights).sum())
    expected.backward(torch.tensor(weights))
    for leaf, tensor in zip(leaves, tensors, strict=True):
        assert_close(grads.get(leaf), tensor.grad)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_operation(torch, op):
    compare(torch, op, op.inputs())


STABLE = (
    "relu",
    "gelu",
    "silu",
    "tanh",
    "sigmoid",
    "softmax",
    "log_softmax",
    "cross",
    "binary",
    "layer",
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "op", [op for op in OPS if op.name.startswith(STABLE)], ids=lambda op: op.name
)
def test_operation_on_large_inputs(torch, op):
    first, *others = op.inputs()
    compare(torch, op, [first * 1e4, *others])


@pytest.mark.parametrize(
    "op", [op for op in OPS if op.name.startswith("max")], ids=lambda op: op.name
)
def test_ties_for_the_maximum(torch, op):
    compare(torch, op, [np.sign(array) for array in op.inputs()])


@pytest.mark.parametrize("case", LAYERS + PARITY_ONLY, ids=str)
def test_layer(torch, case):
    ours, theirs = case.make(nn), case.make(torch.nn)
    for parameter in theirs.parameters():
        parameter.data.normal_()
    copy_state(theirs, ours)
    for step, training in enumerate([True, True, False]):
        array = case.input() if case.takes_indices else case.input() + step
        tape, tensor = nn.Tape(), torch.tensor(array, requires_grad=not case.takes_indices)
        leaf = tape.var(array)
        out, expected = ours.train(training)(leaf), theirs.train(training)(tensor)
        assert_close(out.value, expected)
        weights = spread(out.shape, 9)
        grads = tape.backward((out * weights).sum())
        theirs.zero_grad()
        expected.backward(torch.tensor(weights))
        if not case.takes_indices:
            assert_close(grads.get(leaf), tensor.grad)
        for name, parameter in theirs.named_parameters():
            assert_close(grads.by_name(ours)[name], parameter.grad)
        assert_same_state(ours, theirs)


@pytest.mark.parametrize("name", sorted({case.name for case in LAYERS} | {"SGD", "Adam", "AdamW"}))
def test_arguments_have_the_same_names_order_and_defaults(torch, name):
    if name in nn.optim.__all__:
        ours, theirs, skip = getattr(nn.optim, name), getattr(torch.optim, name), 1
    else:
        ours, theirs, skip = getattr(nn, name), getattr(torch.nn, name), 0
    mine, other = (list(inspect.signature(c).parameters.values())[skip:] for c in (ours, theirs))
    for argument, expected in zip(mine, other[: len(mine)], strict=True):
        assert argument.name == expected.name
        assert argument.default in (expected.default, inspect.Parameter.empty)


@pytest.mark.parametrize(
    ("name", "args"), [("Linear", (200, 300)), ("Conv2d", (20, 300, 3)), ("Embedding", (200, 300))]
)
def test_initial_weights_have_the_same_spread(torch, name, args):
    nn.manual_seed(0)
    theirs = dict(getattr(torch.nn, name)(*args).named_parameters())
    for key, value in getattr(nn, name)(*args).named_parameters():
        assert value.std() == pytest.approx(theirs[key].std().item(), rel=0.1)


@pytest.mark.parametrize("max_norm", [0.05, 100])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
        ("Adam", {}),
        ("Adam", {"lr": 0.05, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1}),
        ("AdamW", {"lr": 0.05}),
    ],
)
def test_training_with_clipping(torch, name, options, max_norm):
    ours, theirs = (k.Sequential(k.Linear(3, 4), k.Tanh(), k.Linear(4, 2)) for k in (nn, torch.nn))
    copy_state(theirs, ours)
    optimizer = getattr(nn.optim, name)(ours, **options)
    other = getattr(torch.optim, name)(theirs.parameters(), **options)
    for step in range(8):
        # A layer that joins late has its own count of steps.
        ours[0].set_requires_grad(step >= 2)
        theirs[0].requires_grad_(step >= 2)
        x, y, tape = spread((5, 3), step), spread((5, 2), step), nn.Tape()
        grads = tape.backward(nn.functional.mse_loss(ours(tape.var_no_grad(x)), y))
        other.zero_grad()
        torch.nn.functional.mse_loss(theirs(torch.tensor(x)), torch.tensor(y)).backward()
        norm = torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_norm).item()
        assert nn.optim.clip_grad_norm_(ours, grads, max_norm) == pytest.approx(norm, rel=1e-4)
        optimizer.step(grads)
        other.step()
        assert_same_state(ours, theirs)


@pytest.mark.parametrize(
    ("name", "options"),
    [("SGD", {"momentum": 0.9, "nesterov": True}), ("SGD", {}), ("Adam", {}), ("AdamW", {})],
)
def test_steps_on_a_weight_of_several_blocks(torch, name, options):
    ours, theirs = (k.Linear(300, 300, bias=False) for k in (nn, torch.nn))
    copy_state(theirs, ours)
    options = {"lr": 0.1, "weight_decay": 0.1, **options}
    optimizer = getattr(nn.optim, name)(ours, **options)
    other = getattr(torch.optim, name)(theirs.parameters(), **options)
    for step in range(4):
        gradient = spread((300, 300), step).T
        theirs.weight.grad = torch.tensor(gradient.copy())
        optimizer.step({"weight": gradient})
        other.step()
        assert_same_state(ours, theirs)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_files_go_both_ways(torch, tmp_path, dtype):
    from safetensors.torch import load_file, save_file

    ours, theirs, back = (
        k.Sequential(k.Conv2d(2, 3, 2), k.BatchNorm2d(3)) for k in (nn, torch.nn, torch.nn)
    )
    theirs(torch.randn(2, 2, 4, 4))
    save_file(theirs.to(getattr(torch, dtype)).state_dict(), tmp_path / "theirs")
    nn.load(ours, tmp_path / "theirs")
    nn.save(ours, tmp_path / "ours")
    back.load_state_dict(load_file(tmp_path / "ours"))
    torch.testing.assert_close(back.state_dict(), theirs.float().state_dict(), rtol=0, atol=0)


def test_a_file_from_torch_save_is_called_a_pickle(torch, tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "model.pt")
    with pytest.raises(nn.InvalidArgumentError, match="pickle"):
        nn.load(nn.Linear(2, 2), tmp_path / "model.pt")
