"""What Layers promise beyond the clauses."""

import copy
import pickle
from collections import namedtuple

import numpy as np
import pytest

import reference as nn

from .support import Box, Parent, Scale, bits, gradients, tied_pair


def flags(model):
    return [model.requires_grad(), *(each.requires_grad() for _, each in model.named_modules())]


def exercise(model):
    model.load_state_dict(model.state_dict())
    model.freeze()
    model.set_training(False)
    return list(model.state_dict()), nn.summary(model)


@pytest.mark.parametrize("wrap", [nn.Sequential, lambda inner: nn.ForwardHooked(inner, print)])
def test_no_walk_recurses(wrap):
    model = leaf = nn.BatchNorm1d(1)
    for _ in range(3000):
        model = wrap(model)
    keys, _ = exercise(model)
    assert len(keys) == 5 and not leaf.requires_grad() and not leaf.training()


def test_sharing_at_every_level_takes_no_exponential_time():
    model = leaf = nn.Linear(1, 1)
    for _ in range(40):
        model = nn.Sequential(model, nn.ForwardHooked(model, print))
    keys, _ = exercise(model)
    assert keys == ["0." * 40 + "weight", "0." * 40 + "bias"] and not leaf.requires_grad()


def test_a_cycle_through_a_hook_is_harmless():
    model = nn.ModuleList([nn.BatchNorm1d(1, affine=False)])
    model.append(nn.ForwardHooked(model, print))
    keys, _ = exercise(model)
    assert keys == ["0.running_mean", "0.running_var", "0.num_batches_tracked"]


@pytest.mark.parametrize("extra", [nn.ReLU(), nn.ForwardHooked(nn.ReLU(), print)])
def test_plain_and_mixed_models_have_the_same_state(extra):
    norm, pair = nn.BatchNorm1d(2), tied_pair()
    model = Box(a=Box(norm=norm, pair=pair), again=norm, extra=extra, own=pair[1].bias)
    model.a.loop = model
    model.twice = model.own
    names = ["own", "a.norm.weight", "a.norm.bias", "a.pair.0.weight", "a.pair.0.bias"]
    buffers = ["a.norm.running_mean", "a.norm.running_var", "a.norm.num_batches_tracked"]
    assert list(dict(model.named_parameters())) == names
    assert list(dict(model.named_buffers())) == buffers
    assert list(model.state_dict()) == names + buffers
    before, state = bits(model), model.state_dict()
    for array in state.values():
        array.fill(7)
    assert bits(model) == before
    model.load_state_dict(state)
    assert pair[1].weight.value[0, 0] == pair[1].bias.value[0] == norm.running_var[0] == 7


def test_a_layers_own_setter_is_used_by_loads_and_steps():
    class Clamped(nn.Linear):
        def set_parameter(self, name, value):
            super().set_parameter(name, np.maximum(value, 0))

    model = nn.Sequential(Clamped(2, 1, bias=False))
    model.load_state_dict({"0.weight": [[-1, 1]]})
    assert model[0].weight.value.tolist() == [[0, 1]]
    nn.optim.SGD(model, lr=0.5).step(gradients(model))
    assert model[0].weight.value.tolist() == [[0, 0.5]]


def test_hand_written_modules_that_share_an_array_stay_tied():
    shared = np.ones(2, np.float32)
    model = nn.Sequential(Scale(shared), Scale(shared), Scale(shared, fail_on=[2]))
    model.load_state_dict({"0.w": [3, 4]})
    assert model[0].w is model[1].w is model[2].w
    with pytest.raises(RuntimeError, match="the setter broke"):
        model.load_state_dict({"0.w": [5, 6]})
    assert [each.w.tolist() for each in model] == [[3, 4]] * 3


def test_an_interrupt_rolls_a_load_back():
    model = nn.Sequential(nn.BatchNorm1d(2), Scale(fail_on=[1], error=KeyboardInterrupt))
    before = bits(model)
    with pytest.raises(KeyboardInterrupt):
        model.load_state_dict({key: array + 1 for key, array in model.state_dict().items()})
    assert bits(model) == before


