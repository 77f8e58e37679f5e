from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT
from conformance.cases.builders import draft, leaf, module
from conformance.cases.networks import NORMED, Network, networks
from conformance.cases.trees import BOTH, BUILT_IN_COMPOSITES, every_container, trees
from conformance.client.subject import Subject
from conformance.contracts.expecting import attempt, expect_close, expect_equal
from conformance.contracts.fixtures import build
from conformance.contracts.observing import moved_by_forward
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import CONTAINERS, Blueprint, Fault, Kind
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import Drawn, InTurn, Tags, clause

EMPTY = [draft(module(kind)) for kind in CONTAINERS]
# Dropout has a mode and no parameter.
STATELESS = draft(module("sequential", leaf(), module("sequential", leaf()), leaf(w=(2,))))
# For a library whose containers have no mode of their own.
LAYERS_ALONE = draft(module("layer", enc=module("layer", mid=leaf("layer")), dec=leaf("layer")))
containers = trees(
    *EMPTY,
    STATELESS,
    LAYERS_ALONE,
    roots=BUILT_IN_COMPOSITES,
    mixed_flags=True,
    extremes=["deep", "named"],
)


@clause(
    "mode.propagates",
    Tags(ordinary_use=True),
    tree=containers,
    node=lambda tree: every_container(tree)[: 6 if len(tree.nodes) < 10 else 1],
    flag=InTurn(BOTH),
)
def test_propagates(subject: Subject, tree: Blueprint, node: int, flag: bool) -> None:
    model = build(subject, tree)

    def modes() -> dict[int, bool]:
        """A linear layer does the same in both modes, so it may have none."""
        return {n: model.training(n) for n in tree.below() if tree.nodes[n].kind != "linear"}

    containers = {number: model.training(number) for number in every_container(tree)}
    expect_equal("training at first", containers, dict.fromkeys(containers, True))
    # First the container's own mode is the other one; then it is right and a descendant's is not.
    for contrary, mode in ((0, flag), (tree.below(node)[-1], flag), (node, not flag)):
        model.set_training(not mode, contrary)
        before = modes()
        model.set_training(mode, node)
        inside = {number: mode for number in tree.below(node) if number in before}
        expect_equal("training", modes(), before | inside)


@clause("mode.propagates", suffices=True, network=NORMED)
def test_batch_norms_obey(subject: Subject, network: Network) -> None:
    model, norms = subject.build(network.tree), network.tree.numbers("batchnorm")
    for flag in (False, True, False):
        model.set_training(flag)
        moved = moved_by_forward(model, network, norms)
        what = f"the statistics move after set_training({flag})"
        expect_equal(what, moved, dict.fromkeys(norms, flag))


@clause("mode.propagates", network=NORMED[1:], node=lambda network: [0, *network.layers()[1:2]])
def test_frozen_layers_obey(subject: Subject, network: Network, node: int) -> None:
    model, norms = subject.build(network.tree), network.tree.numbers("batchnorm")
    model.set_requires_grad(False, node=node)
    for flag in BOTH:
        model.set_training(flag)
        modes = {number: model.training(number) for number in norms}
        expect_equal(f"training after set_training({flag})", modes, dict.fromkeys(norms, flag))


@clause("mode.argument", network=Drawn(networks.strategy, NORMED), training=BOTH)
def test_argument(subject: Subject, network: Network, training: bool) -> None:
    subject.require("forward_in_mode")
    model, norms = subject.build(network.tree), network.tree.numbers("batchnorm")
    if subject.supports("set_training"):
        model.set_training(not training)
    moved = moved_by_forward(model, network, norms, training)
    expect_equal(f"the statistics move if {training=}", moved, dict.fromkeys(norms, training))
    if not training:  # A batch's own statistics would make each row depend on the others.
        batch = network.input().array()
        whole, part = (
            model.ask(ops.ForwardInMode(Tensor.of(x), False)) for x in (batch, batch[:2])
        )
        due = whole.array()[:2]
        expect_close(subject, "two rows' output, without the others", part, due, 1 + abs(due))
    if subject.supports("set_training"):
        moved = moved_by_forward(model, network, norms)
        expect_equal(
            "the statistics move in a later call", moved, dict.fromkeys(norms, not training)
        )


@clause("mode.argument", network=NORMED[1:])
def test_argument_over_mixed_modes(subject: Subject, network: Network) -> None:
    subject.require("forward_in_mode")
    if not subject.supports("set_training"):
        raise Unsupported("its layers keep no mode", moot=True)
    model, norms = subject.build(network.tree), network.tree.numbers("batchnorm")
    model.set_training(False)
    model.set_training(True, norms[-1])
    moved = moved_by_forward(model, network, norms, False)
    expect_equal("the statistics move in a call that evaluates", moved, dict.fromkeys(norms, False))


@clause("mode.argument", kind=["probe", "layer"], fails=BOTH)
def test_modes_after_the_call(subject: Subject, kind: Kind, fails: bool) -> None:
    if not (subject.supports("forward_in_mode") and subject.supports("training")):
        raise Unsupported("it has no mode to keep beside that of a call", moot=True)
    model = subject.build(draft(module("sequential", leaf(kind), leaf(kind), leaf(kind))))
    model.set_training(False, 2)
    attempt(model.ask, ops.ForwardInMode(INPUT, False, [Fault(3, "forward")] * fails))
    expect_equal("training", [model.training(n) for n in range(4)], [True, True, False, True])
