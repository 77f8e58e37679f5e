from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args

from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT
from conformance.cases.edge_cases import specimens
from conformance.cases.fills import Fill, fills, other
from conformance.cases.histories import long_history
from conformance.cases.networks import NORMED, Network, networks
from conformance.cases.ties import tied_parameters, ties
from conformance.cases.trees import LAYERS, USUAL, trees
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.contracts.expecting import expect_close, expect_equal
from conformance.contracts.fixtures import Fixture, scratch_file
from conformance.contracts.run_history import rely_on_history, run_history
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint
from conformance.protocol.messages import ForwardBackward
from conformance.runner.clause_tests import InTurn, Tags, clause

Held = TypeVar("Held")
How = Literal["deepcopy", "pickle"]
WAYS: tuple[How, ...] = ("deepcopy", "pickle")
_LAYERS: dict[str, Any] = {"make_ups": [LAYERS, USUAL], "mixed_flags": True}
of_layers = trees(runnable=True, extremes=["many"], **_LAYERS)
LAYER_SPECIMENS = [tree for tree in specimens.examples if not tree.numbers("probe")]


def by_key(subject: Subject, tensors: Mapping[str, Held]) -> Mapping[str, Held]:
    """By place and last name, except with SPEC.md's interface: a copy may get new prefixes."""
    if subject.supports("claims_interface"):
        return tensors
    labelled = [(key.rpartition(".")[2], value) for key, value in tensors.items()]
    ordered = sorted(labelled, key=lambda pair: pair[0])
    return {f"{name} (tensor {at})": value for at, (name, value) in enumerate(ordered)}


def condition(subject: Subject, model: Model) -> dict[str, object]:
    """All that a model holds, as far as it can be asked."""
    nodes = model.blueprint.below()[:20]
    state = by_key(subject, model.state_dict())
    seen: dict[str, object] = {"the state": state, "the values": model.values()}
    if model.blueprint.values() and subject.supports("set_requires_grad"):
        seen["the flags"] = model.flags()
    if subject.supports("training"):
        seen["the modes"] = {number: model.training(number) for number in nodes}
    return seen


def expect_same(what: str, found: dict[str, object], due: dict[str, object]) -> None:
    for part in due:
        expect_equal(f"{part} of {what}", found[part], due[part])


def expect_same_pass(subject: Subject, found: ForwardBackward, due: ForwardBackward) -> None:
    ours, theirs = (by_key(subject, each.gradients) for each in (found, due))
    pairs = {"the output": (found.output, due.output)} | {
        f"the gradient of {name}": (ours.get(name), theirs.get(name)) for name in {**ours, **theirs}
    }
    for what, (copied, original) in pairs.items():
        if original is None:
            expect_equal(f"{what} of the copy", copied, None)
        else:
            expect_close(
                subject, f"{what} of the copy", copied, original.array(), 1 + abs(original.array())
            )


