"""The same bugs in Keras, Flax, Equinox and MLX, and each framework's own traps."""

from collections import deque

import numpy as np
import pytest

from conformance import check_module
from tests.model_checks.kits import KITS
from tests.model_checks.support import findings, warned

X = np.random.default_rng(0).normal(size=(3, 4))
SEQUENCES = np.random.default_rng(0).normal(size=(2, 5, 4))
REAL = np.arange(5) < np.array([[5], [3]])


@pytest.fixture
def kit(request):
    return KITS[request.param]()


def on(*names):
    marked = [pytest.param(name, marks=pytest.mark.framework(name)) for name in names or KITS]
    return pytest.mark.parametrize("kit", marked, indirect=True)


def around(kit, make_mid, **others):
    def forward(self, x):
        return self.head(self.mid(self.stem(x)))

    return kit.module(forward, stem=kit.linear, mid=make_mid, head=kit.linear, **others)


def with_mid(kit, forward, **attributes):
    return around(kit, lambda: kit.module(forward, **attributes))


def stepper(kit, is_mended):
    """A running sum, whose cache is the sum so far."""

    def forward(self, x, past=None):
        h = kit.ops.cumsum(self.stem(x), axis=1)
        return h if past is None or not is_mended else h + past

    return kit.module(forward, stem=kit.linear)


def step(model, piece, cache):
    outputs = model(piece, past=cache)
    return outputs, outputs[:, -1:]


@on()
def test_a_sound_model_passes_all_checks_and_is_not_written_to(kit):
    def make():
        return with_mid(kit, lambda s, h: kit.ops.tanh(h))

    model, x = make(), kit.ops.array(X.astype("float32"))
    before = model(x).tolist()
    options = {"half": True, "second_order": True, "batch_axis": 0}
    result = check_module(model, x, fresh=make, strict=True, **options)
    duties = "reached round-trip independent batch-of-one no-trace slope fresh half second-order"
    assert {f"author.{duty}" for duty in duties.split()} <= set(result.held)
    assert model(x).tolist() == before


@on()
def test_bugs_are_found_at_the_layers_where_they_start(kit):
    def pool(self, x, attention_mask):
        return self.pool(self.stem(x) * attention_mask[..., None])

    def make_pool():
        return kit.module(lambda s, h: kit.ops.squeeze(kit.ops.mean(h, axis=1)))

    model = kit.module(pool, stem=kit.linear, pool=make_pool, spare=kit.linear)
    with pytest.raises(AssertionError) as caught:
        check_module(model, (SEQUENCES, REAL.astype("float32")), batch_axis=0)
    broken = caught.value.result.broken
    assert {duty: each[0].path.partition(".")[0] for duty, each in broken.items()} == {
        "author.padding": "pool",
        "author.batch-of-one": "pool",
        "author.reached": "spare",
    }


@on()
def test_a_wrong_custom_gradient_is_found(kit):
    model = with_mid(kit, lambda s, h: kit.doubles_gradient(h))
    assert findings(check_module, model, X) == {("slope", "stem")}


@on()
def test_causality_and_the_cache(kit):
    options = {"causal": True, "step": step, "batch_axis": 0}
    held = check_module(stepper(kit, True), SEQUENCES, strict=True, **options).held
    assert {"author.causal", "author.cache"} <= set(held)
    assert findings(check_module, stepper(kit, False), SEQUENCES, **options) == {("cache", "")}
    model = with_mid(kit, lambda s, h: h - kit.ops.mean(h, axis=1, keepdims=True) / 2)
    found = findings(check_module, model, SEQUENCES, causal=True, batch_axis=0)
    assert found == {("causal", "mid")}


@on("equinox")
def test_a_batch_is_not_taken_for_one_sequence(kit):
    model = with_mid(kit, lambda s, h: h - kit.ops.mean(h, axis=1, keepdims=True) / 2)
    with pytest.raises(ValueError, match="pass batch_axis= or time_axis="):
        check_module(model, SEQUENCES, causal=True)


@on("keras")
def test_a_warning_of_one_check_hides_no_finding_of_another(kit):
    model = with_mid(kit, lambda s, h: kit.doubles_gradient(h))
    type(model).get_config = lambda self: {"unknown": 1}
    with pytest.raises(AssertionError) as caught:
        check_module(model, X)
    result = caught.value.result
    assert ([*result.broken], [*result.warnings]) == (["author.slope"], ["author.round-trip"])


@on("keras", "keras-torch", "flax", "mlx")
def test_dropout_must_heed_the_mode(kit):
    def make():
        return around(kit, kit.dropout)

    assert "author.evaluation" in check_module(make(), X, fresh=make, strict=True).held
    ((duty, path),) = findings(check_module, around(kit, kit.drops_always), X)
    assert (duty, path[:3]) == ("evaluation", "mid")


@on("keras", "flax")
def test_a_bare_array_that_looks_like_a_weight(kit):
    def make(values):
        return with_mid(kit, lambda s, h: h @ s.w, w=lambda: kit.ops.array(values, "float32"))

    with pytest.raises(AssertionError, match=r"`mid.w` is a bare array .*(nnx.Param|add_weight)"):
        check_module(make(np.random.default_rng(1).normal(size=(4, 4))), X)
    table = np.tril(np.ones((4, 4)))
    assert not check_module(make(table), X, fresh=lambda: make(table)).warnings