def test_an_interrupt_rolls_a_freeze_back():
    model = nn.Sequential(nn.Linear(1, 1), Scale(fail_on=[1], error=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        model.freeze()
    assert flags(model) == [True] * 3


@pytest.mark.parametrize(
    ("update", "named"),
    [
        (nn.Module.freeze, "'0'"),
        (lambda model: model.load_state_dict({"0.w": [0, 0], "1.w": [0, 0]}), "'0.w'"),
    ],
)
def test_a_partial_update_names_what_is_left_and_chains_its_cause(update, named):
    model = nn.Sequential(Scale(fail_on=[2]), Scale(fail_on=[1], error=OSError))
    with pytest.raises(nn.PartialUpdateError, match=f"applied: {named} c.*OSError") as caught:
        update(model)
    assert isinstance(caught.value.__cause__, OSError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_an_inner_partial_freeze_that_the_outer_mends_gives_the_first_error():
    model = nn.Sequential(Parent(nn.Sequential(Scale(fail_on=[2]), Scale(fail_on=[1]))))
    with pytest.raises(RuntimeError, match="the setter broke"):
        model.freeze()
    assert all(flags(model))


def test_a_shared_child_is_restored_after_all_its_parents():
    shared = Scale()
    model = nn.Sequential(Parent(shared), shared, Parent(Parent(shared)), Scale(fail_on=[1]))
    shared.freeze()
    before = flags(model)
    with pytest.raises(RuntimeError):
        model.freeze()
    assert flags(model) == before


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_keeps_ties_cycles_and_flags(clone):
    model = Box(pair=tied_pair(), norm=nn.ForwardHooked(nn.BatchNorm1d(2).eval(), print))
    model.pair[0].freeze()
    model.loop = model
    twin = clone(model)
    assert twin.loop is twin and (bits(twin), flags(twin)) == (bits(model), flags(model))
    assert twin.pair[0].weight is twin.pair[1].weight is not model.pair[0].weight
    assert not twin.pair[1].weight.requires_grad and not twin.norm.training()
    assert not twin.pair[0].weight.value.flags.writeable
    twin.set_requires_grad(True)
    assert twin.pair[1].weight.requires_grad and not model.pair[1].weight.requires_grad


def test_a_shallow_copy_has_its_own_ledgers():
    layer = nn.Linear(1, 1)
    twin = copy.copy(layer)
    twin.bias = None
    assert twin.weight is layer.weight and layer.parameter_count() == 2


def test_properties_and_dir_work_on_a_layer():
    class Aliased(Box):
        head = property(lambda self: self.fc, lambda self, value: setattr(self, "fc", value))

    model = Aliased(head=nn.ReLU())
    assert model.children() == [("fc", model.head)] and "fc" in dir(model)


def test_buffers_keep_integers_and_convert_other_floats():
    model = Box()
    model.register_buffer("count", 0)
    model.register_buffer("mean", np.zeros(1, np.float64))
    model.count += 2**40 + 1
    assert {key: (a.dtype.name, a.tolist()) for key, a in model.state_dict().items()} == {
        "count": ("int64", 2**40 + 1),
        "mean": ("float32", [0]),
    }
    with pytest.raises(nn.InvalidArgumentError, match="int64 cannot represent"):
        model.load_state_dict({"count": np.nan, "mean": [1]})


@pytest.mark.parametrize("make", [nn.ModuleList, lambda modules: nn.Sequential(*modules)])
@pytest.mark.parametrize(
    "edit",
    [
        lambda items, new: items.insert(-1, new),
        lambda items, new: items.extend([new, new]),
        lambda items, new: items.pop(0),
        lambda items, new: items.reverse(),
        lambda items, new: items.clear(),
        lambda items, new: items.__setitem__(-1, new),
        lambda items, new: items.__setitem__(slice(0, 2), [new]),
        lambda items, new: items.__delitem__(slice(None, None, 2)),
    ],
)
def test_sequences_behave_as_lists(make, edit):
    plain, new = [nn.ReLU(), nn.Tanh(), nn.GELU()], nn.Sigmoid()
    container = make(plain)
    edit(plain, new)
    edit(container, new)
    assert container.children() == [(str(index), each) for index, each in enumerate(plain)]
    assert (len(container), new in container) == (len(plain), new in plain)
    assert list(container[1:]) == plain[1:] and type(container[1:]) is type(container)


def test_a_sequence_keeps_its_names_as_positions():
    model = nn.Sequential(nn.ReLU(), last := nn.Tanh())
    with pytest.raises(nn.InvalidArgumentError, match="by position"):
        model.head = nn.ReLU()
    with pytest.raises(nn.InvalidArgumentError, match="must be a Module"):
        model.insert(0, "relu")
    with pytest.raises(IndexError):
        model[2]
    delattr(model, "0")
    assert model.children() == [("0", last)]


def test_a_module_dict_behaves_as_a_dict_but_compares_by_identity():
    relu, tanh = nn.ReLU(), nn.Tanh()
    model = nn.ModuleDict([("keys", relu), ("train", tanh)])
    assert dict(model) == {"keys": relu, "train": tanh} and "train" in model
    assert model.pop("keys") is relu and list(model.eval().keys()) == ["train"]
    assert len({nn.ModuleDict(), nn.ModuleDict()}) == 2


def test_summary_counts_a_shared_parameter_once():
    model = Box(pair=tied_pair(), scale=Scale(), act=nn.ReLU())
    model.scale.freeze()
    assert nn.summary(model) == repr(model)
    assert nn.summary(model).splitlines() == [
        "Box, 10 parameters",
        "  pair: Sequential, 8 parameters",
        "    0: Linear [weight (2, 2), bias (2,)], 6 parameters",
        "    1: Linear [bias (2,), weight tied to pair.0.weight], 2 parameters",
        "  scale: Scale [w (2,)], 2 parameters, frozen",
        "  act: ReLU",
    ]


def test_repr_gives_the_reason_where_summary_refuses():
    model = Box(strays=[])
    model.strays.append(nn.ReLU())
    assert "is a plain list" in repr(model)


def test_predict_evaluates_untracked_and_puts_mixed_modes_back():
    Pair = namedtuple("Pair", "tracked rest")

    class Model(Box):
        def forward(self, tape, input, other, gain=1):
            out = self.drop(input["x"]) * self.weight * gain + other
            return Pair(out.requires_grad, [{"out": out}])

    model = Model(drop=nn.Dropout(1), idle=nn.Dropout().eval(), weight=nn.Parameter(2))
    result = nn.predict(model, {"x": [1, 2]}, 1, gain=10)
    assert result.tracked is False and result.rest[0]["out"].tolist() == [21, 41]
    assert result.rest[0]["out"].flags.writeable
    with pytest.raises(nn.ShapeError):
        nn.predict(model, {"x": [1, 2]}, [1, 2, 3])
    assert (model.training(), model.drop.training(), model.idle.training()) == (True, True, False)


def test_summary_shows_sharing():
    layer = nn.Linear(2, 2)
    rows = nn.summary(nn.Sequential(*[layer] * 3)).splitlines()
    assert rows[2:] == ["  1: Linear, the same as 0", "  2: Linear, the same as 0"]
    assert "weight tied to 0.weight" in nn.summary(tied_pair())
