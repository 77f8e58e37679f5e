"""Each of PyTorch's failures, shown with PyTorch alone."""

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


@confirms("state.copies")
def test_the_state_aliases_the_model(pair):
    best = pair.state_dict()
    pair.load_state_dict(zeros_for(pair))
    assert not best["a.weight"].any()


@confirms("load.checks-first", "state.history")
def test_a_refused_load_has_overwritten_the_rest(pair):
    state = zeros_for(pair)
    del state["a.bias"]
    with pytest.raises(RuntimeError, match="Missing key"):
        pair.load_state_dict(state)
    assert not pair["b"].weight.any()


@confirms("load.rollback", "load.full-restore")
def test_a_failed_copy_is_not_rolled_back(pair):
    state = zeros_for(pair)
    state["a.bias"] = state["a.bias"].to("meta")  # which cannot be copied from
    with pytest.raises(RuntimeError, match="While copying"):
        pair.load_state_dict(state)
    assert not pair["b"].weight.any()


@confirms("load.shape")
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


@confirms("walk.identity")
def test_equal_modules_are_merged(torch):
    class Equal(torch.nn.Linear):
        def __eq__(self, other):
            return isinstance(other, Equal)

        def __hash__(self):
            return 0

    model = torch.nn.Sequential(Equal(1, 1), Equal(1, 1))
    assert [name for name, _ in model.named_modules()] == ["", "0"]
    assert [name for name, _ in model.named_parameters()] == ["0.weight", "0.bias"]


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


@confirms("tape.accumulate-atomic")
def test_a_failed_backward_leaves_part_of_its_gradients(torch):
    x, y = (torch.ones((), requires_grad=True) for _ in range(2))
    loss = function(torch, lambda _: 1 / 0)(x) + y * 3
    with pytest.raises(ZeroDivisionError):
        loss.backward()
    assert y.grad == 3


@confirms("custom.host-values", "custom.no-reentry")
def test_a_function_gets_tracked_tensors_and_may_use_autograd(torch):
    seen = []

    def forward(x):
        with torch.enable_grad():
            seen.extend([x.requires_grad, torch.autograd.grad(x * 3, x)[0]])
        return x * 2

    function(torch, None, forward)(torch.ones((), requires_grad=True))
    assert seen == [True, 3]


@confirms("custom.none-refused")
def test_none_for_a_needed_gradient_is_accepted(torch):
    x = torch.ones(3, requires_grad=True)
    function(torch, lambda _: None)(x).sum().backward()
    assert x.grad is None


@confirms("custom.gradient-shape")
def test_a_larger_gradient_is_summed(torch):
    x = torch.ones(3, requires_grad=True)
    function(torch, lambda _: torch.ones(2, 3))(x).sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


@confirms("custom.gradient-count")
def test_a_trailing_none_is_accepted(torch):
    x = torch.ones(3, requires_grad=True)
    function(torch, lambda g: (g, None))(x).sum().backward()
    assert x.grad.tolist() == [1, 1, 1]


@confirms("custom.no-mutation")
def test_a_function_can_overwrite_its_input(torch):
    x = torch.ones(3, requires_grad=True)
    function(torch, lambda g: g, lambda x: x.zero_() + 1)(x).sum().backward()
    assert not x.any()


@confirms("register.plain-container")
def test_layers_in_a_plain_dict_are_ignored(torch):
    module = torch.nn.Module()
    module.heads = {"cls": torch.nn.Linear(8, 3)}
    assert not module.state_dict() and not list(module.parameters())


@confirms("register.names")
def test_assignment_takes_any_name_for_a_module(torch):
    module = torch.nn.Module()
    setattr(module, "", torch.nn.Linear(1, 1, bias=False))
    assert list(module.state_dict()) == [".weight"]


@confirms("register.frozen")
def test_a_new_parameter_of_a_frozen_layer_trains(torch):
    layer = torch.nn.Linear(1, 1).requires_grad_(False)
    layer.weight = torch.nn.Parameter(torch.ones(1, 1))
    layer(torch.ones(1)).backward()
    assert layer.weight.grad == 1


@confirms("checkpoint.report")
def test_the_loader_gives_only_missing_and_unexpected_keys(pair, tmp_path):
    from safetensors.torch import load_model, save_model

    save_model(pair, tmp_path / "pair.safetensors")
    assert [list(keys) for keys in load_model(pair, tmp_path / "pair.safetensors")] == [[], []]
