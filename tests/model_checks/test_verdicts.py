"""What raises and what only warns, what is never blamed on the model, and how it is said."""

import copy
import importlib
import json
import re

import pytest

from conformance import check_module
from tests.model_checks.support import findings, warned

pytestmark = pytest.mark.framework("torch")


def test_an_optional_argument_excuses_only_a_layer_that_code_names(torch, bugs):
    def forward(self, x, mask=None):
        return self.fc(x) if mask is None else self.fc(self.masked(x))

    model = bugs.module(forward, fc=torch.nn.Linear(4, 2), masked=torch.nn.Linear(4, 4))
    assert warned(model, bugs.X) == {("reached", "masked")}
    model.dead = torch.nn.Linear(4, 4)
    assert findings(check_module, model, bugs.X) == {("reached", "dead")}


@pytest.mark.parametrize("name", ["norm", "out_proj", "stem"])
def test_a_word_that_is_alike_names_no_layer(torch, bugs, name):
    def forward(self, x, mask=None):
        return {"out": self.fc(x) / x.norm(dim=1, keepdim=True)}["out"]

    model = bugs.inside(forward, **{name: torch.nn.Linear(4, 4)})
    assert findings(check_module, model, bugs.X) == {("reached", f"mid.{name}")}


def test_a_layer_may_be_named_by_an_argument_or_by_a_parent(torch, bugs):
    heads = {"a": torch.nn.Linear(4, 2), "b": torch.nn.Linear(4, 2)}
    model = bugs.module(lambda self, x, task: getattr(self, task)(x), **heads)
    assert warned(model, (bugs.X, "a")) == {("reached", "b")}
    outer = bugs.module(lambda s, x, fine=None: s.both.b(x) if fine else s.both.a(x))
    outer.both = bugs.module(None, **heads)
    assert warned(outer, bugs.X) == {("reached", "both.b")}


def test_other_inputs_hide_no_mixing(torch, bugs):
    x, mixes = torch.randn(3, 5, 4), {("independent", "")}
    layers = {"fc": torch.nn.Linear(4, 4), "places": torch.nn.Embedding(5, 4)}
    model = bugs.module(lambda s, x, ids: (s.fc(x) + s.places(ids)).softmax(0), **layers)
    assert findings(check_module, model, (x, torch.arange(5))) == mixes
    rnn = torch.nn.GRU(4, 6, batch_first=True)
    model = bugs.module(lambda s, x, state: s.rnn(x, state)[0].softmax(0), rnn=rnn)
    assert findings(check_module, model, (x, torch.randn(1, 3, 6))) == mixes
    model = bugs.module(lambda s, x, other: s.fc(x) + other.mean(0), fc=layers["fc"])
    assert warned(model, (x, x.flip(0))) == mixes
    assert findings(check_module, model, (x, x.flip(0)), batch_axis=0) == mixes


def test_a_reshape_that_takes_unequal_batches_is_no_mixing(torch, bugs):
    def attends(self, memory, query):
        keys = self.fc(memory).view(len(query), -1, 4)
        return keys, (query @ keys.mT).softmax(-1) @ keys

    model = bugs.module(attends, fc=torch.nn.Linear(4, 4))
    example = (torch.randn(2, 6, 4), torch.randn(2, 3, 4))
    assert "author.independent" in check_module(model, example, strict=True).held


def test_a_part_that_passes_this_example_on_is_no_finding(torch, bugs):
    def adapts(self, x, image):
        return x if image is None else x + self.fc(image)

    adapter = bugs.module(adapts, fc=torch.nn.Linear(4, 4))
    model = bugs.after(lambda s, h: s.adapter(h, None), adapter=adapter)
    assert warned(model, bugs.X) == {("reached", "mid.adapter")}
    model = bugs.after(lambda s, h: (s.att(h, h, h), h)[1], att=torch.nn.MultiheadAttention(4, 1))
    assert findings(check_module, model, bugs.X) == {("reached", "mid.att")}
    shapes = torch.nn.Embedding(3, 4, padding_idx=0)
    model = bugs.after(lambda s, h: h + s.shapes(torch.zeros(len(h)).long()), shapes=shapes)
    assert warned(model, bugs.X) == {("finite", "mid.shapes")}


