"""Flax's failures, shown with its own API. conformance/remedies has the silent causes."""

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


@pytest.mark.confirms("load.missing-key")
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


@pytest.mark.confirms("load.dtype")
def test_update_changes_a_parameters_dtype(nnx, jnp, model):
    nnx.update(model, {"a": jnp.ones(2, jnp.int32), "b": jnp.ones(2)})
    assert model.a.dtype == jnp.int32


@pytest.mark.confirms("checkpoint.tied")
def test_update_takes_two_values_for_a_tied_parameter(nnx, jnp, model):
    model.b = model.a
    nnx.update(model, {"a": jnp.ones(2), "b": jnp.full(2, 2.0)})
    assert held(model) == ([2, 2], [2, 2])


@pytest.fixture
def orbax():
    from orbax.checkpoint import StandardCheckpointer

    with StandardCheckpointer() as checkpointer:
        yield checkpointer


@pytest.mark.parametrize("sizes", [{"a": 2}, {"a": 2, "b": 2, "typo": 2}, {"a": 2, "b": 5}])
def test_the_route_of_the_guide_refuses_what_update_accepts(
    nnx, jnp, model, orbax, tmp_path, sizes
):
    for name, each in {"sound": {"a": 2, "b": 2}, "flawed": sizes}.items():
        twin = nnx.Dict({key: nnx.Param(jnp.ones(size)) for key, size in each.items()})
        orbax.save(tmp_path / name, nnx.state(twin))
    orbax.wait_until_finished()
    orbax.restore(tmp_path / "sound", nnx.state(model))
    with pytest.raises(ValueError, match=r"structure|shape"):
        orbax.restore(tmp_path / "flawed", nnx.state(model))


@pytest.mark.confirms("checkpoint.round-trip")
def test_orbax_saves_no_empty_tensor(nnx, jnp, model, orbax, tmp_path):
    model.b = nnx.Param(jnp.zeros(0))
    with pytest.raises(ValueError, match="zero size"):
        orbax.save(tmp_path / "state", nnx.state(model))


@pytest.mark.confirms("checkpoint.report")
def test_a_restore_gives_the_state_and_no_report(nnx, model, orbax, tmp_path):
    orbax.save(tmp_path / "state", nnx.state(model))
    orbax.wait_until_finished()
    assert list(orbax.restore(tmp_path / "state", nnx.state(model))) == ["a", "b"]
