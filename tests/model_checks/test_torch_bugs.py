"""Warnings, `fresh=`, `optimizer=` and the harder findings, on PyTorch's objects."""

import importlib
import random
from functools import partial
from types import SimpleNamespace

import pytest

from conformance import check_function, check_module
from tests.model_checks.support import cases, findings, warned

pytestmark = pytest.mark.framework("torch")


@cases("torch_bugs", "WARNED")
def test_a_bug_is_warned_of_at_the_layer_where_it_starts(bugs, name):
    build, expected = bugs.WARNED[name]
    assert warned(build(), bugs.X) == expected


@cases("torch_bugs", "QUIET")
def test_a_sound_twin_passes_a_strict_check(bugs, name):
    build = bugs.QUIET[name]
    assert "author.fresh" in check_module(build(), bugs.X, strict=True, fresh=build).held


@cases("torch_bugs", "FOUND")
def test_sure_harm_is_a_finding(bugs, name):
    build, expected = bugs.FOUND[name]
    assert findings(check_module, build(), bugs.X) == expected


@pytest.fixture
def unsaved(torch):
    return importlib.import_module("tests.model_checks.torch_unsaved")


@cases("torch_unsaved", "NOT_RESUMED")
def test_what_a_checkpoint_lacks_is_named(bugs, unsaved, name):
    build = unsaved.NOT_RESUMED[name]
    with pytest.raises(AssertionError, match=f"author.fresh: `mid.* differ in `mid.{name}`"):
        check_module(build(), bugs.X, fresh=build)


def test_a_persistent_buffer_is_resumed(bugs, unsaved):
    build = partial(unsaved.adds_kept, persistent=True)
    assert check_module(build(), bugs.X, fresh=build).held


def test_noise_that_no_seed_repeats_leaves_evaluation_to_be_compared(bugs):
    def make(shift=0):
        return bugs.after(lambda s, h: h + shift + s.training * random.SystemRandom().random())

    assert "author.fresh" in check_module(make(), bugs.X, fresh=make).not_judged
    assert findings(check_module, make(1), bugs.X, fresh=make) == {("fresh", "mid")}


def test_a_statistic_of_the_first_batch_is_not_resumed(torch, bugs):
    def centres(self, x):
        self.centre = x.mean(0) if self.centre is None else self.centre
        return self.fc(x - self.centre)

    def make():
        return bugs.module(centres, fc=torch.nn.Linear(4, 2), centre=None)

    assert findings(check_module, make(), bugs.X, fresh=make) == {("fresh", ""), ("no-trace", "")}


@pytest.mark.parametrize("part", ["stem", "mid", "head"])
def test_a_part_that_is_frozen_in_one_instance_only_is_no_difference(bugs, part):
    def make():
        return bugs.after(lambda s, h: h)

    model = make()
    model.get_submodule(part).requires_grad_(False)
    assert "author.fresh" in check_module(model, bugs.X, fresh=make).held


def test_an_input_inside_a_dict_or_an_object_is_watched(torch, bugs):
    def replaces(self, batch):
        batch["x"] = batch["x"] / 255
        return self.fc(batch["x"])

    def adds(self, batch):
        batch["out"] = self.fc(batch["x"])
        return batch

    fc, overwritten = torch.nn.Linear(4, 2), {("second-step", "")}
    assert warned(bugs.module(replaces, fc=fc), ({"x": bugs.X},)) == overwritten
    assert check_module(bugs.module(adds, fc=fc), ({"x": bugs.X},), strict=True).held
    scales = bugs.module(lambda s, batch: s.fc(batch.x.clamp_(min=0)), fc=fc)
    assert findings(check_module, scales, SimpleNamespace(x=bugs.X.clone())) == overwritten


def test_an_operator_that_has_never_been_called_is_pure(bugs):
    assert "author.pure" in check_function(bugs.square_operator("new", 2), [bugs.X]).held


