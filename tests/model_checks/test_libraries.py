"""Which libraries the checks take: a renamed port with its adapter, and no other framework."""

import importlib

import numpy as np
import pytest

from conformance import check_function, check_module
from tests.model_checks.models import Scale, X
from tests.model_checks.support import findings
from tests.port import lattice
from tests.port.adapter import LatticeAdapter


class Gain(lattice.Block):
    def __init__(self):
        self.weight = lattice.Grid(np.linspace(1, 2, 4, dtype=np.float32))
        self.live = True

    def apply(self, recorder, x):
        return x * (recorder.var if self.live else recorder.constant)(self.weight)

    def named_parameters(self):
        return [("weight", self.weight)]

    def set_parameter(self, name, value):
        if name != "weight" or value.cells.shape != (4,):
            raise lattice.BadRequest(name)
        self.weight = lattice.Grid(value.cells.copy())

    def set_requires_grad(self, flag):
        self.live = flag

    def requires_grad(self):
        return self.live


class Unfreezable(Gain):
    def apply(self, recorder, x):
        return x * recorder.var(self.weight)


class Double(lattice.Operation):
    def __init__(self, slope):
        self.slope = slope

    def name(self):
        return "double"

    def output_shape(self, shapes):
        return shapes[0]

    def apply(self, inputs):
        return lattice.Grid(inputs[0].cells * 2)

    def backward(self, inputs, out, upstream, mask):
        return [lattice.Grid(upstream.cells * self.slope)]


@pytest.mark.parametrize("adapter", [LatticeAdapter, LatticeAdapter()])
def test_a_renamed_port_is_checked_through_its_adapter(adapter):
    x = lattice.Grid(X)
    assert "author.fresh" in check_module(Gain(), x, adapter=adapter, fresh=Gain, strict=True).held
    assert findings(check_module, Unfreezable(), x, adapter=adapter) == {("freezes", "weight")}
    assert len(check_function(Double(2), [x], adapter=adapter).held) == 2
    assert findings(check_function, Double(1), [x], adapter=adapter) == {("gradient", "inputs[0]")}


def test_a_missing_or_wrong_adapter_is_named():
    with pytest.raises(TypeError, match="pass adapter="):
        check_module(Gain(), X)
    with pytest.raises(TypeError, match="Scale is no Block"):
        check_module(Scale(), X, adapter=LatticeAdapter)
    with pytest.raises(TypeError, match="takes a conformance"):
        check_module(Gain(), X, adapter=lattice)


def needing(framework, *values):
    return pytest.param(*values, marks=pytest.mark.framework(framework), id=framework)


@pytest.mark.parametrize(
    ("name", "package", "build"),
    [
        needing("flax", "Flax Linen", "flax.linen", lambda nn: nn.Dense(2)),
        needing("paddle", "Paddle", "paddle.nn", lambda nn: nn.Linear(4, 2)),
    ],
)
def test_another_framework_is_refused_in_one_line(name, package, build):
    with pytest.raises(TypeError, match=f"^.* is built on {name}, which is not supported.*$"):
        check_module(build(importlib.import_module(package)), X)