def test_rows_that_belong_together_are_no_finding(torch, bugs):
    def pooled(self, x, graph):
        return self.fc(x) + torch.zeros(2, 4).index_add(0, graph, x)[graph]

    fc, edges = torch.nn.Linear(4, 4), torch.tensor([[0, 1, 1], [1, 0, 4]])
    graphs = torch.tensor([0, 0, 1, 1, 1])
    assert warned(bugs.module(pooled, fc=fc), (bugs.X, graphs)) == {("independent", "")}
    model = bugs.module(lambda s, x, e: s.fc(x).index_add(0, e[1], x[e[0]]), fc=fc)
    result = check_module(model, bugs.X, call=lambda m, x: m(x, edges), strict=True)
    assert "as in a graph" in result.not_tried["author.independent"]
    losses = torch.nn.CrossEntropyLoss(reduction="none")
    result = check_module(fc, bugs.X, call=lambda m, x: losses(m(x), graphs), strict=True)
    assert "author.independent" in result.held


def test_a_target_network_warns_and_a_copy_that_was_forgotten_raises(torch, bugs):
    model = bugs.after(lambda s, h: h)
    model.mid.target = copy.deepcopy(model.mid.fc)
    assert findings(check_module, model, bugs.X) == {("reached", "mid.target")}
    model.mid.target.eval()
    assert warned(model, bugs.X) == {("reached", "mid.target")}


def test_a_wrong_backward_raises_and_a_deliberate_one_warns(torch, bugs):
    wrong_sign = bugs.applying(bugs.square(-2).apply)
    assert findings(check_module, wrong_sign, bugs.X) == {("functions", "mid")}
    reversal = bugs.function(lambda ctx, x: x.view_as(x), lambda ctx, g: -g)
    straight_through = bugs.function(lambda ctx, x: (x * 9).round(), lambda ctx, g: g)
    for function in (reversal, straight_through):
        assert warned(bugs.applying(function.apply), bugs.X) == {("functions", "mid")}


@pytest.mark.parametrize("forward", ["s, x", "s, x, mask=None"])
def test_a_forward_that_raises_in_training_is_never_green(torch, bugs, forward):
    model = bugs.module(eval(f"lambda {forward}: s.fc(x) * (1 / (not s.training))"))
    model.fc = torch.nn.Linear(4, 2)
    assert findings(check_module, model, bugs.X) == {("modes", "")}


def test_a_forward_that_needs_labels_asks_for_them(torch, bugs):
    def forward(self, x, labels=None):
        return (
            torch.nn.functional.cross_entropy(self.fc(x), labels) if self.training else self.fc(x)
        )

    with pytest.raises(ValueError, match="such as targets, add that, or pass call="):
        check_module(bugs.module(forward, fc=torch.nn.Linear(4, 2)), bugs.X)


def test_a_plain_tensor_asks_for_fresh(torch, bugs):
    def make():
        return bugs.after(
            lambda s, h: h + s.table.to(h), table=torch.arange(4.0), idle=torch.ones(4)
        )

    with pytest.warns(UserWarning, match="`mid.table` is a plain tensor .* pass fresh="):
        result = check_module(make(), bugs.X)
    assert [each.path for each in result.warnings["author.fresh"]] == ["mid.table"]
    assert "author.fresh" in check_module(make(), bugs.X, fresh=make, strict=True).held


def test_each_check_that_was_not_tried_names_its_argument(torch, bugs):
    result = check_module(torch.nn.Linear(4, 2), bugs.X[:1])
    wanted = {"fresh": "fresh=", "optimizer": "optimizer=", "independent": "batch_axis="}
    wanted |= {"initialised": "fresh=", "half": "half=", "second-order": "second_order="}
    assert set(result.not_tried) == {f"author.{duty}" for duty in wanted}
    for duty, argument in wanted.items():
        assert argument in result.not_tried[f"author.{duty}"]
        assert re.search(f"not tried: .*author.{duty}", str(result))
        assert f"author.{duty}" not in result.held


def test_the_callers_autocast_and_caches_accuse_nobody(torch, bugs):
    def make():
        return torch.nn.Sequential(
            torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(4, 4)), bugs.net()
        )

    for context in (torch.autocast("cpu"), torch.nn.utils.parametrize.cached()):
        with context:
            model = make().eval()
            before = model(bugs.X)
            assert "author.fresh" in check_module(model, bugs.X, fresh=make, strict=True).held
            assert torch.equal(model(bugs.X), before)


class Cache:
    def __init__(self, keys):
        self.keys = keys