def test_fresh_must_make_a_new_model(bugs):
    model = bugs.net()
    with pytest.raises(TypeError, match="function that makes"):
        check_module(model, bugs.X, fresh=bugs.net())
    with pytest.raises(ValueError, match="new instance"):
        check_module(model, bugs.X, fresh=lambda: model)


def test_nan_leaves_no_comparison_held(bugs):
    result = check_module(bugs.FOUND["NaN weight"][0](), bugs.X, waive={"author.finite": "*"})
    assert {"author.round-trip", "author.evaluation", "author.copy"} <= set(result.not_judged)


@pytest.mark.parametrize("count", [2, 64])
@pytest.mark.parametrize("seed", range(5))
def test_an_idle_expert_is_a_warning_and_an_unused_layer_beside_it_a_finding(
    torch, bugs, count, seed
):
    torch.manual_seed(seed)
    model, x = bugs.experts(count), torch.randn(1, 4)
    idle = {path for duty, path in warned(model, x) if duty == "reached"}
    assert len(idle) == count - 1 and all("experts" in path for path in idle)
    model.mid.spare = torch.nn.Linear(4, 4, bias=False)
    assert findings(check_module, model, x) == {("reached", "mid.spare.weight")}


def test_a_layer_for_an_optional_input_is_a_warning_unless_it_is_detached(torch, bugs):
    def forward(self, x, image=None):
        h = x + self.cut(self.scale)
        return h if image is None else h + self.tower(image)

    scale = torch.nn.Parameter(torch.zeros(4))
    model = bugs.module(forward, scale=scale, tower=torch.nn.PReLU(), cut=torch.clone)
    assert warned(model, bugs.X) == {("reached", "tower.weight")}
    model.cut = torch.detach
    assert findings(check_module, model, bugs.X) == {("reached", "scale")}


def test_a_layer_behind_a_switch_is_a_warning(torch, bugs):
    model = bugs.module(lambda self, x, fine=False: self.fc(x) if fine else x, fc=torch.nn.PReLU())
    assert warned(model, bugs.X) == {("reached", "fc.weight")}


def test_a_head_for_another_task_is_a_warning(torch, bugs):
    heads = torch.nn.ModuleDict({"a": torch.nn.PReLU(), "b": torch.nn.PReLU()})
    model = bugs.module(lambda self, x, task: self.heads[task](x), heads=heads)
    assert warned(model, (bugs.X, "a")) == {("reached", "heads.b.weight")}


def test_a_cluster_of_rare_classes_is_a_warning(torch, bugs):
    model = torch.nn.AdaptiveLogSoftmaxWithLoss(4, 100, [4, 50], div_value=2)
    idle = warned(model, (bugs.X[:2], torch.tensor([0, 1])))
    assert idle == {("reached", "tail")}


def test_a_global_layer_keeps_its_gradients(torch, bugs):
    bugs.OUTSIDE.bias.grad = torch.ones(4)
    findings(check_module, bugs.FOUND["global layer"][0](), bugs.X)
    assert bugs.OUTSIDE.weight.grad is None and bugs.OUTSIDE.bias.grad.tolist() == [1] * 4


def test_noise_from_a_generator_of_its_own_is_no_finding(torch, bugs):
    def noisy(self, h):
        return h + torch.randn(4, generator=self.source) * self.training

    def make():
        return bugs.after(noisy, source=torch.Generator().manual_seed(next(seeds)))

    seeds = iter(range(99))
    assert warned(make(), bugs.X, fresh=make) == {("fresh", "mid")}


def test_the_optimizer_holds_each_live_parameter_once(torch, bugs):
    model = bugs.after(lambda self, h: h)
    model.stem.requires_grad_(False)
    mid, head = (torch.optim.SGD(each.parameters()) for each in (model.mid, model.head))
    assert "author.optimizer" in check_module(model, bugs.X, optimizer=[mid, head]).held
    also = torch.optim.SGD([model.head.bias])
    twice = findings(check_module, model, bugs.X, optimizer=[mid, head, also])
    assert twice == {("optimizer", "head.bias")}
    model.head = torch.nn.Linear(4, 2, bias=False)
    replaced = findings(check_module, model, bugs.X, optimizer=[mid, head])
    assert replaced == {("optimizer", "head.weight")}
    with pytest.raises(TypeError, match="takes optimizers"):
        check_module(model, bugs.X, optimizer=model.parameters())