@clause("copy.faithful", tree=of_layers + ties, how=WAYS)
def test_faithful(subject: Subject, tree: Blueprint, how: How) -> None:
    model = subject.build(tree)
    if subject.supports("set_training"):
        model.set_training(False, tree.below()[len(tree.below()) // 2])
    due, result = condition(subject, model), model.gradients(INPUT)
    model.copy(how)
    expect_same("the copy", condition(subject, model), due)
    # A tie that is lost gives each holder a share of the gradient, in place of the sum.
    expect_same_pass(subject, model.gradients(INPUT), result)
    if subject.supports("set_requires_grad"):
        for _ in ("the copy", "the original"):
            model.set_requires_grad(True)
            result, earlier = model.gradients(INPUT), result
            model.swap()
        expect_same_pass(subject, earlier, result)


@clause("copy.faithful", suffices=True, network=networks, how=WAYS)
def test_faithful_network(subject: Subject, network: Network, how: How) -> None:
    model = subject.build(network.tree)
    model.forward(network.input())
    if subject.supports("set_requires_grad"):
        model.set_requires_grad(False, node=network.layers()[0])
    if subject.supports("set_training"):
        model.set_training(False, network.layers()[-1])
    due = condition(subject, model)
    model.copy(how)
    expect_same("the copy", condition(subject, model), due)
    copied = model.weighted_gradients(network.input(), network.weights())
    model.swap()
    expect_same_pass(subject, copied, model.weighted_gradients(network.input(), network.weights()))


@clause("copy.faithful", tree=LAYER_SPECIMENS, fill=fills, how=InTurn(WAYS))
def test_faithful_to_any_values(subject: Subject, tree: Blueprint, fill: Fill, how: How) -> None:
    fixture = Fixture(subject, tree, fill=fill)
    fixture.model.copy(how)
    expect_equal("the copy", by_key(subject, fixture.held()), by_key(subject, fixture.before))


COPYING = long_history("copy", "train", "freeze", "mode", "load", "copy", length=8)


@clause("copy.faithful", tree=trees(runnable=True, **_LAYERS).examples)
def test_copies_in_a_history(subject: Subject, tree: Blueprint) -> None:
    subject.build(tree).copy("deepcopy")
    rely_on_history(subject, tree, COPYING)
    run_history(subject, tree, COPYING)


def disturb(subject: Subject, model: Model, turn: int) -> None:
    model.load_state_dict({key: other(value, turn) for key, value in model.state_dict().items()})
    if subject.supports("set_requires_grad"):
        model.set_requires_grad(turn == 2)
    if subject.supports("set_training"):
        model.set_training(turn == 2)


@clause(
    "copy.independent",
    Tags(moot_if_immutable="neither a model nor its copy can be changed"),
    tree=trees(*LAYER_SPECIMENS, **_LAYERS) + tied_parameters,
    how=WAYS,
)
def test_independent(subject: Subject, tree: Blueprint, how: How) -> None:
    model = subject.build(tree)
    model.copy(how)
    for turn, idle in enumerate(("the original", "the copy"), start=1):
        model.swap()
        due = condition(subject, model)
        model.swap()
        disturb(subject, model, turn)
        model.swap()
        expect_same(f"{idle}, after the other was changed", condition(subject, model), due)


@clause("copy.independent", suffices=True, network=NORMED, how=WAYS)
def test_independent_in_training(subject: Subject, network: Network, how: How) -> None:
    model = subject.build(network.tree)
    model.copy(how)
    for idle in ("the original", "the copy"):
        model.swap()
        due = model.state_dict()
        model.swap()
        model.forward(network.input())
        if subject.supports("train"):
            model.optimizer(0.5)
            model.train(network.input(), network.weights())
        model.swap()
        expect_equal(f"{idle}, after the other was trained", model.state_dict(), due)


Use = Literal["trained", "loaded", "edited", "copied", "pickled"]


def put_to_use(subject: Subject, model: Model, network: Network, use: Use) -> None:
    if use == "trained":
        model.optimizer(0.125, 0.9)
        model.train(network.input(), network.weights())
    elif use == "loaded":
        with scratch_file(subject) as path:
            model.ask(ops.Save(str(path)))
            model.ask(ops.Load(str(path)))
    elif use == "edited":
        if network.tree.nodes[0].kind != "sequential":
            raise Unsupported("only a container has these edits", moot=True)
        model.ask(ops.Edit("pop", -1))
        model.ask(ops.Edit("append", child=network.layers()[-1]))
    else:
        model.copy("pickle" if use == "pickled" else "deepcopy")


@clause(
    "copy.after-use",
    on_each_route=True,
    network=[networks.examples[-1], NORMED[1]],
    use=get_args(Use),
    how=WAYS,
)
def test_after_use(subject: Subject, network: Network, use: Use, how: How) -> None:
    subject.require("copy")
    model = subject.build(network.tree)
    put_to_use(subject, model, network, use)
    output = model.forward(network.input()).array()
    state = model.state_dict()
    model.copy(how)
    expect_equal("the copy", by_key(subject, model.state_dict()), by_key(subject, state))
    expect_close(subject, "its output", model.forward(network.input()), output, 1 + abs(output))
    model.swap()
    model.state_dict()
    model.swap()
    model.load_state_dict(None)  # as a target network takes the original's state
