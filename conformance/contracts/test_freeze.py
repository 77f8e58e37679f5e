from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.builders import Sketch, builtin, draft, leaf, module
from conformance.cases.edge_cases import BATCHNORM, BUFFERED, LINEAR, OVERRIDING, OVERRIDING_ROOT
from conformance.cases.faults import containers
from conformance.cases.fills import other
from conformance.cases.networks import NORMED, Network, networks
from conformance.cases.trees import (
    BOTH,
    BUILT_IN_COMPOSITES,
    USUAL,
    every_container,
    every_node,
    trees,
)
from conformance.client.errors import Violation
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_pass,
    rely_on,
)
from conformance.contracts.fixtures import ROUTES, Fixture, Route, build, without
from conformance.contracts.observing import is_stepped, moved_by_forward, trained
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import BUILTIN, Blueprint, Fault, Kind
from conformance.protocol.tensor import Array, Tensor
from conformance.runner.clause_tests import Tags, clause


@clause(
    "freeze.stops-gradient",
    Tags(ordinary_use=True),
    tree=trees(runnable=True, extremes=["many", "large", "named"]),
    node=lambda tree: every_node(tree)[:: 2 if len(tree.values()) < 16 else 99],
)
def test_stops_gradient(subject: Subject, tree: Blueprint, node: int) -> None:
    model, expected = build(subject, tree), compute(tree)
    names = model.listed_names()
    model.set_requires_grad(False, node=node)
    found, frozen = model.gradients(INPUT), tree.below(node)
    stray = [name for (at, _), name in names.items() if at in frozen and found.gradients.get(name)]
    if stray and not is_stepped(subject, model, INPUT, stray):
        observed = "one that its optimizer ignores"
        raise Violation(f"no gradient for the frozen {stray[0]}", observed, silent=False)
    expect_pass(subject, found, expected, names, frozen)
    model.set_requires_grad(True, node=node)
    expect_pass(subject, model.gradients(INPUT), expected, names)


@clause("freeze.stops-gradient", network=networks, node=lambda network: network.layers())
def test_stops_gradient_of_a_built_in_layer(subject: Subject, network: Network, node: int) -> None:
    """It registers its own leaves, so no probe can stand in for it."""
    model, input = subject.build(network.tree), network.input()
    if network.tree.numbers("batchnorm"):  # A frozen one's statistics: freeze.mode-independent.
        model.set_training(False)
    before = model.gradients(input)
    live = {name: each.array() for name, each in before.gradients.items() if each}
    has_all = len(live) >= 2 * len(network.layers()) and before.input_gradient is not None
    rely_on(
        has_all, "a gradient is missing from the start", "container.trains", "builtin.gradients"
    )
    is_once = network.tree.is_tree() or len(live) == 2 * len(network.layers())
    rely_on(is_once, "a shared layer's parameters are listed twice", "param.tied")
    assert before.input_gradient is not None
    held = [value for _, value in model.named_parameters(node)]
    own = [name for name, value in model.named_parameters() if value in held]
    for flag in BOTH:
        model.set_requires_grad(flag, node=node)
        now = model.gradients(input)
        expect_alike(subject, "the output", now.output, before.output.array())
        expect_alike(
            subject, "the input's gradient", now.input_gradient, before.input_gradient.array()
        )
        still = {name: each for name, each in now.gradients.items() if each and name in live}
        moving = [name for name, each in still.items() if each.array().any()]
        due = len(live) - 2 * (not flag)
        what = f"{due} parameters with a gradient after set_requires_grad({flag})"
        harms = len(still) < due or (len(moving) > due and is_stepped(subject, model, input, own))
        expect(len(still) == due, what, str(list(still)), silent=harms)
        for name, gradient in still.items():
            expect_alike(subject, f"the gradient of {name}", gradient, live[name])


@clause("freeze.stops-gradient")
def test_layer_that_is_made_frozen(subject: Subject) -> None:
    if not subject.supports("flagged_linear"):
        raise Unsupported("its constructors take no flag", moot=True)
    model = subject.build(draft(module("sequential"), builtin("linear", 3, 2)))
    input = Network(LINEAR).input()
    model.ask(ops.FlaggedLinear(False, node=1))
    model.insert("0", 1)
    expect_equal("what trains in a layer that was made frozen", trained(model, input), [])
    model.set_requires_grad(True)
    expect_equal("how many train once it is unfrozen", len(trained(model, input)), 2)


def expect_alike(subject: Subject, what: str, found: Tensor | None, earlier: Array) -> None:
    expect_close(subject, what, found, earlier, 1 + abs(earlier).max())


