from functools import partial

from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.edges import OVERRIDING
from conformance.cases.faults import (
    Plan,
    Scenario,
    changes_before_restore,
    changes_during_restore,
    failing_freezes,
    failing_unfreezes,
    probe_leaves,
    scenarios,
    unequal_accessors,
)
from conformance.cases.sketches import Sketch, builtin, draft, leaf, module, other, values
from conformance.cases.trees import BOTH, either, every_container, every_node, graphs, trees
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_own_error,
    expect_partial,
    expect_pass,
    expect_refused,
    require,
    require_fired,
)
from conformance.protocol.blueprint import CONTAINERS, Blueprint, Fault
from conformance.protocol.tensor import Tensor
from conformance.runner.checks import Drawn, clause
from conformance.subject.endings import Refused, Unjudged
from conformance.subject.model import Model
from conformance.subject.subject import Subject

FLAT = draft(module("sequential", leaf(w=(2,)), leaf(w=(1,)), leaf(w=())))
STATELESS_LEAF = draft(module("sequential", leaf(), module("sequential", leaf()), leaf(w=(2,))))
LINEAR = draft(module("sequential", builtin("linear", 3, 2), leaf(w=(2,))))
BATCHNORM = draft(builtin("batchnorm", 2))
containers = trees(FLAT, STATELESS_LEAF, roots=CONTAINERS, mixed_flags=True, least_leaves=2)
hosts = Drawn(containers.strategy, containers.pinned[:3])


def failed_freeze(
    subject: Subject, tree: Blueprint, flag: bool, faults: Plan
) -> tuple[Model, Refused, dict[int, bool]]:
    """The model after a call with faults, the error, and the flags before the call."""
    subject.build(tree).set_requires_grad(flag)
    model = subject.build(tree)
    before = model.flags()
    refusal = attempt(model.set_requires_grad, flag, faults)
    require_fired(model, 0)
    return model, expect_refused("a freeze whose setter failed", refusal), before


def setters_after_failure(model: Model) -> set[int]:
    calls = model.calls("set_requires_grad")
    failure = next(at for at, call in enumerate(calls) if call.fault == 0)
    return {call.node for call in calls[failure + 1 :]}


def failed_scenario(subject: Subject, scenario: Scenario) -> tuple[Model, Refused, dict[int, bool]]:
    """The order of siblings is free, so the failing one is tried last and then first."""
    for tree in (scenario.tree, mirrored(scenario.tree)):
        model, refusal, before = failed_freeze(subject, tree, scenario.flag, [*scenario.faults])
        first = next(c for c in model.log if c.node == scenario.culprit or c.fault == 0)
        if first.node == scenario.culprit:
            return model, refusal, before
    raise Unjudged(f"the freeze fails before it reaches #{scenario.culprit}, in either order")


def mirrored(tree: Blueprint) -> Blueprint:
    names, numbers = zip(*tree.nodes[0].children, strict=True)
    return tree.replace(0, children=tuple(zip(names, reversed(numbers), strict=True)))


def is_top_level(tree: Blueprint, node: int) -> bool:
    """Anywhere deeper, a parent's restoring setter may rightly propagate to the node."""
    return any(child == node for _, child in tree.nodes[0].children)


def expect_linear_freezes(subject: Subject) -> None:
    """A built-in layer registers its own leaves, so no probe can stand in for it."""
    model, input = subject.build(LINEAR), values((4, 3))
    before, others = model.gradients(input), model.listed_names().values()
    trained = {n: each for n, each in before.gradients.items() if each and n not in others}
    require(trained and before.input_gradient, "the layer has no gradients to begin with")
    assert before.input_gradient is not None
    for flag in BOTH:
        model.set_requires_grad(flag, node=1)
        now = model.gradients(input)
        expect_close(subject, "the output", now.output, before.output.array())
        due = before.input_gradient.array()
        expect_close(subject, "the input's gradient", now.input_gradient, due)
        for name, earlier in trained.items():
            found = now.gradients.get(name)
            if flag:
                expect_close(subject, f"the gradient of {name}", found, earlier.array())
            elif found is not None:
                harmful = bool(found.array().any())
                expect(False, f"no gradient for the frozen {name}", repr(found), silent=harmful)


