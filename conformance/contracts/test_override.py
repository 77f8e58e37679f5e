from collections.abc import Callable
from typing import Literal

from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.builders import Sketch, draft, leaf, module
from conformance.cases.fills import other
from conformance.cases.trees import BOTH, family
from conformance.client.errors import Refused, SetAside, Violation
from conformance.client.subject import Subject
from conformance.contracts.expecting import attempt, expect, expect_close, expect_equal, require
from conformance.contracts.fixtures import Fixture, scratch_file
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint, Kind, fault_message
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import InTurn, clause

Call = Callable[[Fixture], object]
Home = Literal["class", "base", "mixin"]
HOMES: tuple[Home, ...] = ("mixin", "class", "base")


def is_reached(refusal: Refused | None) -> bool:
    return refusal is not None and fault_message(0) in refusal.message


def overriding(subject: Subject, tree: Blueprint, node: int, method: str, home: Home) -> Fixture:
    """The override raises, which shows that it ran."""
    subject.require("override")
    fixture = Fixture(subject, tree)
    fixture.model.ask(ops.Override(method, home, node))
    return fixture


def _around(kind: Kind, *parents: Kind) -> Blueprint:
    """The last node but one is of this kind, and has a child."""
    sketch = module(kind, enc=leaf("layer", w=(2,)))
    sketch.shapes = {"v": (2,)} if kind == "layer" else {}
    for parent in reversed(parents):
        sketch = module(parent, **{"inner" if parent == "hooked" else "mid": sketch})
    return draft(sketch)


NESTED = [
    _around("layer", "layer"),
    _around("layer", "sequential", "layer"),
    _around("layer", "layer", "list"),
    _around("layer", "layer", "dict"),
    _around("sequential", "sequential"),
    _around("sequential", "layer"),
]
WRAPPED = [_around("layer", "hooked"), _around("layer", "sequential", "hooked", "hooked")]


def needs_wrapper_module(subject: Subject, tree: Blueprint) -> None:
    if tree.numbers("hooked") and not subject.supports("claims_interface"):
        raise Unsupported("its hooks need no wrapper that could be in the way", moot=True)


def expect_reached(subject: Subject, tree: Blueprint, method: str, home: Home, call: str) -> None:
    needs_wrapper_module(subject, tree)
    node = len(tree.nodes) - 2
    alone = overriding(subject, _around(tree.nodes[node].kind), 0, method, home)
    require(is_reached(attempt(CALLS[method], alone)), f"its users have no {method} to override")
    refusal = attempt(CALLS[call], overriding(subject, tree, node, method, home))
    harms = method == "set_training" or subject.supports("claims_interface")
    observed = f"another refusal: {refusal.message}" if refusal else "it is bypassed"
    what = f"{call} on the root calls the {method} of #{node}"
    expect(is_reached(refusal), what, observed, silent=harms and not refusal)


@clause("override.mode", tree=[*NESTED, *WRAPPED], home=InTurn(HOMES), flag=BOTH)
def test_mode(subject: Subject, tree: Blueprint, home: Home, flag: bool) -> None:
    subject.require("set_training")
    expect_reached(subject, tree, "set_training", home, "train" if flag else "set_training")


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


CALLS: dict[str, Call] = {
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
    "forward": ["forward"],
    "named_parameters": ["named_parameters", "parameter_count", "state_dict", "save"],
    "set_parameter": ["set_parameter", "load_state_dict", "load", "step"],
    "set_requires_grad": ["set_requires_grad", "unfreeze", "freeze"],
    "children": ["named_modules"],
}


@clause(
    "override.calls",
    way=[(method, call) for method, calls in THROUGH.items() for call in calls],
    tree=[*NESTED, *WRAPPED],
    home=InTurn(HOMES),
)
def test_calls(subject: Subject, way: tuple[str, str], tree: Blueprint, home: Home) -> None:
    expect_reached(subject, tree, way[0], home, way[1])


