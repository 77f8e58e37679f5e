"""PaddlePaddle's silent failures, shown with its own API and nothing of the suite."""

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


def identity_with(paddle, backward):
    """A PyLayer that copies its input, and whose backward is `backward(upstream)`."""

    class Identity(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, upstream):
            return backward(upstream)

    return Identity.apply


@pytest.mark.confirms("state.copies")
def test_a_load_changes_an_earlier_state(paddle, nn):
    layer = nn.Linear(1, 1)
    best = layer.state_dict()
    layer.load_state_dict(nines(paddle, layer))
    assert best["bias"].item() == 9


@pytest.mark.confirms("load.checks-first", "state.history")
@pytest.mark.filterwarnings("ignore:Skip loading")
def test_a_refused_load_has_written_the_other_keys(paddle, nn):
    layer = nn.Linear(1, 1)
    with pytest.raises(RuntimeError, match="Missing key"):
        layer.load_state_dict({"bias": paddle.to_tensor([9.0])}, strict=True)
    assert layer.bias.item() == 9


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


@pytest.mark.confirms("walk.identity")
def test_layers_that_compare_equal_are_merged(nn):
    class Alike(nn.Linear):
        def __eq__(self, other):
            return isinstance(other, Alike)

        def __hash__(self):
            return 0

    model = nn.Sequential(Alike(1, 1), Alike(1, 1))
    assert [name for name, _ in model.named_sublayers()] == ["0"]


@pytest.mark.confirms("container.dict-keys")
def test_a_dotted_key_pushes_another_layer_out_of_the_state(nn):
    model = nn.LayerDict({"a": nn.Sequential(nn.Linear(1, 1)), "a.0": nn.Linear(1, 1)})
    assert (len(model.parameters()), len(model.state_dict())) == (4, 2)


@pytest.mark.confirms("tape.accumulate-atomic")
def test_a_failed_backward_has_added_some_gradients(paddle):
    def fail(upstream):
        raise ValueError("no gradient today")

    x, y = (paddle.to_tensor(1.0, stop_gradient=False) for _ in range(2))
    (x * 3).backward()
    loss = x + identity_with(paddle, fail)(y * 1).sum()
    with pytest.raises(Exception, match="no gradient today"):
        loss.backward()
    assert x.grad.item() == 4


@pytest.mark.confirms("custom.none-refused")
def test_none_for_a_needed_gradient_is_accepted(paddle):
    x = paddle.to_tensor([1.0], stop_gradient=False)
    identity_with(paddle, lambda upstream: (None,))(x).sum().backward()
    assert x.grad is None


@pytest.mark.confirms("custom.gradient-shape")
def test_a_gradient_of_another_shape_is_stored(paddle):
    x = paddle.to_tensor([1.0, 2.0, 3.0], stop_gradient=False)
    identity_with(paddle, lambda upstream: paddle.ones([5]))(x).sum().backward()
    assert x.grad.shape == [5]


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


@pytest.mark.confirms("custom.no-mutation")
def test_a_write_in_forward_changes_the_callers_leaf(paddle):
    class Scribbler(paddle.autograd.PyLayer):
        @staticmethod
        def forward(context, x):
            x[0] = 9
            return x.clone()

    x = paddle.to_tensor([1.0], stop_gradient=False)
    Scribbler.apply(x)
    assert x.item() == 9


@pytest.mark.confirms("register.frozen")
def test_a_parameter_assigned_to_a_frozen_layer_trains(paddle, nn):
    layer = nn.Linear(1, 1).requires_grad_(False)
    layer.bias = nn.Parameter(paddle.ones([1]))
    layer(paddle.ones([1])).sum().backward()
    assert layer.weight.grad is None and layer.bias.grad.item() == 1


@pytest.mark.confirms("register.plain-container")
def test_layers_in_a_list_are_ignored(nn):
    model = nn.Layer()
    model.blocks = [nn.Linear(1, 1)]
    assert (model.parameters(), model.state_dict()) == ([], {})


@pytest.mark.confirms("register.names")
def test_a_dotted_name_pushes_another_parameter_out_of_the_state(paddle, nn):
    model = nn.Layer()
    model.head = nn.Linear(1, 1)
    setattr(model, "head.bias", nn.Parameter(paddle.ones([1])))
    assert (len(model.parameters()), len(model.state_dict())) == (3, 2)


@pytest.mark.confirms("checkpoint.round-trip")
def test_a_square_weight_in_pytorchs_layout_loads_and_acts_transposed(paddle, nn):
    layer = nn.Linear(2, 2, bias_attr=False)
    layer.load_state_dict({"weight": paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])})
    assert layer(paddle.to_tensor([1.0, 0.0])).tolist() == [1, 2]  # x @ weight.T is [1, 3].
