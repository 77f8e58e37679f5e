"""Each entry of the table against central differences of its own forward."""

import gc
import weakref

import numpy as np
import pytest

import reference as nn

from .table import LAYERS, OPS, spread

STEP = 2e-3


def differences(forward, array, weights):
    """The derivative of sum(forward(array) * weights) by each element of `array`."""
    result = np.zeros(array.shape)
    for index in np.ndindex(array.shape):
        up, down = array.copy(), array.copy()
        up[index] += STEP
        down[index] -= STEP
        change = forward(up).astype(np.float64) - forward(down)
        result[index] = (change * weights).sum() / (up[index] - down[index])
    return result


def assert_gradient(found, expected):
    assert found.dtype == np.float32 and found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=3e-3, atol=4e-3)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_operation(op):
    arrays = op.inputs()
    for position, array in enumerate(arrays):

        def run(value, position=position):
            tape = nn.Tape()
            inputs = [tape.var_no_grad(each) for each in arrays]
            inputs[position] = tape.var(value)
            return inputs[position], op.ours(nn.functional, *inputs)

        leaf, out = run(array)
        assert out.value.dtype == np.float32
        weights = spread(out.shape, 9)
        found = out.tape.backward((out * weights).sum()).get(leaf)
        assert_gradient(found, differences(lambda value: run(value)[1].value, array, weights))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("case", LAYERS, ids=str)
def test_layer(case, training):
    nn.manual_seed(0)
    layer, array, tape = case.make(nn).train(training), case.input(), nn.Tape()
    leaf = tape.var(array)
    out = layer(leaf)
    weights = spread(out.shape, 9)
    grads = tape.backward((out * weights).sum())
    found = grads.by_name(layer)

    def forward(input):
        return layer(nn.Tape().var(input)).value

    if not case.takes_indices:
        assert_gradient(grads.get(leaf), differences(forward, array, weights))
    for name, value in layer.named_parameters():

        def with_parameter(changed, name=name):
            layer.set_parameter(name, changed)
            return forward(array)

        assert_gradient(found[name], differences(with_parameter, value, weights))
        layer.set_parameter(name, value)


def test_no_entry_makes_a_reference_cycle():
    layers = [(case.make(nn), case.input()) for case in LAYERS]
    gc.collect()
    gc.disable()
    try:
        tape = nn.Tape()
        for op in OPS:
            tape.backward(op.ours(nn.functional, *map(tape.var, op.inputs())))
        for layer, input in layers:
            tape.backward(layer(tape.var(input)))
        alive = weakref.ref(tape)
        del tape
        assert alive() is None
    finally:
        gc.enable()


def test_the_table_has_every_function_and_layer():
    called = set()

    class Spy:
        def __getattr__(self, name):
            called.add(name)
            return getattr(nn.functional, name)

    for op in OPS:
        op.ours(Spy(), *map(nn.Tape().var, op.inputs()))
    assert called == set(nn.functional.__all__)
    built_in = {n for n in nn.__all__ if ".layers." in getattr(getattr(nn, n), "__module__", "")}
    assert {case.name for case in LAYERS} == built_in