@clause(
    "override.files",
    tree=[_around("layer"), _around("sequential"), _around("probe"), WRAPPED[0]],
    method=["state_dict", "load_state_dict"],
    home=HOMES,
)
def test_files(subject: Subject, tree: Blueprint, method: str, home: Home) -> None:
    needs_wrapper_module(subject, tree)
    calls = method, "save" if method == "state_dict" else "load"
    subject.require(calls[1])
    reached = {
        call: attempt(CALLS[call], overriding(subject, tree, len(tree.nodes) - 2, method, home))
        for call in calls
    }
    if not subject.supports("claims_interface"):  # What its users override may serve files alone.
        require(any(map(is_reached, reached.values())), f"its users have no {method} to override")
        del reached[method]
    for call, refusal in reached.items():
        observed = f"another refusal: {refusal.message}" if refusal else "it is bypassed"
        expect(is_reached(refusal), f"{call} calls the module's own {method}", observed)


def _alike(root: Kind, kind: Kind, trait: str | None) -> Blueprint:
    inner = module(kind, enc=leaf(kind, w=(2,)), dec=leaf(kind, w=(2,)))
    top = Sketch(root, [("enc", leaf(kind, w=(2,))), ("mid", inner), ("dec", leaf(kind, w=(2,)))])
    for sketch in family(top):
        sketch.options["trait"] = trait if sketch.kind == kind else None
    return draft(top)


def _lists_all(subject: Subject, fixture: Fixture) -> None:
    listed = {value for _, value in fixture.model.named_parameters()}
    expect_equal("the listed tensors", listed, {*fixture.model.blueprint.values().values()})


def _runs_all(subject: Subject, fixture: Fixture) -> None:
    due = compute(fixture.model.blueprint)
    expect_close(subject, "the output", fixture.model.forward(INPUT), due.output)


def _loads_all(subject: Subject, fixture: Fixture) -> None:
    fixture.expect_loads("a state", fixture.renewed())


def _saves_all(subject: Subject, fixture: Fixture) -> None:
    with scratch_file(subject) as path:
        fixture.model.ask(ops.Save(str(path)))
        fixture.load({key: other(value) for key, value in fixture.before.items()})
        fixture.model.ask(ops.Load(str(path)))
    expect_equal("after loading its own file", fixture.held(), fixture.before)


def _freezes_all(subject: Subject, fixture: Fixture) -> None:
    fixture.model.set_requires_grad(False)
    flags = fixture.model.flags()
    expect_equal("the flags after a freeze", flags, dict.fromkeys(flags, False))


def _switches_all(subject: Subject, fixture: Fixture) -> None:
    fixture.model.set_training(False)
    modes = {number: fixture.model.training(number) for number in fixture.model.blueprint.below()}
    expect_equal("training", modes, dict.fromkeys(modes, False))


def _steps_all(subject: Subject, fixture: Fixture) -> None:
    _step(fixture)
    still = [key for key, value in fixture.held().items() if value == fixture.before[key]]
    expect_equal("what a step leaves as it was", still, [])


USES = {
    "list": (_lists_all, "param.order"),
    "run": (_runs_all, "container.sequential"),
    "load": (_loads_all, "state.round-trip"),
    "save": (_saves_all, "checkpoint.round-trip"),
    "freeze": (_freezes_all, "freeze.propagates"),
    "switch": (_switches_all, "mode.propagates"),
    "step": (_steps_all, "optim.step"),
}


@clause(
    "override.equality",
    trait=["equal", "unhashable", "falsy"],
    use=list(USES),
    root=["sequential", "layer"],
    kind=InTurn(["layer", "layer", "probe"]),
)
def test_equality(subject: Subject, trait: str, use: str, root: Kind, kind: Kind) -> None:
    if not subject.supports("override"):
        raise Unsupported("only a Python class can have such methods", moot=True)
    check, owner = USES[use]
    try:
        check(subject, Fixture(subject, _alike(root, kind, None)))
    except Violation:
        raise SetAside("it goes wrong for ordinary modules too", owner) from None
    try:
        fixture = Fixture(subject, _alike(root, kind, trait))
    except SetAside as lack:
        raise Violation("every parameter is in the state", lack.observed, silent=True) from None
    check(subject, fixture)
