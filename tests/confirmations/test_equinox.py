"""Equinox's failures, shown with its own API. conformance/remedies has the silent causes."""

import pytest

pytestmark = pytest.mark.framework("equinox")
confirms = pytest.mark.confirms


@pytest.fixture
def eqx():
    import equinox

    return equinox


@pytest.fixture
def jax():
    import jax

    return jax


@pytest.fixture
def layer(eqx, jax):
    return eqx.nn.Linear(2, 3, key=jax.random.key(0))


@confirms("param.order", "container.dict-names")
def test_the_keys_of_a_dict_are_sorted(eqx, jax, layer):
    class Model(eqx.Module):
        heads: dict

    leaves = jax.tree.leaves_with_path(Model({"b": layer, "a": layer}))
    assert [path[1].key for path, _ in leaves] == ["a", "a", "b", "b"]


@confirms("load.shape", "load.dtype")
def test_only_a_file_is_checked_for_shapes_and_dtypes(eqx, jax, layer, tmp_path):
    for bias in (jax.numpy.zeros(1), jax.numpy.zeros(3, "float16")):
        changed = eqx.tree_at(lambda each: each.bias, layer, bias)
        assert (changed.bias.shape, changed.bias.dtype) == (bias.shape, bias.dtype)
        eqx.tree_serialise_leaves(tmp_path / "model.eqx", changed)
        with pytest.raises(RuntimeError, match=r"changed (shape|dtype)"):
            eqx.tree_deserialise_leaves(tmp_path / "model.eqx", layer)


@confirms("custom.name")
def test_the_error_for_a_wrong_count_names_no_function(jax):
    @jax.custom_vjp
    def doubled(x):
        return 2 * x

    doubled.defvjp(lambda x: (2 * x, None), lambda _, upstream: (upstream, upstream))
    with pytest.raises(TypeError, match="bwd rule") as error:
        jax.grad(doubled)(1.0)
    assert "doubled" not in str(error.value)


@confirms("checkpoint.report")
def test_a_load_gives_no_report(eqx, layer, tmp_path):
    eqx.tree_serialise_leaves(tmp_path / "model.eqx", layer)
    assert eqx.tree_equal(eqx.tree_deserialise_leaves(tmp_path / "model.eqx", layer), layer)
    with pytest.raises(RuntimeError) as error:
        eqx.tree_deserialise_leaves(tmp_path / "model.eqx", [layer, layer])
    assert not hasattr(error.value, "report")


@pytest.mark.confirms("copy.after-use")
def test_the_pickle_of_a_module_with_a_default_field_has_another_structure():
    import pickle

    import equinox as eqx
    import jax

    class Scale(eqx.Module):
        weight: jax.Array
        power: int = eqx.field(default=1, static=True)

        def __init__(self, weight):
            self.weight = weight

    Scale.__qualname__, globals()["Scale"] = "Scale", Scale  # where pickle finds it
    mapped = jax.tree.map(lambda leaf: leaf * 2, Scale(jax.numpy.ones(1)))
    assert jax.tree.structure(pickle.loads(pickle.dumps(mapped))) != jax.tree.structure(mapped)
