"""check_module on the reference, and on a package with its interface."""

import pickle
import random
import re
import shutil
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

import conformance
import reference as nn
from conformance import check_module, spec
from reference.randomness import generator
from tests.model_checks import models
from tests.model_checks.models import BROKEN, SOUND, WARNED, Scale, X, layer, variant
from tests.model_checks.support import findings, places, warned

TRUE_WARNINGS = {
    "batch norm on one sample": {("modes", "1")},
    "partly frozen": {("frozen", "1")},
    "closure": {("copy", "apply")},
}


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.filterwarnings("ignore:author.")
def test_a_sound_model_raises_no_alarm(name):
    result = check_module(*SOUND[name]())
    assert places(result.warnings) == TRUE_WARNINGS.get(name, set())
    assert {"author.registered", "author.reached", "author.round-trip"} <= set(result.held)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_model_gets_exactly_its_findings(name):
    build, expected = BROKEN[name]
    assert findings(check_module, build(), X) == expected


@pytest.mark.parametrize("name", WARNED)
def test_a_doubtful_model_gets_exactly_its_warnings(name):
    build, expected = WARNED[name]
    assert warned(build(), X) == expected


def test_a_warning_raises_if_strict_unless_it_is_waived():
    model = models.with_closure()
    with pytest.raises(AssertionError, match=r"warning: author\.copy: `apply`"):
        check_module(model, X, strict=True)
    with warnings.catch_warnings(action="error"):
        result = check_module(model, X, strict=True, waive={"author.copy": "apply"})
    assert not result.warnings and "author.copy" not in result.held


def test_a_warning_points_to_the_callers_line():
    with pytest.warns(UserWarning) as caught:
        check_module(models.with_closure(), X)
    assert [each.filename for each in caught] == [__file__]


def test_a_new_instance_must_go_on_alike():
    def make():
        return models.after(lambda s, t, x: x * s.factor, factor=random.random())

    assert "author.fresh" in check_module(models.net(), X, fresh=models.net).held
    assert findings(check_module, make(), X, fresh=make) == {("fresh", "1")}


def test_every_duty_of_the_spec_is_judged_and_has_a_broken_model():
    duties = {id for id in spec.clauses() if id.startswith("author.")}
    duties -= {"author.pure", "author.gradient", "author.fresh", "author.optimizer"}
    # These need PyTorch, or an option.
    others = "padding causal cache moves initialised half second-order"
    others += " port port-weights port-keys"
    duties -= {f"author.{duty}" for duty in others.split()}
    model = nn.Sequential(Scale(), models.squaring(2), nn.Linear(2, 4), models.Pair())
    model[0].set_requires_grad(False)
    assert set(check_module(model, X).held) == duties
    raising, warning = (
        {f"author.{duty}" for _, found in table.values() for duty, _ in found}
        for table in (BROKEN, WARNED)
    )
    assert raising == {id for id in duties if spec.clauses()[id].level == "MUST"}
    assert raising | warning == duties


def test_a_finding_gives_id_path_consequence_and_repair():
    model = layer(models.heads, heads={})
    model.heads.update(models.two_heads())
    with pytest.raises(AssertionError) as caught:
        check_module(model, np.ones((2, 8)))
    assert (
        "author.registered: `heads` is a plain dict, so 2 layers with 36 parameters will not be "
        "trained or saved; use ModuleDict." in str(caught.value)
    )
    assert re.search("not judged: .*author.reached", str(caught.value))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_duty_that_binds_nothing_is_not_shown_as_held():
    result = check_module(nn.ReLU(), X)
    idle = {"names", "setter", "stable-children", "reached", "freezes", "frozen", "functions"}
    idle |= {"padding", "causal", "cache", "slope", "moves"}
    assert set(result.not_applicable) == {f"author.{duty}" for duty in (*idle, "optimizer")}
    assert not set(result.held) & set(result.not_applicable)
    assert re.search("did not apply: .*author.reached.*: it lists no parameters", str(result))


def unused():
    return layer(models.first, a=Scale(), b=nn.Linear(4, 4), bb=nn.Sequential(Scale()))


@pytest.mark.parametrize("paths", ["*", ["b", "bb"], ("b.*", "*.0.weight"), "b*"])
def test_a_waived_finding_is_shown_as_waived(paths):
    result = check_module(unused(), X, waive={"author.reached": paths})
    assert "author.reached" not in result.held
    assert "waived: author.reached at `b`, `bb.0.weight`" in str(result)


def test_a_waiver_covers_only_its_duty_and_path():
    waive = {"author.reached": ["b", ""], "author.freezes": "*"}
    assert findings(check_module, unused(), X, waive=waive) == {("reached", "bb.0.weight")}


def test_a_waiver_that_excuses_nothing_is_shown():
    result = check_module(Scale(), X, waive={"author.reached": "old"})
    assert "unused waiver: author.reached at `old`" in str(result)


