"""MLX's silent failures, shown with MLX's own API and nothing of the suite."""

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


@pytest.mark.confirms("param.unknown-name")
def test_update_takes_index_minus_one_for_the_first_layer(mx, nn):
    from mlx.utils import tree_unflatten

    model = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    model.update(tree_unflatten([("layers.-1.bias", mx.array([9.0]))]), strict=True)
    assert [layer.bias.item() == 9 for layer in model.layers] == [True, False]


@pytest.mark.confirms("param.shape")
def test_update_accepts_another_shape(mx, nn):
    layer = nn.Linear(3, 2)
    layer.update({"weight": mx.zeros((5,))}, strict=True)
    assert layer.weight.shape == (5,)


@pytest.mark.confirms("param.tied")
def test_a_tied_array_gets_two_partial_gradients_and_comes_apart(mx, nn):
    from mlx.optimizers import SGD

    first, second = nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False)
    first.weight = second.weight = mx.array([[1.0]])
    model, x = nn.Sequential(first, second), mx.ones(1)
    _, gradients = nn.value_and_grad(model, lambda: (first(x) + 2 * second(x)).sum())()
    SGD(learning_rate=1).update(model, gradients)
    assert (first.weight.item(), second.weight.item()) == (0, -1)  # Tied, both would be -2.


@pytest.mark.confirms("state.copies")
def test_a_write_to_the_listed_parameters_changes_the_model(nn):
    layer = nn.Linear(1, 1)
    layer.parameters()["bias"][0] = 9
    assert layer.bias.item() == 9


@pytest.mark.confirms("load.no-alias")
def test_a_write_to_loaded_weights_changes_the_model(mx, nn):
    layer, weight = nn.Linear(1, 1, bias=False), mx.zeros((1, 1))
    layer.load_weights([("weight", weight)])
    weight += 9
    assert layer.weight.item() == 9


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


@pytest.mark.confirms("custom.none-allowed")
def test_none_shifts_the_later_gradients_onto_the_wrong_inputs(mx):
    assert gradients_given(mx, [[1.0], [2.0], [3.0]]) == [[2], [3]]
    assert gradients_given(mx, [None, [2.0], [3.0]])[0] == [3]


@pytest.mark.confirms("custom.none-refused")
def test_none_for_a_needed_gradient_becomes_the_upstream_one(mx):
    assert gradients_given(mx, [[5.0], [2.0], None]) == [[2], UPSTREAM]


@pytest.mark.confirms("custom.gradient-shape")
def test_a_gradient_of_another_shape_is_passed_on(mx):
    assert gradients_given(mx, [[1.0], [2.0], [3.0, 4.0]]) == [[2], [3, 4]]


@pytest.mark.confirms("custom.gradient-count")
def test_a_gradient_left_out_becomes_the_upstream_one(mx):
    assert gradients_given(mx, [[5.0], [2.0]]) == [[2], UPSTREAM]


@pytest.mark.confirms("register.attribute")
def test_a_layer_under_a_private_name_has_no_parameters(nn):
    model = nn.Module()
    model.public, model._private = nn.Linear(1, 1), nn.Linear(1, 1)
    assert list(model.parameters()) == ["public"]


@pytest.mark.confirms("register.plain-container")
def test_layers_in_a_tuple_are_ignored(nn):
    from mlx.utils import tree_flatten

    model = nn.Module()
    model.listed, model.ignored = [nn.Linear(1, 1)], (nn.Linear(1, 1),)
    assert list(dict(tree_flatten(model.parameters()))) == ["listed.0.weight", "listed.0.bias"]


@pytest.mark.confirms("register.names")
def test_a_dotted_name_pushes_another_parameter_out_of_the_file(mx, nn, tmp_path):
    model, path = nn.Module(), str(tmp_path / "model.safetensors")
    model.head = nn.Linear(1, 1, bias=False)
    setattr(model, "head.weight", mx.array([9.0]))
    model.save_weights(path)
    assert {key: value.tolist() for key, value in mx.load(path).items()} == {"head.weight": [9]}