@clause(
    "freeze.stops-gradient", tree=trees(LINEAR, runnable=True), node=lambda t: every_node(t)[::2]
)
def test_stops_gradient(subject: Subject, tree: Blueprint, node: int) -> None:
    if tree == LINEAR:
        expect_linear_freezes(subject)
        return
    model, expected = subject.build(tree), compute(tree)
    names = model.listed_names()
    model.set_requires_grad(False, node=node)
    expect_pass(subject, model.gradients(INPUT), expected, names, frozen=tree.below(node))
    model.set_requires_grad(True, node=node)
    expect_pass(subject, model.gradients(INPUT), expected, names)


@clause("freeze.alias", tree=trees(draft(leaf(w=(2,))), mixed_flags=True))
def test_alias(subject: Subject, tree: Blueprint) -> None:
    for faults in ([], [Fault(tree.numbers("probe")[0], "set_requires_grad")]):
        twin = subject.build(tree)
        expected = (attempt(twin.set_requires_grad, False, faults) is None, twin.log, twin.flags())
        model = subject.build(tree)
        observed = (attempt(model.freeze, faults) is None, model.log, model.flags())
        expect_equal("freeze() succeeds", observed[0], expected[0])
        expect_equal("the flags after freeze()", observed[2], expected[2])
        called = [[(call.node, call.flag) for call in log] for _, log, _ in (observed, expected)]
        expect_equal("the (node, flag) of each setter that freeze() calls", *called)


@clause("freeze.reported", tree=trees(draft(builtin("linear", 2, 2)), mixed_flags=True), flag=BOTH)
def test_reported(subject: Subject, tree: Blueprint, flag: bool) -> None:
    model = subject.build(tree)
    holders = {number for number, _ in tree.values()} | set(tree.numbers("linear"))
    judged = [number for number in tree.below() if holders.intersection(tree.below(number))]
    for each in (flag, not flag):
        model.set_requires_grad(each)
        reported = {number: model.requires_grad(number) for number in judged}
        expect_equal(f"requires_grad after setting {each}", reported, dict.fromkeys(judged, each))


@clause("freeze.propagates", tree=containers, node=every_container, flag=BOTH)
def test_propagates(subject: Subject, tree: Blueprint, node: int, flag: bool) -> None:
    model = subject.build(tree)
    for again in BOTH:
        if again:  # The container's own flag is right by now, and a descendant's is not.
            model.set_requires_grad(not flag, node=tree.below(node)[-1])
        before = model.flags()
        model.set_requires_grad(flag, node=node)
        inside = {number: flag for number in tree.below(node) if number in before}
        expect_equal("the flags", model.flags(), before | inside)


