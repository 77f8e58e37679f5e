"""The smoke check passes sound adapters, and names the one fault of each miswired one."""

import re
import shlex
import sys
import time

import numpy as np
import pytest

from conformance import smoke
from conformance.adapters import Adapter, PackageAdapter
from conformance.adapters.lookup import SHIPPED


class Sound(PackageAdapter):
    package = "reference"


class IdleLoader(Sound):
    def load_state_dict(self, module, state):
        pass


class SwappedFlag(Sound):
    def set_requires_grad(self, module, flag):
        module.set_requires_grad(not flag)


class SwappedMode(Sound):
    def set_training(self, module, flag):
        module.set_training(not flag)


class ZerosForNone(Sound):
    def gradient(self, gradients, var):
        return gradients.get(var) if var.requires_grad else np.zeros(var.shape, np.float32)


class ZerosForFrozen(Sound):
    def gradients_by_name(self, gradients, module):
        zeros = {name: np.zeros_like(value) for name, value in module.named_parameters()}
        return zeros | gradients.by_name(module)


class KeepsGradients(Sound):
    """As one that forgets to clear `.grad`."""

    def start_case(self):
        self.left = {}

    def gradients_by_name(self, gradients, module):
        found = gradients.by_name(module)
        self.left = {name: each + self.left.get(name, 0) for name, each in found.items()}
        return self.left


class KeepsLeafGradients(Sound):
    def backward(self, tape, loss):
        self.passes.append(tape.backward(loss))
        return list(self.passes)

    def new_tape(self):
        self.passes = []
        return super().new_tape()

    def gradient(self, gradients, var):
        found = [each.get(var) for each in gradients]
        return None if found[-1] is None else sum(each for each in found if each is not None)


class LazyReset(Sound):
    """Its fault shows only when a value is next read."""

    def reset(self, tape):
        self.leaf = lambda tape, tensor, tracked: self.__dict__.pop("leaf") and tape.var(0 * tensor)


class Typo(Sound):
    def named_modules(self, module):
        return self.named_moduels(module)


class SetterHookSkipped(Sound):
    def module(self, probe):
        probe.setting_parameter = lambda name: np.errstate()
        return super().module(probe)


class FlagHookSkipped(Sound):
    def module(self, probe):
        probe.setting_flag = lambda flag: np.errstate()
        return super().module(probe)


class WritesBeforeTheHook(Sound):
    def load_state_dict(self, module, state):
        if hasattr(module, "held") and list(state) == ["w"]:
            module.held.tensors.update(state)
        module.load_state_dict(state)


class UndeclaredError(Sound):
    def load_state_dict(self, module, state):
        """As a compiled loader would, this raises with no frame of its own."""
        for key in module.state_dict():
            state[key]
        module.load_state_dict(state)


class Transposes(Sound):
    def to_numpy(self, tensor):
        return np.asarray(tensor).T


class ReversedInputs(Sound):
    def custom(self, tape, function, inputs):
        return tape.custom(function, inputs[::-1])


class SwappedFeatures(Sound):
    def linear(self, in_features, out_features):
        return super().linear(out_features, in_features)


class IdleSaver(Sound):
    def save(self, module, path):
        pass


class MissingName(Sound):
    names = {"freeze": "lock"}  # noqa: RUF012


class Hangs(Sound):
    def type_name(self, module):
        time.sleep(600)


class Shouts(Sound):
    name = "\x1b[2Jloud"

    def type_name(self, module):
        raise OSError("\x1b[31mred")


class Empty(Adapter):
    pass


def run(capsys, impl, *options):
    status = smoke.main(["--impl", impl, *options])
    out, err = capsys.readouterr()
    found = dict(re.findall(r"^(\w+) +(works|unsupported|miswired|blocked)\b", out, re.M))
    return status, found, out + err


def having(found, status):
    return [name for name in found if found[name] == status]


def here(adapter):
    return f"{__name__}:{adapter.__name__}"


def test_every_operation_of_the_reference_works(capsys):
    status, found, _ = run(capsys, "reference")
    assert status == 0
    assert set(found.values()) == {"works"}
    assert {"load_state_dict", "gradient", "custom", "setting_parameter"} <= found.keys()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.framework(name)) for name in SHIPPED]
)
def test_a_framework_that_departs_from_the_clauses_is_not_miswired(capsys, name):
    status, found, output = run(capsys, name)
    assert status == 0, output
    assert found["load_state_dict"] == found["load"] == found["train"] == "works"
    assert found["custom"] == ("unsupported" if name == "tinygrad" else "works")
    has_no_setter = name in ("equinox", "tinygrad")
    assert found["setting_parameter"] == ("unsupported" if has_no_setter else "works")
    assert found["children_mut"] == "unsupported"