def test_samples_may_lie_along_the_second_axis(torch):
    assert "author.independent" in check_module(torch.nn.GRU(4, 3), torch.randn(5, 2, 4)).held


def test_a_forgotten_batch_first_is_never_held(torch, bugs):
    def recurrent(pick, **options):
        return bugs.module(lambda s, x: pick(s.rnn(x)[0]), rnn=torch.nn.GRU(4, 6, **options))

    x = torch.randn(2, 5, 4)
    with pytest.raises(AssertionError, match=r"author.independent: `rnn`.*batch_first=True"):
        check_module(recurrent(lambda h: h[:, -1]), x)
    # This one is right if the example has time first.
    either = recurrent(lambda h: h)
    assert warned(either, x) == {("independent", "rnn")}
    assert findings(check_module, either, x, batch_axis=0) == {("independent", "rnn")}
    assert "author.independent" in check_module(either, x, batch_axis=1, strict=True).held
    sound = recurrent(lambda h: h[:, -1], batch_first=True)
    assert "author.independent" in check_module(sound, x, strict=True).held


def test_a_compiled_model_that_has_trained_raises_no_alarm(torch, bugs):
    model = torch.compile(bugs.net(), backend="aot_eager")
    model(bugs.X).sum().backward()
    check_module(model, bugs.X, strict=True)
    model(bugs.X).sum().backward()


def test_a_jagged_input_raises_no_alarm(torch, bugs):
    rows = torch.nested.nested_tensor([bugs.X, bugs.X[:2]], layout=torch.jagged)
    assert "author.reached" in check_module(torch.nn.Linear(4, 2), rows, strict=True).held


def test_a_model_need_have_no_backward_in_evaluation_mode(bugs):
    broken = bugs.function(lambda ctx, x: x.clone(), lambda ctx, g: 1 / 0)
    model = bugs.after(lambda self, h: h if self.training else broken.apply(h))
    check_module(model, bugs.X.clone().requires_grad_(), strict=True)


def test_a_custom_op_is_checked(torch, bugs):
    for operator in (bugs.RIGHT_OPERATOR, torch.ops.author_tests.right):
        assert len(check_function(operator, [bugs.X]).held) == 2
    assert findings(check_function, bugs.WRONG_OPERATOR, [bugs.X]) == {("gradient", "inputs[0]")}


def test_complex_gradients_are_checked(torch, bugs):
    def times(backward):
        return bugs.function(lambda ctx, x: x * (1 + 2j), lambda ctx, g: backward(g))

    z, wrong = torch.complex(bugs.X, bugs.X.flip(0)), {("gradient", "inputs[0]")}
    assert len(check_function(times(lambda g: g * (1 - 2j)), [z]).held) == 2
    assert findings(check_function, times(lambda g: g * (1 + 2j)), [z]) == wrong
    assert len(check_function(times(lambda g: (g * (1 - 2j)).real), [bugs.X]).held) == 2
    assert findings(check_function, times(lambda g: g.real), [bugs.X]) == wrong


def test_a_backward_must_take_any_layout(bugs):
    def identity(backward):
        return bugs.function(lambda ctx, x: x.clone(), lambda ctx, g: backward(g))

    viewing = identity(lambda g: g.view(-1).view(g.shape))
    assert findings(check_function, viewing, [bugs.X]) == {("gradient", "backward")}
    misreading = identity(lambda g: g.as_strided(g.shape, (1,)))
    assert findings(check_function, misreading, [bugs.X[0]]) == {("gradient", "inputs[0]")}
