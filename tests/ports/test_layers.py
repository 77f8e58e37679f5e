"""Which layer is named, and which cause, between two models of the reference."""

import numpy as np
import pytest

import reference as nn
from conformance import check_port
from reference import functional as F
from tests.model_checks.models import layer
from tests.model_checks.support import findings
from tests.ports.support import X, linear, network

OTHER_NAMES = {name: name.upper() for name in ("stem", "norm", "mlp", "up", "down", "head")}
MISTAKES = {
    "epsilon": ({"epsilon": 1e-5}, "norm", "epsilon of 1e-05"),
    "a tiny epsilon": ({"epsilon": 1e-7}, "norm", "on a small input"),
    "GELU": ({"gelu": "tanh"}, "mlp", "use the tanh form of GELU, and the original exact GELU"),
    "transposed": ({"stem": linear("stem", np.transpose)}, "stem", "seems to be transposed"),
    "reshaped": ({"down": linear("down", lambda w: w.reshape(16, 8).T)}, "mlp.down", "reshaped"),
    "no residual": ({"skip": 0}, "mlp", "compare the two layers' code"),
}


@pytest.mark.parametrize("names", [None, OTHER_NAMES])
def test_a_sound_port_passes(names):
    result = check_port(network(), network(names=names), X, strict=True)
    assert result.held == ["author.port", "author.port-weights"]
    assert not result.unpaired and not result.table


@pytest.mark.parametrize("names", [None, OTHER_NAMES])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_with_its_layer_and_cause(mistake, names):
    settings, path, cause = MISTAKES[mistake]
    with pytest.raises(AssertionError, match=cause) as caught:
        check_port(network(), network(names=names, **settings), X)
    result = caught.value.result
    assert {duty: [x.path for x in found] for duty, found in result.broken.items()} == {
        "author.port": [path]
    }
    assert [row.split()[0] for row in result.table if "<-" in row] == [path]


def test_a_weight_that_was_not_loaded():
    port = network(up=nn.Linear(8, 16))
    assert findings(check_port, network(), port, X) == {
        ("port", "mlp.up"),
        ("port-weights", "mlp.up.weight"),
        ("port-weights", "mlp.up.bias"),
    }


def test_a_part_that_the_example_does_not_run_is_missed_too():
    original = network()
    original.pooler = linear("stem", lambda weight: weight + 1)
    assert findings(check_port, original, network(), X) == {("port-weights", "pooler.weight")}
    assert check_port(original, network(), X, waive={"author.port-weights": "pooler"}).waived


def test_other_bounds_between_layers_are_no_mistake_and_hide_none():
    def original():
        return layer(
            lambda s, t, x: s.head(F.relu(s.stem(x))), stem=linear("stem"), head=linear("head")
        )

    def port(head):
        fused = layer(lambda s, t, x: F.relu(x @ t.var(s.w).T + t.var(s.b)))
        fused.w, fused.b = map(nn.Parameter, linear("stem").state_dict().values())
        return layer(lambda s, t, x: s.head(s.stem(x)), stem=fused, head=head)

    result = check_port(original(), port(linear("head")), X, strict=True)
    assert result.unpaired == ["stem"] and "for want of a partner: stem" in str(result)
    wrong = port(linear("head", lambda weight: weight[::-1]))
    assert findings(check_port, original(), wrong, X) == {("port", "head")}


def test_a_layer_that_is_a_function_in_the_port_is_still_named():
    original = nn.Sequential(linear("stem"), nn.ReLU(), linear("head"))
    port = layer(lambda s, t, x: s.b(F.gelu(s.a(x))), a=linear("stem"), b=linear("head"))
    with pytest.raises(AssertionError, match=r"`1` is off .* exact GELU, and the original ReLU"):
        check_port(original, port, X)


def test_a_layer_of_the_same_name_with_another_size():
    images = np.random.default_rng(0).normal(size=(1, 2, 8, 8))
    original, port = (nn.Sequential(nn.MaxPool2d(size), nn.AdaptiveAvgPool2d(1)) for size in (2, 4))
    assert findings(check_port, original, port, images) == {("port", "0")}


def test_outputs_in_another_order_are_not_the_same():
    reverse = lambda model, x: model(x)[:, ::-1]  # noqa: E731
    with pytest.raises(AssertionError, match="in another order"):
        check_port(network(), network(), X, port_call=reverse)


def test_a_size_at_which_they_differ_is_tried():
    def pooling(pad):
        return layer(lambda s, t, x: x.sum(1) / (x.shape[1] + pad * (x.shape[1] % 2)))

    with pytest.raises(AssertionError, match="with one position less"):
        check_port(pooling(0), pooling(1), X)


def test_renames_pair_what_nothing_else_does():
    port = network(
        names=OTHER_NAMES, stem=layer(lambda s, t, x: s.a(x), a=nn.Sequential(nn.Tanh()))
    )
    with pytest.raises(AssertionError, match=r"stem +STEM .*<-"):
        check_port(network(), port, X, renames={"stem": "STEM"})
    with pytest.raises(ValueError, match="cannot rename 'trunk'"):
        check_port(network(), port, X, renames={"trunk": "STEM"})


def test_neither_model_is_written_to():
    models = [nn.Sequential(linear("stem"), nn.BatchNorm1d(8), nn.Dropout()) for _ in range(2)]
    before = [model.state_dict() for model in models]
    assert "author.port" in check_port(*models, X).held
    for model, state in zip(models, before, strict=True):
        assert model.training()
        np.testing.assert_equal(model.state_dict(), state)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((network(), network(), X[:, :5]), ValueError, "the original doesn't take the example"),
        ((network(), nn.Linear(5, 2), X), ValueError, "the port doesn't take .* pass port_call="),
        ((network(), object(), X), TypeError, "object derives neither"),
        ((network(), network()), TypeError, "pass example_input"),
    ],
)
def test_bad_input_gets_one_line(arguments, error, message):
    with pytest.raises(error, match=message) as caught:
        check_port(*arguments)
    assert "\n" not in str(caught.value)