def test_a_cache_in_the_example_may_grow(torch, bugs):
    def forward(self, x, past_key_values):
        past_key_values.keys = torch.cat([past_key_values.keys, self.fc(x)[:, None]], 1)
        return past_key_values.keys.mean(1), past_key_values

    model, cache = bugs.module(forward, fc=torch.nn.Linear(4, 4)), Cache(torch.randn(5, 2, 4))
    result = check_module(model, {"x": bugs.X, "past_key_values": cache}, strict=True)
    assert "author.evaluation" in result.held and cache.keys.shape == (5, 2, 4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_rounding_that_a_deep_network_blows_up_is_no_finding(torch, bugs, dtype):
    def block(self, x):
        # As a kernel does that sums in another order at each call and for each size of batch.
        rounding = torch.finfo(x.dtype).eps * (hash(os_noise()) % 3 - 1)
        return torch.sin(4 * self.fc(x * (1 + rounding)))

    os_noise = importlib.import_module("secrets").token_bytes
    blocks = [bugs.module(block, fc=torch.nn.Linear(4, 4)) for _ in range(3)]
    for each in blocks:
        torch.nn.init.orthogonal_(each.fc.weight, 2)
    model = torch.nn.Sequential(*blocks * 6).to(getattr(torch, dtype))
    result = check_module(model, bugs.X.to(getattr(torch, dtype)))
    assert not result.warnings
    assert "author.evaluation" in result.not_judged


def test_a_distribution_trains_the_layers_behind_its_density(torch, bugs):
    class Lazy(torch.distributions.Distribution):
        def __init__(self, layer, mean):
            super().__init__(validate_args=False)
            self.layer, self.mean_ = layer, mean

        def sample(self):
            return torch.randn_like(self.mean_)

        def log_prob(self, value):
            return -(self.layer(value) - self.mean_).square().sum(1)

    layers = {"fc": torch.nn.Linear(4, 4), "warp": torch.nn.Linear(4, 4)}
    model = bugs.module(lambda s, x: Lazy(s.warp, s.fc(x)), **layers)
    assert "author.reached" in check_module(model, bugs.X, strict=True).held


@pytest.mark.parametrize("flag", [False, True])
def test_a_codebook_that_learns_by_a_moving_average_is_not_frozen(torch, bugs, flag):
    def quantize(self, h):
        if self.training:
            self.counts += 1
            self.codes.data.lerp_(h.detach().mean(0), 0.1)
        return h + (self.codes - h).detach() / 2

    book = bugs.module(quantize, codes=torch.nn.Parameter(torch.ones(4), requires_grad=flag))
    book.register_buffer("counts", torch.zeros(4))
    assert check_module(torch.nn.Sequential(torch.nn.Linear(4, 4), book), bugs.X, strict=True).held


def test_call_reaches_what_the_forward_does_not(torch, bugs):
    def value(self, x):
        return self.critic(x)

    layers = {"actor": torch.nn.Linear(4, 2), "critic": torch.nn.Linear(4, 1)}
    model = bugs.module(lambda s, x: s.actor(x), {"value": value}, **layers)
    assert warned(model, bugs.X) == {("reached", "critic")}
    result = check_module(model, bugs.X, call=lambda m, x: (m(x), m.value(x)), strict=True)
    assert "author.reached" in result.held
    with pytest.raises(TypeError, match="call= takes a function"):
        check_module(model, bugs.X, call=model)


def test_one_cause_is_one_line_and_the_last_line_accepts_it(torch, bugs):
    def block():
        return bugs.after(lambda s, h: h.repeat(1, 2)[:, :4], spare=torch.nn.PReLU()).mid

    tower = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(51)))
    model = bugs.after(lambda s, h: torch.nn.functional.dropout(s.blocks(h)), tower=tower)
    model.mid.blocks = torch.nn.Sequential(*(block() for _ in range(9)))
    with pytest.raises(AssertionError) as caught:
        check_module(model, bugs.X)
    lines = str(caught.value).splitlines()
    assert sum("author.reached: " in line for line in lines) == 1
    assert "mid.tower" in {each.path for each in caught.value.result.broken["author.reached"]}
    waive = json.loads(lines[-1].partition("waive=")[2])
    assert sum(map(len, waive.values())) == 3
    assert not check_module(model, bugs.X, waive=waive).unused_waivers


@pytest.mark.parametrize("name", ["harness.model.fingerprint", "harness.tracing.arguments_of"])
def test_a_bug_of_the_checkers_is_no_verdict(bugs, monkeypatch, name):
    monkeypatch.setattr(f"conformance.model_checks.{name}", lambda _: {}["bug"])
    with pytest.raises(KeyError, match="bug"):
        check_module(bugs.net(), bugs.X)
