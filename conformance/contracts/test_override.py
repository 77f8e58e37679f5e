from collections.abc import Callable
from typing import Literal

from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT
from conformance.cases.builders import builtin, draft, leaf, module
from conformance.client.errors import Refused
from conformance.client.subject import Subject
from conformance.contracts.expecting import attempt, expect, require
from conformance.contracts.fixtures import Fixture, scratch_file, without
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Kind, fault_message
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import InTurn, clause

Call = Callable[[Fixture], object]
Home = Literal["class", "base", "mixin"]
HOMES: tuple[Home, ...] = ("mixin", "base", "class")


def is_reached(refusal: Refused | None) -> bool:
    return refusal is not None and fault_message(0) in refusal.message


Place = tuple[Kind, ...]
"""The kinds of the modules from the root down to the one that has the override."""


def overriding(subject: Subject, place: Place, method: str, home: Home) -> Fixture:
    """The override raises, which shows that it ran. Only a container has a child below it."""
    subject.require("override")
    if "hooked" in place and not subject.supports("claims_interface"):
        raise Unsupported("its hooks need no wrapper that could be in the way", moot=True)
    *parents, kind = place
    sketch = builtin(kind, 3, 2) if kind == "linear" else leaf(kind, w=(2,), v=(2,))
    if kind in ("sequential", "hooked"):
        sketch = module(kind, inner=leaf("layer", w=(2,), v=(2,)))
    for parent in reversed(parents):
        sketch = module(parent, inner=sketch)
    fixture = Fixture(subject, draft(sketch))
    fixture.model.ask(ops.Override(method, home, len(parents)))
    return fixture


PLACES: list[Place] = [
    ("layer", "layer"),
    ("sequential", "layer", "layer"),
    ("layer", "list", "layer"),
    ("layer", "dict", "layer"),
    ("sequential", "sequential"),
    ("layer", "sequential"),
    ("sequential", "linear"),
    ("hooked", "layer"),
    ("sequential", "hooked", "hooked", "layer"),
]


def expect_reached(subject: Subject, place: Place, method: str, home: Home, call: str) -> None:
    alone = overriding(subject, place[-1:], method, home)
    require(is_reached(attempt(CALLS[method], alone)), f"its users have no {method} to override")
    refusal = attempt(CALLS[call], overriding(subject, place, method, home))
    harms = method == "set_training" or subject.supports("claims_interface")
    observed = f"another refusal: {refusal.message}" if refusal else "it is bypassed"
    what = f"{call} on the root calls the {method} of the last of these"
    expect(is_reached(refusal), what, observed, silent=harms and not refusal)


@clause("override.mode", place=PLACES, call=["set_training", "train"], home=InTurn(HOMES))
def test_mode(subject: Subject, place: Place, call: str, home: Home) -> None:
    subject.require("set_training")
    expect_reached(subject, place, "set_training", home, call)


def _save(fixture: Fixture) -> None:
    with scratch_file(fixture.subject) as path:
        fixture.model.ask(ops.Save(str(path)))


def _load_file(fixture: Fixture) -> None:
    fixture.route = "file"
    fixture.load(fixture.renewed())


def _set_each(fixture: Fixture) -> None:
    for key, value in fixture.renewed().items():
        fixture.model.set_parameter(key, value)


def _step(fixture: Fixture) -> None:
    fixture.model.optimizer(0.125)
    fixture.model.train(INPUT, Tensor.of(0.125))


def _run_a_copy(fixture: Fixture) -> None:
    if fixture.model.blueprint.numbers("hooked"):
        raise Unsupported("no listing leads to the copy of a wrapped module", moot=True)
    fixture.model.copy("deepcopy")
    fixture.model.forward(INPUT)


CALLS: dict[str, Call] = {
    "a copy's forward": _run_a_copy,
    "set_training": lambda fixture: fixture.model.set_training(False),
    "train": lambda fixture: fixture.model.set_training(True),
    "forward": lambda fixture: fixture.model.forward(INPUT),
    "named_parameters": lambda fixture: fixture.model.named_parameters(),
    "parameter_count": lambda fixture: fixture.model.parameter_count(),
    "state_dict": lambda fixture: fixture.model.state_dict(),
    "save": _save,
    "set_parameter": _set_each,
    "load_state_dict": lambda fixture: fixture.load(fixture.renewed()),
    "load": _load_file,
    "step": _step,
    "set_requires_grad": lambda fixture: fixture.model.set_requires_grad(False),
    "unfreeze": lambda fixture: fixture.model.set_requires_grad(True),
    "freeze": lambda fixture: fixture.model.freeze(),
    "children": lambda fixture: fixture.model.children(),
    "named_modules": lambda fixture: fixture.model.named_modules(),
}
THROUGH = {
    "forward": ["forward", "a copy's forward"],
    "named_parameters": ["named_parameters", "parameter_count", "state_dict", "save"],
    "set_parameter": ["set_parameter", "load_state_dict", "load", "step"],
    "set_requires_grad": ["set_requires_grad", "unfreeze", "freeze"],
    "children": ["named_modules"],
}


@clause(
    "override.calls",
    way=[(method, call) for method, calls in THROUGH.items() for call in calls],
    place=PLACES,
    home=InTurn(HOMES[:2]),
)
def test_calls(subject: Subject, way: tuple[str, str], place: Place, home: Home) -> None:
    expect_reached(subject, place, way[0], home, way[1])


ROOTS: list[Place] = [("layer",), ("sequential",), ("probe",), ("hooked",), ("hooked", "layer")]


@clause("override.files", place=ROOTS, method=["state_dict", "load_state_dict"], home=HOMES)
def test_files(subject: Subject, place: Place, method: str, home: Home) -> None:
    calls = method, "save" if method == "state_dict" else "load"
    subject.require(calls[1])
    reached = {c: attempt(CALLS[c], overriding(subject, place, method, home)) for c in calls}
    if not subject.supports("claims_interface"):  # What its users override may serve files alone.
        require(any(map(is_reached, reached.values())), f"its users have no {method} to override")
        del reached[method]
    for call, refusal in reached.items():
        observed = f"another refusal: {refusal.message}" if refusal else "it is bypassed"
        expect(is_reached(refusal), f"{call} calls the module's own {method}", observed)


@clause("override.files", place=ROOTS, home=InTurn(HOMES))
def test_file_of_a_part(subject: Subject, place: Place, home: Home) -> None:
    subject.require("lenient:load")
    if not subject.supports("claims_interface"):
        raise Unsupported("only SPEC.md's interface says what such a load calls", moot=True)
    fixture = overriding(subject, place, "load_state_dict", home)
    fixture.route = "file"
    refusal = attempt(fixture.load, without(fixture.renewed(), max(fixture.before)), leniently=True)
    expect(is_reached(refusal), "load calls the module's own load_state_dict", "it is bypassed")