@clause(
    "freeze.alias", tree=trees(draft(leaf(w=(2,))), OVERRIDING_ROOT, mixed_flags=True, watched=True)
)
def test_alias(subject: Subject, tree: Blueprint) -> None:
    for faults in ([], [Fault(tree.watched()[0], "set_requires_grad")]):
        twin = subject.build(tree)
        expected = (attempt(twin.set_requires_grad, False, faults) is None, twin.log, twin.flags())
        model = subject.build(tree)
        observed = (attempt(model.freeze, faults) is None, model.log, model.flags())
        expect_equal("freeze() succeeds", observed[0], expected[0])
        expect_equal("the flags after freeze()", observed[2], expected[2])
        called = [[(call.node, call.flag) for call in log] for _, log, _ in (observed, expected)]
        expect_equal("the (node, flag) of each setter that freeze() calls", *called)


@clause("freeze.reported", tree=trees(LINEAR, BATCHNORM, mixed_flags=True), flag=BOTH)
def test_reported(subject: Subject, tree: Blueprint, flag: bool) -> None:
    model = subject.build(tree)
    holders = {number for number, _ in tree.values()} | set(tree.numbers(*BUILTIN))
    judged = [number for number in tree.below() if holders.intersection(tree.below(number))]
    for each in (flag, not flag):
        model.set_requires_grad(each)
        reported = {number: model.requires_grad(number) for number in judged}
        expect_equal(f"requires_grad after setting {each}", reported, dict.fromkeys(judged, each))


@clause(
    "freeze.propagates",
    tree=containers
    + trees(roots=BUILT_IN_COMPOSITES, mixed_flags=True, extremes=["deep", "many", "named"]),
    node=lambda tree: every_container(tree)[: 6 if len(tree.nodes) < 10 else 1],
    flag=BOTH,
)
def test_propagates(subject: Subject, tree: Blueprint, node: int, flag: bool) -> None:
    model = build(subject, tree)
    for turn, each in enumerate((flag, not flag, not flag, flag)):
        if turn == 2:  # The container's own flag is right by now, and a descendant's is not.
            model.set_requires_grad(flag, node=tree.below(node)[-1])
        before = model.flags()
        model.set_requires_grad(each, node=node)
        inside = {number: each for number in tree.below(node) if number in before}
        expect_equal("the flags", model.flags(), before | inside)


@clause(
    "freeze.calls-setters",
    tree=containers.also(OVERRIDING),
    flag=BOTH,
)
def test_calls_setters(subject: Subject, tree: Blueprint, flag: bool) -> None:
    model = subject.build(tree)
    model.set_requires_grad(flag)
    called = {call.node for call in model.calls("set_requires_grad") if call.flag == flag}
    bypassed = [f"#{n}" for n in tree.below() if tree.nodes[n].is_watched and n not in called]
    expect(
        not bypassed,
        "a call to every setter that a module has written",
        f"none to {', '.join(bypassed)}",
    )


@clause(
    "freeze.next-forward",
    Tags(moot_if_immutable="a freeze cannot reach the model that a forward has used"),
    tree=trees(runnable=True, mixed_flags=True),
    flag=BOTH,
)
def test_next_forward(subject: Subject, tree: Blueprint, flag: bool) -> None:
    model, expected = subject.build(tree), compute(tree)
    names, frozen = model.listed_names(), [n for n in tree.below() if tree.nodes[n].frozen]
    expect_pass(subject, model.gradients(INPUT, flag_between=flag), expected, names, frozen)
    expect_pass(subject, model.gradients(INPUT), expected, names, [] if flag else tree.below())
    on_one_tape = model.gradients(INPUT, flag_between=not flag, again=True)
    expect_pass(subject, on_one_tape, expected, names, tree.below() if flag else [])


@clause("freeze.mode-independent", tree=trees(mixed_flags=True), flag=BOTH, mode=BOTH)
def test_mode_independent(subject: Subject, tree: Blueprint, flag: bool, mode: bool) -> None:
    model = subject.build(tree)
    flags = model.flags()
    model.set_training(mode)
    expect_equal(f"the flags after set_training({mode})", model.flags(), flags)
    modes = {number: model.training(number) for number in tree.below()}
    model.set_requires_grad(flag)
    after = {number: model.training(number) for number in tree.below()}
    expect_equal(f"the modes after set_requires_grad({flag})", after, modes)


@clause("freeze.mode-independent", suffices=True, network=NORMED, mode=[True, False])
def test_statistics_follow_the_mode(subject: Subject, network: Network, mode: bool) -> None:
    model, norms = subject.build(network.tree), network.tree.numbers("batchnorm")
    if not mode:
        model.set_training(mode)
    due = dict.fromkeys(norms, mode)
    rely_on(
        moved_by_forward(model, network, norms) == due, "the mode is ignored", "mode.propagates"
    )
    for flag in BOTH:
        model.set_requires_grad(flag)
        what = f"the statistics move after set_requires_grad({flag})"
        expect_equal(what, moved_by_forward(model, network, norms), due)


