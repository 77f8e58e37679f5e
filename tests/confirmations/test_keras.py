"""Keras's failures, shown with its own API. conformance/remedies has the silent causes."""

import numpy as np
import pytest

BACKENDS = [
    pytest.param(each, marks=pytest.mark.framework(each)) for each in ("keras", "keras-torch")
]
ONE = np.ones((1, 1), np.float32)


@pytest.fixture(params=BACKENDS)
def keras():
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


@pytest.mark.confirms("load.missing-key")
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
    zeros = model.get_state_tree("numpy_array")
    model.set_weights([ONE, ONE])
    model.get_layer("b").trainable = False
    model.set_state_tree(zeros)
    assert held(model) == [0, 1]


@pytest.mark.confirms("walk.cycle-everywhere")
def test_listing_the_weights_of_a_cycle_runs_out_of_stack(keras):
    cycle = keras.Sequential()
    cycle.add(cycle)
    with pytest.raises(RecursionError):
        cycle.get_weights()


def test_the_route_of_the_guide_refuses_a_missing_weight(keras, dense, tmp_path):
    short, whole = ([keras.Input([1]), *map(dense, names)] for names in ("a", "ab"))
    keras.Sequential(short).save_weights(path := tmp_path / "model.weights.h5")
    with pytest.raises(ValueError, match="expected 1 variables"):
        keras.Sequential(whole).load_weights(path)


@pytest.mark.confirms("checkpoint.report")
def test_load_weights_gives_no_report(keras, model, tmp_path):
    model.build((None, 1))
    model.save_weights(path := tmp_path / "model.weights.h5")
    assert model.load_weights(path) is None


@pytest.mark.confirms("freeze.mode-independent")
@pytest.mark.parametrize("trainable", [True, False])
def test_a_frozen_batch_norm_keeps_its_statistics(keras, trainable):
    norm = keras.layers.BatchNormalization(trainable=trainable)
    norm(ONE, training=True)
    assert norm.moving_mean.numpy().any() == trainable


@pytest.mark.confirms("register.attribute", "register.frozen")
def test_a_built_layer_refuses_new_state(keras, dense):
    layer = dense("a")
    for item in (dense("b"), keras.Variable(ONE)):
        with pytest.raises(ValueError, match="already built"):
            layer.late = item


@pytest.mark.confirms("register.reassign")
def test_a_layer_that_is_replaced_by_none_is_still_listed(keras, dense):
    parent = keras.Layer()
    parent.head = dense("old")
    parent.head = None
    assert [weight.path for weight in parent.trainable_weights] == ["old/kernel"]


@pytest.mark.confirms("load.dtype", "checkpoint.dtype")
@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_a_value_with_no_room_loads_as_infinity(keras):
    variable = keras.Variable(ONE, dtype="float16")
    variable.assign(ONE * 1e6)
    assert np.isinf(variable.numpy())


@pytest.mark.confirms("walk.children")
def test_a_layer_at_two_places_is_listed_once(keras, dense):
    model = keras.Model()
    model.enc = model.dec = dense("a")
    assert model.layers == [model.enc]


@pytest.mark.confirms("edit.container")
def test_a_layer_that_is_assigned_to_a_sequential_is_not_among_its_weights(keras):
    model, spare = (
        keras.Sequential([keras.Input([3]), keras.layers.Dense(2)]),
        keras.layers.Dense(4),
    )
    spare.build((1, 2))
    model.spare = spare
    assert len(model.weights) == 2