@clause(
    "freeze.calls-setters",
    tree=Drawn(containers.strategy, [*containers.pinned, OVERRIDING]),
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


@clause("freeze.next-forward", tree=trees(runnable=True, mixed_flags=True), flag=BOTH)
def test_next_forward(subject: Subject, tree: Blueprint, flag: bool) -> None:
    model, expected = subject.build(tree), compute(tree)
    names, frozen = model.listed_names(), [n for n in tree.below() if tree.nodes[n].frozen]
    expect_pass(subject, model.gradients(INPUT, flag_between=flag), expected, names, frozen)
    expect_pass(subject, model.gradients(INPUT), expected, names, [] if flag else tree.below())
    on_one_tape = model.gradients(INPUT, flag_between=not flag, again=True)
    expect_pass(subject, on_one_tape, expected, names, tree.below() if flag else [])


@clause("freeze.mode-independent", tree=trees(BATCHNORM, mixed_flags=True), flag=BOTH, mode=BOTH)
def test_mode_independent(subject: Subject, tree: Blueprint, flag: bool, mode: bool) -> None:
    model = subject.build(tree)
    if tree.nodes[0].kind == "batchnorm":
        model.set_training(mode)
        model.set_requires_grad(flag)
        before = model.state_dict()
        model.forward(Tensor.of([[1, 2], [3, 5], [8, 13]]))
        expect_equal("the statistics move", model.state_dict() != before, mode)
        return
    flags = model.flags()
    model.set_training(mode)
    expect_equal(f"the flags after set_training({mode})", model.flags(), flags)
    modes = {number: model.training(number) for number in tree.below()}
    model.set_requires_grad(flag)
    after = {number: model.training(number) for number in tree.below()}
    expect_equal(f"the modes after set_requires_grad({flag})", after, modes)


FROZEN_LAYER = draft(Sketch("layer", shapes={"w": (2,)}, options={"frozen": True}))


def expect_linear_stays_frozen(subject: Subject, through: str) -> None:
    model = subject.build(LINEAR)

    def trained() -> list[str]:
        return sorted(n for n, each in model.gradients(values((4, 3))).gradients.items() if each)

    model.set_requires_grad(False, node=1)
    before = trained()
    if through == "set_parameter":
        for name, value in model.named_parameters():
            model.set_parameter(name, other(value))
    else:
        model.load_state_dict({key: other(value) for key, value in model.state_dict().items()})
    expect_equal(f"the parameters with a gradient after {through}", trained(), before)


@clause(
    "freeze.survives-load",
    tree=trees(FROZEN_LAYER, LINEAR, mixed_flags=True, runnable=True),
    through=["load_state_dict", "set_parameter"],
)
def test_survives_load(subject: Subject, tree: Blueprint, through: str) -> None:
    if tree == LINEAR:
        expect_linear_stays_frozen(subject, through)
        return
    model = subject.build(tree)
    flags, names = model.flags(), model.listed_names()
    if through == "set_parameter":
        for slot, name in names.items():
            model.set_parameter(name, other(tree.values()[slot]))
    else:
        model.load_state_dict({key: other(value) for key, value in model.state_dict().items()})
    expect_equal(f"the flags after {through}", model.flags(), flags)
    found = model.gradients(INPUT).gradients
    training = {name: found.get(name) is not None for name in names.values()}
    expected = {name: not tree.nodes[number].frozen for (number, _), name in names.items()}
    expect_equal(f"gets a gradient after {through}", training, expected)


@clause("freeze.rollback", tree=containers, faults=failing_freezes, flag=BOTH)
def test_rollback(subject: Subject, tree: Blueprint, faults: Plan, flag: bool) -> None:
    model, _, before = failed_freeze(subject, tree, flag, faults)
    after = model.flags()
    leaves = [number for number in before if not tree.nodes[number].children]
    expect_equal("the leaves' flags", {n: after[n] for n in leaves}, {n: before[n] for n in leaves})


def contrary_family() -> Blueprint:
    """Each composite's flag differs from its children's, and one child has two parents."""
    shared = Sketch("probe", shapes={"w": (1,)}, options={"frozen": True})
    inner = Sketch("probe", [("aux", leaf(w=()))], {"w": ()}, options={"frozen": True})
    parents = [
        Sketch("probe", [("enc", shared), ("dec", inner)], {"w": (2,)}),
        module("probe", en=shared),
    ]
    return draft(module("sequential", *parents, leaf(w=(3,))))


shared_children = graphs(cyclic=False, roots=CONTAINERS, mixed_flags=True)


@clause(
    "freeze.rollback-order",
    tree=either(
        containers, Drawn(shared_children.strategy, [contrary_family(), *shared_children.pinned])
    ),
    faults=lambda tree: [
        [Fault(number, "set_requires_grad")] for number in probe_leaves(tree)[-1:]
    ],
    flag=BOTH,
)
def test_rollback_order(subject: Subject, tree: Blueprint, faults: Plan, flag: bool) -> None:
    model, _, before = failed_freeze(subject, tree, flag, faults)
    expect_equal("the flags", model.flags(), before)


@clause("freeze.precheck", scenario=scenarios(hosts, unequal_accessors))
def test_precheck(subject: Subject, scenario: Scenario) -> None:
    sound = scenario.tree.replace(scenario.culprit, kind="probe", mutable_children=None)
    subject.build(sound).set_requires_grad(scenario.flag)
    model = subject.build(scenario.tree)
    before = model.flags()
    refusal = attempt(model.set_requires_grad, scenario.flag)
    expect_refused(
        f"a freeze over the unequal accessors of #{scenario.culprit}", refusal, silent=False
    )
    called = [f"#{call.node}" for call in model.calls("set_requires_grad")]
    expect_equal("the flags after the refusal", model.flags(), before)
    expect_equal("the setters that ran", called, [], silent=False)


@clause("freeze.changed-children", scenario=scenarios(hosts, changes_before_restore))
def test_changed_children(subject: Subject, scenario: Scenario) -> None:
    model, refusal, before = failed_scenario(subject, scenario)
    tree, change = scenario.tree, scenario.faults[0].change
    assert change is not None
    old, new = tree.nodes[scenario.culprit].children, change.children
    after, called = model.flags(), setters_after_failure(model)
    alike = [(name, tree.nodes[n].kind) for name, n in old] == [
        (name, tree.nodes[n].kind) for name, n in new
    ]
    if alike and all(after[n] == before[o] for (_, o), (_, n) in zip(old, new, strict=True)):
        return  # A replacement of the same type was restored by position.
    expect_partial(refusal)
    if not is_top_level(tree, scenario.culprit):
        return
    matching = [edge[1] for edge, now in zip(old, new, strict=False) if edge == now]
    others = {scenario.culprit, *(number for _, number in old + new)} - set(matching)
    expect_equal("the setters that a mismatch should have spared", sorted(called & others), [])
    if len(old) == len(new):
        expect_equal("the flags", {n: after[n] for n in matching}, {n: before[n] for n in matching})


@clause("freeze.recheck", scenario=scenarios(hosts, changes_during_restore))
def test_recheck(subject: Subject, scenario: Scenario) -> None:
    model, refusal, _ = failed_scenario(subject, scenario)
    require_fired(model, 1)
    expect_partial(refusal)


@clause("freeze.leaf-grew", scenario=scenarios(hosts, partial(changes_before_restore, children=0)))
def test_leaf_grew(subject: Subject, scenario: Scenario) -> None:
    model, refusal, _ = failed_scenario(subject, scenario)
    expect_partial(refusal)
    if is_top_level(scenario.tree, scenario.culprit):
        skipped = scenario.culprit not in setters_after_failure(model)
        expect(skipped, f"the setter of #{scenario.culprit} is skipped", "it was called")


@clause("freeze.rollback-failure", tree=containers, faults=failing_unfreezes)
def test_rollback_failure(subject: Subject, tree: Blueprint, faults: Plan) -> None:
    model, refusal, before = failed_freeze(subject, tree, not faults[1].flag, faults)
    require_fired(model, 1)
    after, stuck = model.flags(), faults[1].node
    require(after[stuck] != before[stuck], "the flag is back, though its restore raised")
    expect_partial(refusal)
    others = [number for number in before if stuck not in tree.below(number)]
    expect_equal("the other flags", {n: after[n] for n in others}, {n: before[n] for n in others})


NESTED = draft(
    module("sequential", module("probe", enc=module("sequential", leaf(w=(2,)), leaf(w=()))))
)


def harmless_failures(tree: Blueprint) -> list[Plan]:
    """Plans after which every flag can be back, the containers' own too."""
    if tree == NESTED:  # The inner container fails to restore a leaf, and the outer one mends that.
        first, last = probe_leaves(tree)
        return [[Fault(last, "set_requires_grad"), Fault(first, "set_requires_grad", flag=True)]]
    plans = failing_freezes(tree) + failing_unfreezes(tree, "write_then_fail")
    return [plan for plan in plans if not plan[-1].repeat or is_top_level(tree, plan[-1].node)]


@clause(
    "freeze.original-error",
    tree=Drawn(containers.strategy, [*containers.pinned, NESTED]),
    faults=harmless_failures,
)
def test_original_error(subject: Subject, tree: Blueprint, faults: Plan) -> None:
    flag = tree.nodes[faults[-1].node].frozen
    model, refusal, before = failed_freeze(subject, tree, flag, faults)
    require_fired(model, len(faults) - 1)
    require(model.flags() == before, "not every flag is back, which others report")
    expect_own_error(refusal)
