"""PaddlePaddle's failures, shown with its own API. conformance/remedies has the silent causes."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.framework("paddle")


@pytest.fixture
def paddle():
    import paddle

    return paddle


@pytest.fixture
def nn(paddle):
    return paddle.nn


def nines(paddle, layer):
    return {key: paddle.full_like(value, 9) for key, value in layer.state_dict().items()}


@pytest.mark.confirms("load.rollback", "load.full-restore")
def test_a_failed_load_keeps_what_it_wrote(paddle, nn):
    layer = nn.Linear(1, 1)
    state = nines(paddle, layer) | {"bias": paddle.to_tensor([9], dtype="int64")}
    with pytest.raises(AssertionError, match="dtype not match"):
        layer.load_state_dict(state)
    assert layer.weight.item() == 9


@pytest.mark.confirms("walk.cycle", "walk.cycle-everywhere")
@pytest.mark.parametrize("listing", ["named_sublayers", "named_parameters"])
def test_a_listing_runs_out_of_stack_on_a_cycle(nn, listing):
    model = nn.Sequential()
    model.append(model)
    with pytest.raises(RecursionError):
        list(getattr(model, listing)())


SECOND_BACKWARD = """
import paddle

class Double(paddle.autograd.PyLayer):
    forward = staticmethod(lambda context, x: x * 2)
    backward = staticmethod(lambda context, upstream: upstream * 2)

loss = Double.apply(paddle.to_tensor([1.0], stop_gradient=False)).sum()
for turn in (1, 2):
    loss.backward(retain_graph=True)
    print("finished", turn, flush=True)
"""


@pytest.mark.confirms("custom.repeatable")
def test_a_second_backward_through_a_pylayer_segfaults(tmp_path):
    command = [sys.executable, "-c", SECOND_BACKWARD]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert run.returncode == -signal.SIGSEGV
    assert run.stdout.startswith("finished 1") and "finished 2" not in run.stdout


@pytest.mark.confirms("register.names")
def test_a_dotted_name_pushes_another_parameter_out_of_the_state(paddle, nn):
    model = nn.Layer()
    model.head = nn.Linear(1, 1)
    setattr(model, "head.bias", nn.Parameter(paddle.ones([1])))
    assert (len(model.parameters()), len(model.state_dict())) == (3, 2)


@pytest.mark.confirms("register.buffer")
def test_running_statistics_are_among_the_parameters(nn):
    assert "_mean" in dict(nn.BatchNorm1D(1).named_parameters())


@pytest.mark.confirms("checkpoint.report")
def test_the_loader_gives_only_missing_and_unexpected_keys(nn):
    layer = nn.Linear(1, 1)
    assert layer.load_state_dict(layer.state_dict())._fields == ("missing_keys", "unexpected_keys")


@pytest.mark.confirms("custom.forward")
def test_a_pylayer_cannot_give_a_leaf_back(paddle):
    class Identity(paddle.autograd.PyLayer):
        forward = staticmethod(lambda context, x: x)

    with pytest.raises(ValueError, match="inplace strategy"):
        Identity.apply(paddle.to_tensor([1.0], stop_gradient=False))


@pytest.mark.confirms("walk.children")
def test_a_child_at_two_places_is_listed_once(nn):
    layer = nn.Linear(1, 1)
    assert list(nn.LayerList([layer, layer]).children()) == [layer]
