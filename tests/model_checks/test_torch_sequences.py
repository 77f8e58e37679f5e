"""Padding, causality, caches, traces, slopes and precision, on PyTorch's objects."""

import importlib
import io
import sys
from functools import partial

import pytest

from conformance import check_module
from tests.model_checks.support import cases, findings, warned

pytestmark = pytest.mark.framework("torch")


@pytest.fixture
def models(torch):
    return importlib.import_module("tests.model_checks.torch_sequences")


@cases("torch_sequences", "PAIRS")
def test_a_bug_is_found_at_the_layer_where_it_starts(models, name):
    build, example, options, duty, path = models.PAIRS[name]
    assert findings(check_module, build(False), example, **options) == {(duty, path)}


@cases("torch_sequences", "PAIRS")
def test_the_mended_model_passes_that_check_and_all_others(models, name):
    build, example, options, duty, _ = models.PAIRS[name]
    result = check_module(build(True), example, fresh=partial(build, True), strict=True, **options)
    assert f"author.{duty}" in result.held


@pytest.mark.parametrize("maker", ["empty", "Tensor"])
def test_memory_that_is_never_filled_is_found_in_a_new_instance(torch, models, maker):
    make = partial(models.empty, False, getattr(torch, maker))
    with pytest.raises(AssertionError, match=r"author.initialised: `mid.bias` is made empty"):
        check_module(models.empty(True), models.X, fresh=make)
    assert not torch.are_deterministic_algorithms_enabled()
    make = partial(models.empty, True)
    assert "author.initialised" in check_module(make(), models.X, fresh=make).held


def test_addresses_in_a_parameter_are_warned_of_without_a_new_instance(torch, models):
    model = models.empty(True)
    model.mid.bias.data = torch.tensor([0x7F3A_1234_5678, 0]).view(torch.float32)
    assert warned(model, models.X) == {("initialised", "mid.bias")}


def test_a_tensor_that_a_build_on_the_meta_device_leaves_unset(models):
    make, example = partial(models.scaled, True), models.X
    found = findings(check_module, make(), example, initialise=models.initialiser(False))
    assert found == {("initialised", "mid.scale")}
    result = check_module(make(), example, fresh=make, initialise=models.initialiser(True))
    assert "author.initialised" in result.held
    model = make()
    type(model).init_weights = models.initialiser(False)
    assert warned(model, example) == {("initialised", "mid.scale")}
    assert not model.mid.scale.isnan().any()


def test_a_part_that_is_detached_is_warned_of(models):
    model = models.after_stem(lambda s, h: h + h.tanh().detach())
    assert warned(model, models.X) == {("slope", "mid")}


def test_a_mask_that_fits_two_inputs_is_never_passed_on_the_wrong_one(torch, models):
    def forward(self, query, document, attention_mask):
        return self.mid(query, document, document)[0]

    model = models.module(forward, mid=torch.nn.MultiheadAttention(4, 2, batch_first=True))
    query, document = models.SEQUENCES, models.SEQUENCES.flip(2)
    result = check_module(model, (query, document, models.REAL))
    assert "another length" in result.not_tried["author.padding"]
    assert findings(check_module, model, (query[:, :5], document, models.REAL)) == {
        ("padding", "mid")
    }


def test_without_a_convention_the_result_says_what_to_pass(models):
    result = check_module(models.padded_by("gaps")(False), (models.SEQUENCES, ~models.REAL))
    for duty, argument in {"padding": "mask=", "causal": "causal=", "cache": "step="}.items():
        assert argument in result.not_tried[f"author.{duty}"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mask": "gap"}, ValueError, "names no tensor of the example: it has 'x', '0', 'gaps'"),
        ({"mask": "gaps"}, ValueError, 'all padding; if it means the reverse, pass mask="~gaps"'),
        ({"mask": "x"}, ValueError, "`x` holds neither a length"),
        ({"mask": [1]}, TypeError, "mask= takes the name or position"),
        ({"causal": True, "time_axis": 5}, ValueError, "time_axis=5 is no axis"),
        ({"half": "float8"}, TypeError, "half= takes"),
        (
            {"step": lambda model, piece, cache: model(piece)},
            ValueError,
            "author.cache: make call= give",
        ),
    ],
)
def test_a_wrong_option_gets_its_repair(models, options, error, message):
    with pytest.raises(error, match=message):
        check_module(models.padded_by("gaps")(True), (models.SEQUENCES, ~models.REAL), **options)


def test_the_example_may_be_numpy_arrays(models):
    example = models.SEQUENCES.double().numpy(), models.REAL.numpy()
    assert findings(check_module, models.pooling(False), example) == {("padding", "mid")}


def test_a_forward_that_wants_numpy_arrays_gets_them(torch, models):
    model = models.module(lambda s, x: s.fc(torch.from_numpy(x)), fc=torch.nn.Linear(4, 2))
    assert "author.reached" in check_module(model, models.X.numpy()).held


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_on_a_terminal_alone(models, monkeypatch, is_terminal):
    monkeypatch.setattr("conformance.model_checks.verdict._PATIENCE", -1)
    monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
    screen.isatty = lambda: is_terminal
    check_module(models.squeezing(True), models.X)
    assert ("author.slope" in screen.getvalue()) == is_terminal
    assert not screen.getvalue().rpartition("\r\x1b[K")[2]