@pytest.mark.parametrize(
    ("waive", "error"),
    [
        ({"author.reachd": "*"}, ValueError),
        ({"author.pure": "*"}, ValueError),
        (["author.reached"], TypeError),
        ({"author.reached": True}, TypeError),
    ],
)
def test_a_bad_waiver_is_an_error(waive, error):
    with pytest.raises(error, match="waive"):
        check_module(Scale(), X, waive=waive)


@pytest.mark.parametrize(("subject", "hint"), [(3, "derives neither"), (Scale, "an instance")])
def test_what_is_no_module_is_refused(subject, hint):
    with pytest.raises(TypeError, match=hint):
        check_module(subject, X)


def test_annotations_are_not_evaluated():
    """From Python 3.14 on, inspect.signature evaluates them unless it is told not to."""
    annotation = "Decimal" if sys.version_info >= (3, 14) else "'Decimal'"
    scope = {}
    exec(
        f"def forward(self, tape, x: {annotation}, y: {annotation} = None): return self.a(x)", scope
    )
    model = layer(scope["forward"], a=Scale())
    for example in (X, (X,), {"x": X}):
        assert "author.reached" in check_module(model, example).held


def test_a_forward_that_raises_is_no_pass():
    with pytest.raises(ValueError, match="could not be checked in full") as caught:
        check_module(nn.Linear(3, 2), X)
    assert isinstance(caught.value.__cause__, nn.ShapeError)


def test_a_parameter_is_not_accused_when_training_mode_cannot_run():
    model = layer(lambda s, t, x: (s.net(x), s.training() and s.aux(x)), net=models.net())
    model.aux = Scale()
    assert "author.reached" in check_module(model, X).held
    with pytest.raises(ValueError, match="no gradient in evaluation mode"):
        check_module(model, X[:1])


@pytest.mark.parametrize("ending", [None, AssertionError, ValueError, KeyboardInterrupt])
@pytest.mark.filterwarnings("ignore:author.copy")
def test_all_is_as_before(ending):
    calls = []

    def forward(self, tape, x):
        out = self.pair(x).sum() + self.net(x).sum()
        self.calls.append(random.random() + np.random.rand() + self.own.random())
        self.last = out
        if ending in (ValueError, KeyboardInterrupt):
            raise ending
        return out

    model = layer(forward, net=models.net(), pair=models.Pair(), own=np.random.default_rng(1))
    model.lock, model.calls = threading.Lock(), calls
    if ending is AssertionError:
        model.unused = Scale()
    model.net[0].freeze()
    model.net[2].eval()

    def observe():
        return (
            {key: value.tobytes() for key, value in model.state_dict().items()},
            [id(array) for _, array in model.named_parameters() + model.named_buffers()],
            [(each.training(), each.requires_grad()) for _, each in model.named_modules()],
            (random.getstate(), repr(np.random.get_state()), np.random.get_state()[1].tolist()),
            (generator.bit_generator.state, model.own.bit_generator.state),
            (sorted(vars(model)), list(calls), X.tobytes()),
        )

    before = observe()
    if ending:
        with pytest.raises(ending):
            check_module(model, X)
    else:
        check_module(model, X)
    assert observe() == before


def test_gradients_taken_before_a_check_can_still_be_applied():
    model, tape = nn.Linear(4, 2), nn.Tape()
    gradients = tape.backward(model(tape.var_no_grad(X)).sum())
    before = model.bias.value.copy()
    check_module(model, X)
    nn.optim.SGD(model, lr=1).step(gradients)
    np.testing.assert_allclose(model.bias.value, before - len(X))


OUT_OF_SIGHT = {}


def test_state_outside_the_object_is_put_back_through_the_interface():
    OUT_OF_SIGHT["training"] = True
    model = variant(
        Scale,
        set_training=lambda self, flag: OUT_OF_SIGHT.update(training=flag),
        training=lambda self: OUT_OF_SIGHT["training"],
    )
    check_module(model, X)
    assert model.training()


def run(code, folder=None):
    path = str(Path(conformance.__file__).parent.parent)
    code = f"import sys; sys.path.append({path!r})\n{code}"
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, timeout=120)


def test_another_package_is_found_from_the_object(tmp_path):
    shutil.copytree(Path(nn.__file__).parent, tmp_path / "port")
    for file in (tmp_path / "port").rglob("*.py"):
        file.write_text(file.read_text("utf-8").replace("from reference", "from port"), "utf-8")
    run(
        "import conformance, numpy, port\n"
        "model = port.Sequential(port.Linear(4, 2), port.Dropout())\n"
        "state = port.randomness.generator.bit_generator.state\n"
        "assert 'author.reached' in conformance.check_module(model, numpy.ones((3, 4))).held\n"
        "assert port.randomness.generator.bit_generator.state == state\n"
        "assert not {'reference', 'pytest', 'hypothesis', 'torch'} & set(sys.modules)",
        tmp_path,
    )


def test_importing_the_package_is_light():
    run(
        "import conformance\n"
        "assert not {'numpy', 'pytest', 'hypothesis', 'torch'} & set(sys.modules)\n"
        "assert all(callable(getattr(conformance, name)) for name in conformance.__all__)\n"
        "assert not hasattr(conformance, 'check')"
    )
