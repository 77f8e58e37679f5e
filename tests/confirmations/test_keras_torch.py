"""What Keras does on PyTorch alone. test_keras.py has what it does on both backends."""

import pytest

pytestmark = pytest.mark.framework("keras-torch")


@pytest.fixture
def keras():
    import keras

    return keras


@pytest.fixture
def x(keras):
    return keras.Variable(1.0).value


@pytest.mark.confirms("param.count-saturates")
def test_the_count_has_no_limit(keras):
    import torch

    layer, view = keras.Layer(), torch.ones(()).expand(2**30, 2**30)
    layer.views = [keras.Variable(view) for _ in range(17)]
    layer.built = True
    assert layer.count_params() > 2**64


@pytest.mark.confirms("freeze.next-forward")
def test_a_freeze_acts_on_a_graph_that_is_already_recorded(keras, x):
    layer = keras.layers.Dense(1)
    loss = layer(x.reshape(1, 1)).sum()
    layer.trainable = False
    loss.backward()
    assert layer.kernel.value.grad is None


@pytest.mark.confirms("custom.host-values", "custom.no-reentry")
def test_a_function_gets_tracked_tensors_and_may_use_autograd(keras, x):
    import torch

    @keras.ops.custom_gradient
    def slope(x):
        with torch.enable_grad():
            return torch.autograd.grad(x * 3, x)[0], None

    assert slope(x) == 3


@pytest.mark.confirms("custom.gradient-count", "custom.name")
def test_a_trailing_none_is_accepted_and_an_error_names_no_function(keras, x):
    def double_with(*more):
        def double(x):
            return 2 * x, lambda *inputs, upstream: (2 * upstream, *more)

        return keras.ops.custom_gradient(double)

    double_with(None)(x).backward()
    assert x.grad == 2
    with pytest.raises(RuntimeError, match="incorrect number") as caught:
        double_with(x)(x).backward()
    assert "double" not in str(caught.value)
