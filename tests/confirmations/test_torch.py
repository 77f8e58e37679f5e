"""PyTorch's failures, shown with its own API. conformance/remedies has the silent causes."""

import pytest

pytestmark = pytest.mark.framework("torch")
confirms = pytest.mark.confirms


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def pair(torch):
    return torch.nn.ModuleDict({"b": torch.nn.Linear(2, 2), "a": torch.nn.Linear(2, 2)})


def zeros_for(model):
    return {key: value * 0 for key, value in model.state_dict().items()}


def function(torch, backward, forward=lambda x: x * 2):
    methods = {"forward": lambda _, *inputs: forward(*inputs), "backward": lambda _, g: backward(g)}
    members = {name: staticmethod(method) for name, method in methods.items()}
    return type("Custom", (torch.autograd.Function,), members).apply


@confirms("api.module-methods", "api.custom-methods")
def test_the_classes_have_other_methods(torch):
    assert not hasattr(torch.nn.Module, "set_parameter")
    assert not hasattr(torch.autograd.Function, "output_shape")


@confirms("default.mode", "default.unpaired-load", "default.freeze-refused")
def test_the_defaults_do_the_work_themselves(torch):
    module = torch.nn.Module()
    module.w = torch.nn.Parameter(torch.ones(2))
    module.eval().requires_grad_(False).load_state_dict({"w": torch.zeros(2)})
    assert not module.training and not module.w.requires_grad and not module.w.any()


@confirms("load.rollback", "load.full-restore")
def test_a_failed_copy_is_not_rolled_back(pair):
    state = zeros_for(pair)
    state["a.bias"] = state["a.bias"].to("meta")  # which cannot be copied from
    with pytest.raises(RuntimeError, match="While copying"):
        pair.load_state_dict(state)
    assert not pair["b"].weight.any()


@confirms("load.shape", "checkpoint.shape")
def test_one_element_loads_into_a_scalar(torch):
    module = torch.nn.Module()
    module.w = torch.nn.Parameter(torch.tensor(1.0))
    module.load_state_dict({"w": torch.zeros(1)})
    assert module.w == 0


@confirms("load.keys-listed", "load.apply-order")
def test_a_load_goes_in_registration_order(pair):
    order = []
    for name, layer in pair.items():
        layer.register_load_state_dict_pre_hook(lambda *_, name=name: order.append(name))
    with pytest.raises(RuntimeError, match=r"b\.weight.*b\.bias.*a\.weight"):
        pair.load_state_dict({})
    assert order == ["b", "a"]


@confirms("freeze.calls-setters")
def test_a_freeze_bypasses_a_childs_override(torch):
    class Stubborn(torch.nn.Linear):
        def requires_grad_(self, requires_grad=True):
            raise NotImplementedError

    assert not torch.nn.Sequential(Stubborn(1, 1)).requires_grad_(False)[0].weight.requires_grad


@confirms("freeze.next-forward")
def test_a_freeze_acts_on_a_graph_that_is_already_recorded(torch):
    layer = torch.nn.Linear(1, 1)
    loss = layer(torch.ones(1, requires_grad=True)).sum()
    layer.requires_grad_(False)
    loss.backward()
    assert layer.weight.grad is None


@confirms("walk.no-root")
def test_the_root_is_listed(pair):
    assert next(pair.named_modules()) == ("", pair)


@confirms("walk.cycle-everywhere")
def test_a_cycle_overflows_the_stack(pair):
    pair["loop"] = pair
    for call in (pair.state_dict, pair.train):
        with pytest.raises(RecursionError):
            call()


@confirms("walk.deep")
def test_a_long_chain_overflows_the_stack(torch):
    chain = torch.nn.Identity()
    for _ in range(2000):
        chain = torch.nn.Sequential(chain)
    with pytest.raises(RecursionError):
        list(chain.named_modules())


@confirms("custom.host-values", "custom.no-reentry")
def test_a_function_gets_tracked_tensors_and_may_use_autograd(torch):
    seen = []

    def forward(x):
        with torch.enable_grad():
            seen.extend([x.requires_grad, torch.autograd.grad(x * 3, x)[0]])
        return x * 2

    function(torch, None, forward)(torch.ones((), requires_grad=True))
    assert seen == [True, 3]


@confirms("custom.gradient-count")
def test_a_trailing_none_is_accepted(torch):
    x = torch.ones(3, requires_grad=True)
    function(torch, lambda g: (g, None))(x).sum().backward()
    assert x.grad.tolist() == [1, 1, 1]


@confirms("register.names")
def test_assignment_takes_any_name_for_a_module(torch):
    module = torch.nn.Module()
    setattr(module, "", torch.nn.Linear(1, 1, bias=False))
    assert list(module.state_dict()) == [".weight"]


@confirms("checkpoint.report")
def test_the_loader_gives_only_missing_and_unexpected_keys(pair):
    assert pair.load_state_dict(pair.state_dict())._fields == ("missing_keys", "unexpected_keys")


@confirms("walk.children")
def test_a_child_at_two_places_is_listed_once(torch):
    layer = torch.nn.Linear(1, 1)
    assert list(torch.nn.ModuleList([layer, layer]).children()) == [layer]


@pytest.mark.confirms("edit.container")
def test_a_module_list_cannot_insert_before_its_last_member():
    from torch import nn

    with pytest.raises(KeyError, match="-1"):
        nn.ModuleList([nn.ReLU(), nn.Tanh()]).insert(-1, nn.GELU())
