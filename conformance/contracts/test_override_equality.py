from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.builders import Sketch, draft, leaf, module
from conformance.cases.fills import other
from conformance.cases.trees import family
from conformance.client.errors import SetAside, Violation
from conformance.client.subject import Subject
from conformance.contracts.expecting import expect_close, expect_equal
from conformance.contracts.fixtures import Fixture, scratch_file
from conformance.contracts.observing import trained
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint, Kind
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import InTurn, clause


def _alike(root: Kind, kind: Kind, buffers: bool, trait: str | None) -> Blueprint:
    inner = module(kind, enc=leaf(kind, w=(2,)), dec=leaf(kind, w=(2,)))
    top = Sketch(root, [("enc", leaf(kind, w=(2,))), ("mid", inner), ("dec", leaf(kind, w=(2,)))])
    for sketch in family(top):
        sketch.options["trait"] = trait if sketch.kind == kind else None
        sketch.buffers = {"tally": (2,)} if buffers and sketch.kind == "layer" else {}
    return draft(top)


def _lists_all(subject: Subject, fixture: Fixture) -> None:
    due = {*fixture.model.blueprint.values().values()}
    listed = {value for _, value in fixture.model.named_parameters()}
    expect_equal("the listed parameters", listed & due, due)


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
    if fixture.model.blueprint.nodes[0].kind == "layer" and subject.supports("gradients"):
        expect_equal("what trains after a freeze", trained(fixture.model, INPUT), [])


def _switches_all(subject: Subject, fixture: Fixture) -> None:
    fixture.model.set_training(False)
    modes = {number: fixture.model.training(number) for number in fixture.model.blueprint.below()}
    expect_equal("training", modes, dict.fromkeys(modes, False))


def _predicts(subject: Subject, fixture: Fixture) -> None:
    subject.require("training")
    fixture.model.ask(ops.ForwardInMode(INPUT, False))
    modes = {number: fixture.model.training(number) for number in fixture.model.blueprint.below()}
    expect_equal("training, after a call that evaluates", modes, dict.fromkeys(modes, True))


def _steps_all(subject: Subject, fixture: Fixture) -> None:
    fixture.model.optimizer(0.125)
    fixture.model.train(INPUT, Tensor.of(0.125))
    held, tree = fixture.model.values(), fixture.model.blueprint
    still = [slot for slot, value in tree.values().items() if held[slot] == value]
    expect_equal("what a step leaves as it was", still, [])


USES = {
    "list": (_lists_all, "param.order"),
    "run": (_runs_all, "container.sequential"),
    "load": (_loads_all, "state.round-trip"),
    "save": (_saves_all, "checkpoint.round-trip"),
    "freeze": (_freezes_all, "freeze.propagates"),
    "switch": (_switches_all, "mode.propagates"),
    "predict": (_predicts, "mode.argument"),
    "step": (_steps_all, "optim.step"),
}


@clause(
    "override.equality",
    trait=["equal", "unhashable", "falsy"],
    use=list(USES),
    root=["sequential", "layer"],
    kind=["layer", "probe"],
    buffers=InTurn([False, True, True]),
)
def test_equality(
    subject: Subject, trait: str, use: str, root: Kind, kind: Kind, buffers: bool
) -> None:
    if not subject.supports("override"):
        raise Unsupported("only a Python class can have such methods", moot=True)
    check, owner = USES[use]
    try:
        check(subject, Fixture(subject, _alike(root, kind, buffers, None)))
    except Violation:
        raise SetAside("it goes wrong for ordinary modules too", owner) from None
    try:
        fixture = Fixture(subject, _alike(root, kind, buffers, trait))
    except SetAside as lack:
        raise Violation("every tensor is in the state", lack.observed, silent=True) from None
    check(subject, fixture)