def test_a_bridge_is_checked_too(capsys):
    bridge = shlex.join([sys.executable, "-m", "conformance.worker", here(IdleLoader)])
    status, found, _ = run(capsys, f"exec:{bridge}")
    assert (status, having(found, "miswired")) == (1, ["load_state_dict"])


@pytest.mark.parametrize(
    ("adapter", "operation", "expected", "observed"),
    [
        (IdleLoader, "load_state_dict", "[[9., 8., 7.], [6., 5., 4.]]", "[[1., 2., 3.]"),
        (SwappedFlag, "set_requires_grad", "set_requires_grad(False): False", "True"),
        (SwappedMode, "set_training", "set_training(False): False", "True"),
        (ZerosForNone, "gradient", "None", "[0., 0.]"),
        (ZerosForFrozen, "gradients", "frozen module: []", "[[0., 0., 0.]"),
        (KeepsGradients, "gradients", "none left from the last call", "[[ 8., 16., 24.]"),
        (LazyReset, "reset", "after the reset", "[0., 0.]"),
        (Typo, "named_modules", "a result or a refusal", "named_moduels"),
        (SetterHookSkipped, "setting_parameter", "enters the hook", "False"),
        (FlagHookSkipped, "setting_flag", "[False]", "[]"),
        (WritesBeforeTheHook, "setting_parameter", "the old value", "[[9., 8., 7.]"),
        (UndeclaredError, "refusals", "a result or a refusal", "KeyError"),
        (Transposes, "leaf", "[[1., 2., 3.]", "[[1., 4.]"),
        (ReversedInputs, "custom", "succeeds", "refused"),
        (SwappedFeatures, "linear", "forward succeeds", "refused"),
        (IdleSaver, "save", "a safetensors file", "No such file"),
        (MissingName, "freeze", "interface", "has no `lock`"),
    ],
)
def test_one_fault_is_one_miswired_operation(capsys, adapter, operation, expected, observed):
    status, found, output = run(capsys, here(adapter), "--in-process")
    assert (status, having(found, "miswired")) == (1, [operation]), output
    own = re.search(r" miswired.*\n((?:    .*\n)+)", output)[1]
    evidence = dict(re.findall(r"^    (expected|observed|look at): +(.+)", own, re.M))
    assert expected in evidence["expected"]
    assert observed in evidence["observed"]
    assert evidence["look at"]


def test_what_fails_on_top_of_a_fault_is_blocked(capsys):
    _, found, output = run(capsys, here(IdleLoader), "--in-process")
    assert having(found, "blocked") == ["setting_parameter"]
    assert "observed: False" in output.partition("it relies on load_state_dict")[2]


def test_a_gradient_that_is_left_from_the_last_pass_is_noticed(capsys):
    _, found, output = run(capsys, here(KeepsLeafGradients), "--in-process")
    assert having(found, "miswired")[0] == "backward"
    assert "none left from the last pass" in output


def test_the_check_goes_on_after_a_hang(capsys):
    status, found, output = run(capsys, here(Hangs), "--call-timeout", "3")
    assert (status, having(found, "miswired"), found["load"]) == (1, ["type_name"], "works")
    assert "a hang" in output


def test_an_adapter_that_does_nothing_is_no_success(capsys):
    status, found, output = run(capsys, here(Empty), "--in-process")
    assert (status, having(found, "works")) == (2, ["leaf", "add", "multiply", "sum"])
    assert "no call of the library works yet" in output
    assert "Empty has no call for backward" in output


def test_text_from_an_adapter_cannot_steer_the_terminal(capsys):
    output = run(capsys, here(Shouts), "--in-process")[2]
    assert "\x1b" not in output
    assert r"\x1b[2Jloud" in output
    assert r"\x1b[31mred" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no_such_package"], "Choose from: reference"),
        (["exec:./no-such-bridge"], "cannot run './no-such-bridge'"),
        (["no_such_package", "--impl", "reference"], "Name one"),
        (["exec:true", "--in-process"], "Leave it out"),
        (["reference", "--call-timeout", "nan"], "above 0"),
    ],
)
def test_a_check_that_cannot_be_made_says_why(capsys, arguments, message):
    status, found, output = run(capsys, *arguments)
    assert (status, found) == (2, {})
    assert message in output