FROZEN_LAYER = draft(Sketch("layer", shapes={"w": (2,)}, options={"frozen": True}))
WAYS_IN = ["load_state_dict", "set_parameter", "load"]


def renew(fixture: Fixture, through: str) -> None:
    fixture.route = "file" if through == "load" else "dict"
    if through == "set_parameter":
        for name, value in fixture.model.named_parameters():
            fixture.model.set_parameter(name, other(value))
    else:
        fixture.load(fixture.renewed())


@clause(
    "freeze.survives-load",
    tree=trees(FROZEN_LAYER, mixed_flags=True, runnable=True, extremes=["many", "large"]),
    through=WAYS_IN,
)
def test_survives_load(subject: Subject, tree: Blueprint, through: str) -> None:
    fixture = Fixture(subject, tree, "file" if through == "load" else "dict")
    flags, names = fixture.model.flags(), fixture.model.listed_names()
    renew(fixture, through)
    expect_equal(f"the flags after {through}", fixture.model.flags(), flags)
    found = trained(fixture.model, INPUT)
    training = {name: name in found for name in names.values()}
    expected = {name: not tree.nodes[number].frozen for (number, _), name in names.items()}
    expect_equal(f"gets a gradient after {through}", training, expected)


@clause("freeze.survives-load", on_each_route=True, frozen=BOTH)
def test_state_of_a_twin_with_other_flags(subject: Subject, frozen: bool) -> None:
    """A state's tensors may carry flags of their own."""
    subject.build(FROZEN_LAYER.replace(0, frozen=not frozen)).state_dict()
    model = subject.build(FROZEN_LAYER.replace(0, frozen=frozen))
    flags = model.flags()
    subject.require("set_requires_grad")
    if attempt(model.load_state_dict, None):
        raise Unsupported("its keys say whether a tensor trains", moot=True)
    expect_equal("the flags after the load", model.flags(), flags)


@clause("freeze.survives-load", kind=["probe", "layer"], route=ROUTES)
def test_survives_a_failed_load(subject: Subject, kind: Kind, route: Route) -> None:
    tree = draft(module("sequential", leaf(kind, w=(2,)), leaf("layer", w=(2,)), leaf(w=(2,))))
    fixture = Fixture(subject, tree, route)
    fixture.model.set_requires_grad(False)
    flags, state = fixture.model.flags(), fixture.renewed()
    attempt(fixture.load, state, [Fault(3, "set_parameter", "w")])
    attempt(fixture.load, without(state, max(state)))
    expect_equal("the flags after loads that fail", fixture.model.flags(), flags)


@clause("freeze.survives-load", route=ROUTES)
def test_built_in_layer_survives_a_failed_load(subject: Subject, route: Route) -> None:
    fixture = Fixture(
        subject, draft(module("sequential", builtin("linear", 3, 2), leaf(w=(2,)))), route
    )
    fixture.model.set_requires_grad(False)
    flag = fixture.model.requires_grad(1)
    attempt(fixture.load, fixture.renewed(), [Fault(2, "set_parameter", "w")])
    expect_equal("the flag after a load that fails", fixture.model.requires_grad(1), flag)


@clause("freeze.survives-load", network=NORMED[1:], node=Network.layers, through=WAYS_IN)
def test_built_in_layer_stays_frozen(
    subject: Subject, network: Network, node: int, through: str
) -> None:
    fixture = Fixture(subject, network.tree)
    fixture.model.set_requires_grad(False, node=node)
    before = trained(fixture.model, network.input())
    renew(fixture, through)
    after = trained(fixture.model, network.input())
    expect_equal(f"the parameters with a gradient after {through}", after, before)


def expect_none_made_trainable(subject: Subject, model: Model, input: Tensor, node: int) -> None:
    before = trained(model, input)
    for flag in BOTH:
        model.set_requires_grad(flag, node=node)
    more = [name for name in trained(model, input) if name not in before]
    what = "what gets a gradient only after a freeze and an unfreeze"
    expect_equal(what, more, [], silent=is_stepped(subject, model, input, more))


@clause("freeze.buffers", network=NORMED, node=lambda n: [0, *n.tree.numbers("batchnorm")[-1:]])
def test_buffers(subject: Subject, network: Network, node: int) -> None:
    model = subject.build(network.tree)
    if subject.supports("set_training"):  # Only then does the output depend on the statistics.
        model.set_training(False)
    expect_none_made_trainable(subject, model, network.input(), node)


@clause("freeze.buffers", suffices=True, tree=trees(BUFFERED, runnable=True, make_ups=[USUAL]))
def test_buffers_of_layers(subject: Subject, tree: Blueprint) -> None:
    expect_none_made_trainable(subject, subject.build(tree), INPUT, 0)
