"""The silent failures of scoreboard/keras.txt, shown with Keras's and JAX's own API alone."""

import numpy as np
import pytest

pytestmark = pytest.mark.framework("keras", "jax")

ONE = np.ones((1, 1), np.float32)


@pytest.fixture
def keras(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    import keras

    return keras


@pytest.fixture
def dense(keras):
    """Makes a built layer whose one weight is zero, and has the path `name`/kernel."""

    def make(name, base=keras.layers.Dense):
        layer = base(1, use_bias=False, kernel_initializer="zeros", name=name)
        layer.build((None, 1))
        return layer

    return make


@pytest.fixture
def model(keras, dense):
    return keras.Sequential([dense("a"), dense("b")])


def ones(*layers):
    return {"trainable_variables": {name: {"kernel": ONE} for name in layers}}


def held(model):
    return [weight.item() for weight in model.get_weights()]


@pytest.mark.confirms("load.missing-key", "state.history")
def test_set_state_tree_accepts_a_state_that_lacks_a_key(model):
    model.set_state_tree(ones("a"))
    assert held(model) == [1, 0]


@pytest.mark.confirms("load.extra-key")
def test_set_state_tree_ignores_an_unknown_path(model):
    model.set_state_tree(ones("a", "b", "typo"))
    assert held(model) == [1, 1]


@pytest.mark.confirms("load.checks-first")
def test_set_state_tree_writes_before_it_refuses_a_shape(model):
    state = ones("a", "b")
    state["trainable_variables"]["b"]["kernel"] = np.ones(5, np.float32)
    with pytest.raises(ValueError, match="shape"):
        model.set_state_tree(state)
    assert held(model) == [1, 0]


@pytest.mark.confirms("load.rollback", "load.full-restore", "state.history")
def test_set_state_tree_undoes_nothing_when_an_assign_fails(keras, model):
    kernel = model.get_layer("b").kernel

    def assign(value):
        keras.Variable.assign(kernel, value)
        raise OSError("failed after the write")

    kernel.assign = assign
    with pytest.raises(OSError, match="after the write"):
        model.set_state_tree(ones("a", "b"))
    assert held(model) == [1, 1]


@pytest.mark.confirms("state.history")
def test_a_state_from_before_a_freeze_skips_the_frozen_weights(model):
    model.compile("sgd")
    zeros = model.get_state_tree()
    model.set_weights([ONE, ONE])
    model.get_layer("b").trainable = False
    model.set_state_tree(zeros)
    assert held(model) == [0, 1]


@pytest.mark.confirms("freeze.rollback", "freeze.rollback-order")
def test_a_failed_freeze_leaves_the_earlier_layers_frozen(keras, dense):
    class Failing(keras.layers.Dense):
        @keras.layers.Dense.trainable.setter
        def trainable(self, flag):
            raise OSError("cannot be frozen")

    model = keras.Sequential([dense("a"), dense("b", Failing)])
    with pytest.raises(OSError, match="cannot be frozen"):
        model.trainable = False
    assert [layer.trainable for layer in (model, *model.layers)] == [False, False, True]


@pytest.mark.confirms("walk.cycle-everywhere")
def test_listing_the_weights_of_a_cycle_runs_out_of_stack(keras):
    cycle = keras.Sequential()
    cycle.add(cycle)
    with pytest.raises(RecursionError):
        cycle.get_weights()


@pytest.mark.confirms("custom.none-refused")
@pytest.mark.parametrize("api", ["jax.custom_vjp", "keras.ops.custom_gradient"])
def test_none_from_a_backward_rule_becomes_zeros(keras, api):
    import jax

    if api == "jax.custom_vjp":
        product = jax.custom_vjp(lambda x, y: x * y)
        product.defvjp(lambda x, y: (x * y, x), lambda x, upstream: (None, upstream * x))
    else:
        product = keras.ops.custom_gradient(lambda x, y: (x * y, lambda up: (None, up * x)))
    assert jax.grad(product, argnums=(0, 1))(2.0, 3.0) == (0, 2)


@pytest.mark.confirms("register.attribute", "register.reassign")
@pytest.mark.parametrize("is_layer", [True, False])
def test_a_replaced_layer_is_still_trained(keras, dense, is_layer):
    parent = keras.Layer()
    parent.head = dense("old")
    parent.head = dense("new") if is_layer else None
    assert "old/kernel" in [weight.path for weight in parent.trainable_weights]


@pytest.mark.confirms("register.delete")
def test_a_deleted_layer_is_still_trained(keras, dense):
    parent = keras.Layer()
    parent.head = dense("old")
    del parent.head
    assert [weight.path for weight in parent.trainable_weights] == ["old/kernel"]


@pytest.mark.confirms("register.frozen")
def test_a_variable_assigned_to_a_frozen_layer_is_trained_by_its_parent(keras):
    layer = keras.Layer(trainable=False)
    layer.weight = keras.Variable(ONE, name="late")
    assert [weight.path for weight in keras.Sequential([layer]).trainable_weights] == ["late"]
