"""Ports between frameworks, with their own layouts."""

import importlib

import numpy as np
import pytest

import reference as nn
from conformance import check_port
from tests.model_checks.kits import KITS
from tests.model_checks.support import findings
from tests.ports.support import X, linear

IMAGES = np.random.default_rng(0).normal(size=(2, 3, 9, 9))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.framework(name)) for name in KITS]
)
def test_each_framework_as_the_port_and_as_the_original(name):
    kit = KITS[name]()

    def dense(name):
        weight, bias = map(kit.ops.array, linear(name).state_dict().values())
        return kit.module(lambda s, x: x @ s.w + s.b, w=lambda: weight.T, b=lambda: bias)

    def port(activation):
        layers = {"a": lambda: dense("stem"), "b": lambda: dense("head")}
        return kit.module(lambda s, x: s.b(activation(s.a(x))), **layers)

    original = nn.Sequential(linear("stem"), nn.Tanh(), linear("head"))
    waive = {"author.port-weights": "*"}  # These arrays are bare.
    assert check_port(original, port(kit.ops.tanh), X, waive=waive).held[0] == "author.port"
    assert check_port(port(kit.ops.tanh), original, X, waive=waive).held[0] == "author.port"
    assert findings(check_port, port(kit.ops.sin), original, X, waive=waive) == {("port", "")}


@pytest.mark.framework("keras-torch")
class TestFromTorchToKeras:
    @pytest.fixture(autouse=True)
    def frameworks(self):
        self.torch, self.keras = map(importlib.import_module, ("torch", "keras"))
        self.torch.manual_seed(0)

    def convolutions(self, same=False, permuted=True):
        nn, layers = self.torch.nn, self.keras.layers
        original = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1))
        original.extend([nn.Flatten(), nn.Linear(4, 2)])
        kernel, bias, weight, last = (x.detach().numpy() for x in original.parameters())
        port = self.keras.Sequential([self.keras.Input((None, None, 3))])
        if not same:
            port.add(layers.ZeroPadding2D(1))
        port.add(layers.Conv2D(4, 3, 2, "same" if same else "valid", activation="relu"))
        port.add(layers.GlobalAveragePooling2D())
        port.add(layers.Dense(2))
        order = (2, 3, 1, 0) if permuted else (3, 2, 1, 0)
        port.set_weights([kernel.transpose(order), bias, weight.T, last])
        return original, port

    def test_channels_last(self):
        assert len(check_port(*self.convolutions(), IMAGES, strict=True).held) == 2

    def test_same_padding_is_right_on_odd_sizes_alone(self):
        with pytest.raises(AssertionError, match=r"`0` is off .* with one position less"):
            check_port(*self.convolutions(same=True), IMAGES)

    def test_a_kernel_with_its_sides_swapped(self):
        with pytest.raises(AssertionError, match=r"`0` is off .* two axes swapped"):
            check_port(*self.convolutions(permuted=False), IMAGES)

    @pytest.mark.parametrize("order", [(1, 0, 2), (0, 1, 2)])
    def test_the_order_of_gates(self, order):
        original = self.torch.nn.Sequential(self.torch.nn.GRU(4, 5, batch_first=True))
        w, u, b, c = (
            np.concatenate([np.split(x.detach().numpy(), 3)[i] for i in order])
            for x in original.parameters()
        )
        gru = self.keras.layers.GRU(5, return_sequences=True)
        port = self.keras.Sequential([self.keras.Input((None, 4)), gru])
        port.set_weights([w.T, u.T, np.stack([b, c])])
        example = IMAGES[:, 0, :, :4]
        if order[0]:
            assert len(check_port(original, port, example, strict=True).held) == 2
        else:
            with pytest.raises(AssertionError, match=r"`0` is off .* gates seem to be in another"):
                check_port(original, port, example)


@pytest.mark.framework("torch")
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_rounding_and_a_mistake_is_not(dtype):
    torch = importlib.import_module("torch")

    def port(activation):
        sizes = (8, 8), (8, 2)
        first, last = (torch.nn.Linear(*each) for each in sizes)
        for each, name in ((first, "stem"), (last, "head")):
            each.load_state_dict({k: torch.tensor(x) for k, x in linear(name).state_dict().items()})
        return torch.nn.Sequential(first, activation, last)

    original, narrow = port(torch.nn.Tanh()), getattr(torch, dtype)
    assert len(check_port(original, port(torch.nn.Tanh()).to(narrow), X, strict=True).held) == 2
    assert findings(check_port, original, port(torch.nn.ReLU()).to(narrow), X) == {("port", "1")}
