"""The silent failures of scoreboard/flax.txt, shown with Flax's and JAX's own API alone."""

import pytest

pytestmark = pytest.mark.framework("flax")


@pytest.fixture
def nnx():
    from flax import nnx

    return nnx


@pytest.fixture
def jnp():
    import jax.numpy

    return jax.numpy


@pytest.fixture
def model(nnx, jnp):
    class Pair(nnx.Module):
        def __init__(self):
            self.a = nnx.Param(jnp.zeros(2))
            self.b = nnx.Param(jnp.zeros(2))

    return Pair()


def held(model):
    return model.a[...].tolist(), model.b[...].tolist()


@pytest.mark.confirms("load.missing-key", "state.history")
def test_update_accepts_a_state_that_lacks_a_key(nnx, jnp, model):
    nnx.update(model, {"a": jnp.ones(2)})
    assert held(model) == ([1, 1], [0, 0])


@pytest.mark.confirms("load.extra-key")
def test_update_makes_an_attribute_of_an_unknown_key(nnx, jnp, model):
    nnx.update(model, {"a": jnp.ones(2), "b": jnp.ones(2), "typo": jnp.ones(2)})
    assert list(nnx.state(model)) == ["a", "b", "typo"]


@pytest.mark.confirms("load.shape")
def test_update_changes_a_parameters_shape(nnx, jnp, model):
    nnx.update(model, {"a": jnp.ones((3, 5)), "b": jnp.ones(2)})
    assert model.a.shape == (3, 5)


@pytest.mark.confirms("load.checks-first")
def test_update_writes_before_it_refuses_a_key(nnx, jnp, model):
    with pytest.raises(KeyError, match="typo"):
        nnx.update(nnx.List([model]), {0: {"a": jnp.ones(2), "b": jnp.ones(2)}, "typo": 0})
    assert held(model) == ([1, 1], [1, 1])


@pytest.mark.confirms("load.rollback", "load.full-restore")
def test_update_undoes_nothing_when_a_store_fails(nnx, jnp, model):
    class Failing(nnx.Param):
        def set_raw_value(self, value, **options):
            super().set_raw_value(value, **options)
            raise OSError("failed after the write")

    model.b = Failing(jnp.zeros(2))
    with pytest.raises(OSError, match="after the write"):
        nnx.update(model, {"a": jnp.ones(2), "b": jnp.ones(2)})
    assert held(model) == ([1, 1], [1, 1])


@pytest.mark.confirms("walk.cycle-everywhere")
def test_printing_a_cycle_runs_out_of_stack(nnx):
    cycle = nnx.List()
    cycle.append(cycle)
    with pytest.raises(RecursionError):
        repr(cycle)


@pytest.mark.confirms("custom.none-refused")
def test_none_from_a_backward_rule_becomes_zeros(jnp):
    import jax

    double = jax.custom_vjp(lambda x: 2 * x)
    double.defvjp(lambda x: (2 * x, None), lambda _, upstream: (None,))
    assert jax.grad(lambda x: double(x).sum())(jnp.ones(2)).tolist() == [0, 0]


@pytest.mark.confirms("register.plain-container")
def test_a_layer_appended_to_a_plain_list_is_left_out_of_the_state(nnx, model):
    parent = nnx.Module()
    parent.blocks = []
    parent.blocks.append(model)
    assert len(nnx.state(parent)) == 0