@on("flax", "mlx")
def test_a_forward_that_writes_to_its_parameter(kit):
    def forward(self, h):
        if hasattr(kit, "nnx"):
            self.fc.kernel[...] *= 0.9
        else:
            self.fc.weight = self.fc.weight * 0.9
        return self.fc(h)

    with pytest.raises(
        AssertionError, match=r"second-step: `mid.fc.\w+` is trained, and the forward"
    ):
        check_module(with_mid(kit, forward, fc=kit.linear), X)


@on("mlx")
@pytest.mark.parametrize(("name", "holder"), [("blocks", tuple), ("_blocks", list), ("b", deque)])
def test_layers_that_mlx_does_not_list(kit, name, holder):
    model = with_mid(
        kit, lambda s, h: getattr(s, name)[0](h), **{name: lambda: holder([kit.linear()])}
    )
    ((duty, path),) = findings(check_module, model, X)
    assert (duty, path.removesuffix(".0")) == ("registered", f"mid.{name}")


@on("mlx")
def test_a_model_that_mlx_cannot_list_is_told_that_and_nothing_else(kit):
    model = around(kit, kit.linear)
    del vars(model)["_no_grad"]  # As without super().__init__().
    assert findings(check_module, model, X) == {("registered", "")}


@on("mlx")
def test_the_random_state_of_mlx_is_put_back(kit):
    model = around(kit, kit.dropout)
    kit.ops.random.seed(1)
    expected = kit.ops.random.uniform().item()
    kit.ops.random.seed(1)
    check_module(model, X)
    assert kit.ops.random.uniform().item() == expected


@on("keras", "keras-torch")
@pytest.mark.parametrize("is_mended", [False, True])
def test_a_keras_layer_that_drops_the_mask(kit, is_mended):
    layers = kit.keras.layers

    class Doubles(layers.Layer):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.supports_masking = is_mended

        def call(self, h):
            return h * 2

    pool = layers.GlobalAveragePooling1D(name="pool")
    model = kit.keras.Sequential([layers.Embedding(9, 4, mask_zero=True), Doubles(), pool])
    ids = np.array([[1, 2, 3, 4, 5], [6, 7, 8, 0, 0]])
    if is_mended:
        assert "author.padding" in check_module(model, ids, strict=True).held
    else:
        with pytest.raises(AssertionError, match=r"author.padding: `pool` .* supports_masking"):
            check_module(model, ids)
    assert not model.built


@on("keras")
def test_a_keras_model_that_fit_never_tells_to_train(kit):
    class Net(kit.keras.Model):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.fc, self.drop = kit.linear(), kit.dropout()

        def call(self, x):
            return self.drop(self.fc(x))

    assert findings(check_module, Net(), X) == {("paired", "")}


@on("keras")
def test_a_setting_that_get_config_leaves_out(kit):
    class Scales(kit.keras.Layer):
        def __init__(self, factor=1, **settings):
            super().__init__(**settings)
            self.factor = factor

        def get_config(self):
            return {"name": self.name}

        def call(self, h):
            return h * self.factor

    x = kit.keras.Input((4,))
    model = kit.keras.Model(x, Scales(3, name="scales")(kit.linear()(x)))
    assert findings(check_module, model, X) == {("round-trip", "scales")}


@on("equinox")
def test_equinox_gets_keys_and_one_sample(kit):
    def make(**fixed):
        def forward(self, x, key):
            return self.drop(self.fc(x), key=key, **fixed)

        return kit.module(forward, fc=kit.linear, drop=kit.eqx.nn.Dropout)

    assert "author.evaluation" in check_module(make(), X[0], strict=True).held
    assert findings(check_module, make(inference=False), X[0]) == {("evaluation", "drop")}


@on("equinox")
def test_what_a_tree_neither_shares_nor_lists(kit):
    layer = kit.linear()
    tied = kit.module(lambda s, x: s.b(s.a(x)), a=lambda: layer, b=lambda: layer)
    assert warned(tied, X[0]) == {("names", "b.weight")}
    hidden = with_mid(kit, lambda s, h: s.blocks[0](h), blocks=lambda: deque([kit.linear()]))
    assert findings(check_module, hidden, X[0]) == {("registered", "mid.blocks")}


@on("flax")
def test_a_flax_module_that_is_no_pytree(kit):
    class Plain(kit.nnx.Module, pytree=False):
        def __init__(self):
            self.layers = [kit.linear()]

        def __call__(self, x):
            return self.layers[0](x)

    assert "author.reached" in check_module(Plain(), X, strict=True).held


@on("equinox")
def test_a_module_may_be_a_value_that_the_forward_makes(kit):
    class Shift(kit.eqx.Module):
        offset: object

        def __call__(self, x):
            return Shift(x + self.offset)

    model = kit.module(lambda s, x: Shift(s.fc(x))(x), fc=kit.linear)
    assert "author.reached" in check_module(model, X[0], strict=True).held


@on("flax", "equinox")
def test_layers_that_a_transform_rebuilds_are_the_models_own(kit):
    jit = kit.nnx.jit if hasattr(kit, "nnx") else kit.eqx.filter_jit
    mixes = jit(lambda layer, h: layer(h))
    model = with_mid(kit, lambda s, h: mixes(s.fc, h), fc=kit.linear)
    assert "author.registered" in check_module(model, X, strict=True).held
