"""MLX's failures, shown with its own API. conformance/remedies has the silent causes."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.framework("mlx")


@pytest.fixture
def mx():
    import mlx.core

    return mlx.core


@pytest.fixture
def nn():
    import mlx.nn

    return mlx.nn


@pytest.mark.confirms("state.copies")
def test_a_write_to_the_listed_parameters_changes_the_model(nn):
    layer = nn.Linear(1, 1)
    layer.parameters()["bias"][0] = 9
    assert layer.bias.item() == 9


@pytest.mark.confirms("load.rollback", "load.full-restore", "state.history")
def test_a_failed_load_keeps_what_it_wrote(mx, nn):
    class Failing(nn.Linear):
        def __setitem__(self, name, value):
            super().__setitem__(name, value)
            if value.item() == 9:
                raise OSError("the store failed")

    model = nn.Sequential(nn.Linear(1, 1, bias=False), Failing(1, 1, bias=False))
    with pytest.raises(OSError, match="the store failed"):
        model.load_weights([(f"layers.{at}.weight", mx.array([[9.0]])) for at in (0, 1)])
    assert [layer.weight.item() for layer in model.layers] == [9, 9]


CYCLE = """
import signal
from mlx import nn

root = nn.Module()
root.child = nn.Module()
print(len(root.named_modules()), flush=True)
root.child.parent = root
signal.alarm(1)  # Soon, since the listing grows for as long as it runs.
root.named_modules()
"""


@pytest.mark.confirms("walk.cycle")
def test_named_modules_never_returns_on_a_cycle():
    run = subprocess.run([sys.executable, "-c", CYCLE], capture_output=True, text=True, timeout=60)
    assert (run.stdout, run.returncode) == ("2\n", -signal.SIGALRM)


@pytest.mark.confirms("walk.cycle-everywhere")
def test_parameters_runs_out_of_stack_on_a_cycle(nn):
    model = nn.Sequential()
    model.layers.append(model)
    with pytest.raises(RecursionError):
        model.parameters()


UPSTREAM = 7


def gradients_given(mx, returned):
    """The gradients of b and c, from a custom function(a, b, c) whose vjp returns `returned`."""
    function = mx.custom_function(lambda a, b, c: (a + b + c).sum())
    function.vjp(lambda *_: tuple(None if each is None else mx.array(each) for each in returned))
    gradient_of = mx.grad(lambda *inputs: UPSTREAM * function(*inputs), argnums=(1, 2))
    found = gradient_of(mx.ones(1), mx.ones(1), mx.ones(1))
    return [gradient.tolist() for gradient in found]


@pytest.mark.confirms("custom.none-refused")
def test_none_for_a_needed_gradient_becomes_the_upstream_one(mx):
    assert gradients_given(mx, [[5.0], [2.0], None]) == [[2], UPSTREAM]


@pytest.mark.confirms("custom.gradient-count")
def test_a_gradient_left_out_becomes_the_upstream_one(mx):
    assert gradients_given(mx, [[5.0], [2.0]]) == [[2], UPSTREAM]


@pytest.mark.confirms("param.order", "param.prefix", "state.keys", "container.trains", "optim.step")
def test_an_array_under_a_private_name_is_not_listed_and_gets_no_gradient(mx, nn):
    model = nn.Module()
    model.scale, model._scale = mx.ones(1), mx.ones(1)
    _, gradients = nn.value_and_grad(model, lambda: (model.scale * model._scale).sum())()
    assert list(model.parameters()) == list(gradients) == ["scale"]


@pytest.mark.confirms("param.set", "state.round-trip")
def test_a_model_with_a_digit_for_a_name_cannot_load_its_own_weights(nn):
    from mlx.utils import tree_flatten

    model = nn.Module()
    model.heads = {"0": nn.Linear(1, 1)}
    with pytest.raises((KeyError, ValueError)):
        model.load_weights(tree_flatten(model.parameters()))


@pytest.mark.confirms("checkpoint.tied")
def test_a_load_gives_a_tied_array_two_values(mx, nn):
    model = nn.Module()
    model.a = model.b = mx.zeros(1)
    model.load_weights([("a", mx.array([1.0])), ("b", mx.array([2.0]))], strict=True)
    assert (model.a.item(), model.b.item()) == (1, 2)


@pytest.mark.confirms("register.buffer")
def test_running_statistics_are_among_the_parameters(nn):
    assert "running_mean" in nn.BatchNorm(1).parameters()
