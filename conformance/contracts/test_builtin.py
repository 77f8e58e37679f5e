import numpy as np

from conformance.cases.fills import noise
from conformance.cases.networks import Network, networks, unusual_batches
from conformance.contracts.expecting import attempt, expect, rely_on
from conformance.protocol.tensor import Array, Tensor
from conformance.runner.checks import clause
from conformance.subject.endings import Moot
from conformance.subject.subject import Subject

# The forward runs in float32, so a step is large, and the five-point rule makes up for that.
_STEP = 1 / 32
_RULE = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}
_TOLERANCE = 0.003


@clause("builtin.gradients", network=networks.also(*unusual_batches), training=[True, False])
def test_gradients(subject: Subject, network: Network, training: bool) -> None:
    model, input, weights = subject.build(network.tree), network.input(), network.weights()
    if len(network.batch) != 1 and attempt(model.forward, input):
        raise Moot("a linear layer takes only a matrix")
    fresh = model.state_dict()
    # Nothing is left at 0 or 1, where a missing factor would not show.
    state = fresh | {
        key: Tensor.of(_start(value.shape, at))
        for at, (key, value) in enumerate(fresh.items())
        if value.dtype == "float32"
    }
    model.load_state_dict(state)
    rely_on(model.state_dict() == state, "a load is not exact", "state.round-trip")
    if not training:
        model.set_training(False)
    key_of = {value: key for key, value in state.items()}
    names = {name: key_of[value] for name, value in model.named_parameters() if value in key_of}
    rely_on(names, "no parameter is in the state", "state.keys")
    found = model.weighted_gradients(input, weights)

    def terms(key: str | None, shift: Array) -> Array:
        moved = {
            k: Tensor.of(v.array() + shift) for k, v in state.items() if v == state.get(key or "")
        }
        model.load_state_dict(state | moved)
        output = model.forward(input if key else Tensor.of(input.array() + shift))
        return np.asarray(output.array().astype(np.float64) * weights.array())

    trained = {name: key for name, key in names.items() if found.gradients.get(name)}
    if len(trained) >= 2 * len(network.layers()):  # The rest are statistics: see register.buffer.
        names = trained
    gradients = {None: found.input_gradient} | {k: found.gradients.get(n) for n, k in names.items()}
    noise_floor = 2e-5 * np.abs(found.output.array() * weights.array()).sum()
    for serial, (key, gradient) in enumerate(gradients.items()):
        what, shape = key or "the input", (state[key] if key else input).shape
        expect(gradient and gradient.shape == shape, f"a gradient for {what}", repr(gradient))
        assert gradient is not None
        direction = noise(shape, 90 + serial) / 2
        slopes = sum(
            part / _STEP * terms(key, at * _STEP * direction) for at, part in _RULE.items()
        )
        products = gradient.array().astype(np.float64) * direction
        due, size = np.sum(slopes), np.sqrt(np.sum(np.square(slopes)) + np.sum(products**2))
        expect(
            abs(products.sum() - due) <= _TOLERANCE * size + noise_floor,
            f"a slope of {due:.4g} along a direction of {what}, by finite differences",
            f"{products.sum():.4g}, by its gradient",
        )


def _start(shape: tuple[int, ...], serial: int) -> Array:
    drawn = noise(shape, 30 + serial)
    if len(shape) > 1:  # Far from singular, so that a batch norm behind it is smooth.
        return np.asarray(drawn / np.sqrt(shape[-1]) + 2 * np.eye(*shape))
    return np.abs(drawn)  # It may be a variance.
