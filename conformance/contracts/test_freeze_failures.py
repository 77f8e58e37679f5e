from functools import partial

from msgspec.structs import replace

from conformance.adapters.errors import Unsupported
from conformance.cases.builders import Sketch, draft, leaf, module
from conformance.cases.faults import (
    ERROR_CLASSES,
    FaultPlan,
    Scenario,
    changes_before_restore,
    changes_during_restore,
    containers,
    failing_freezes,
    failing_unfreezes,
    mirrored,
    raising,
    scenarios,
    unequal_accessors,
    watched_leaves,
)
from conformance.cases.trees import (
    BOTH,
    graphs,
)
from conformance.client.errors import Refused
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_equal,
    expect_own_error,
    expect_partial,
    expect_refused,
    rely_on,
    rely_on_fault,
    require,
)
from conformance.protocol.blueprint import CONTAINERS, Blueprint, ErrorClass, Fault, Kind
from conformance.runner.clause_tests import AFTER_A_FAILURE, InTurn, Tags, clause

RESTORERS = ("freeze.rollback", "freeze.rollback-order")


def failed_freeze(
    subject: Subject, tree: Blueprint, flag: bool, faults: FaultPlan
) -> tuple[Model, Refused, dict[int, bool]]:
    """The model after a call with faults, the error, and the flags before the call."""
    subject.build(tree).set_requires_grad(flag)
    model = subject.build(tree)
    before = model.flags()
    refusal = attempt(model.set_requires_grad, flag, faults)
    rely_on_fault(model, 0, "freeze.calls-setters")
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
    raise Unsupported(f"the freeze fails before it reaches #{scenario.culprit}, in either order")


def is_top_level(tree: Blueprint, node: int) -> bool:
    """Anywhere deeper, a parent's restoring setter may rightly propagate to the node."""
    return any(child == node for _, child in tree.nodes[0].children)


@clause(
    "freeze.rollback",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    tree=containers,
    faults=failing_freezes,
    flag=BOTH,
    error=InTurn(ERROR_CLASSES),
)
def test_rollback(
    subject: Subject,
    tree: Blueprint,
    faults: FaultPlan,
    flag: bool,
    error: ErrorClass = "Exception",
) -> None:
    model, _, before = failed_freeze(subject, tree, flag, raising(faults, error))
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


shared_children = graphs(cyclic=False, roots=CONTAINERS, mixed_flags=True, watched=True)


@clause(
    "freeze.rollback-order",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    tree=containers + shared_children.also(contrary_family()),
    faults=lambda tree: [
        [Fault(number, "set_requires_grad")] for number in watched_leaves(tree)[-1:]
    ],
    flag=BOTH,
)
def test_rollback_order(subject: Subject, tree: Blueprint, faults: FaultPlan, flag: bool) -> None:
    model, _, before = failed_freeze(subject, tree, flag, faults)
    expect_equal("the flags", model.flags(), before)


@clause(
    "freeze.precheck",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    scenario=scenarios(unequal_accessors),
)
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


@clause("freeze.precheck", scenario=scenarios(unequal_accessors).examples)
def test_precheck_of_children_that_are_equal(subject: Subject, scenario: Scenario) -> None:
    test = replace(scenario, tree=all_equal(subject, scenario.tree))
    refusal = attempt(subject.build(test.tree).set_requires_grad, test.flag)
    expect_refused(f"a freeze over the unequal accessors of #{test.culprit}", refusal, silent=False)


def all_equal(subject: Subject, tree: Blueprint) -> Blueprint:
    if not subject.supports("override"):
        raise Unsupported("only a Python class can equal any other", moot=True)
    subject.require("children_mut")
    alike = (replace(n, trait="equal") if n.kind == "probe" else n for n in tree.nodes)
    return Blueprint(tuple(alike))


@clause("freeze.precheck", root=["sequential", "layer"], flag=BOTH)
def test_precheck_of_a_late_child(subject: Subject, root: Kind, flag: bool) -> None:
    subject.require("children_mut")
    holder = module(root, enc=module("sequential", leaf(w=(2,))))
    model = subject.build(draft(holder, module("unpaired", enc=leaf(w=(2,)))))
    model.set_requires_grad(not flag)
    model.insert("1", 3, 1)
    refusal = attempt(model.set_requires_grad, flag)
    expect_refused("a freeze over a child that has no children_mut", refusal, silent=False)


@clause(
    "freeze.changed-children",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    scenario=scenarios(changes_before_restore),
)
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


@clause(
    "freeze.recheck",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    scenario=scenarios(changes_during_restore),
)
def test_recheck(subject: Subject, scenario: Scenario) -> None:
    model, refusal, _ = failed_scenario(subject, scenario)
    rely_on_fault(model, 1, *RESTORERS)
    expect_partial(refusal)


@clause(
    "freeze.leaf-grew",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    scenario=scenarios(partial(changes_before_restore, children=0)),
)
def test_leaf_grew(subject: Subject, scenario: Scenario) -> None:
    model, refusal, _ = failed_scenario(subject, scenario)
    expect_partial(refusal)
    if is_top_level(scenario.tree, scenario.culprit):
        skipped = scenario.culprit not in setters_after_failure(model)
        expect(skipped, f"the setter of #{scenario.culprit} is skipped", "it was called")


@clause(
    "freeze.rollback-failure",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    tree=containers,
    faults=failing_unfreezes,
)
def test_rollback_failure(subject: Subject, tree: Blueprint, faults: FaultPlan) -> None:
    model, refusal, before = failed_freeze(subject, tree, not faults[1].flag, faults)
    rely_on_fault(model, 1, *RESTORERS)
    after, stuck = model.flags(), faults[1].node
    require(after[stuck] != before[stuck], "the flag is back, though its restore raised")
    expect_partial(refusal)
    others = [number for number in before if stuck not in tree.below(number)]
    expect_equal("the other flags", {n: after[n] for n in others}, {n: before[n] for n in others})


NESTED = draft(
    module("sequential", module("probe", enc=module("sequential", leaf(w=(2,)), leaf(w=()))))
)


def harmless_failures(tree: Blueprint) -> list[FaultPlan]:
    """Plans after which every flag can be back, the containers' own too."""
    if tree == NESTED:  # The inner container fails to restore a leaf, and the outer one mends that.
        first, last = watched_leaves(tree)
        return [[Fault(last, "set_requires_grad"), Fault(first, "set_requires_grad", flag=True)]]
    plans = failing_freezes(tree) + failing_unfreezes(tree, "write_then_fail")
    return [plan for plan in plans if not plan[-1].repeat or is_top_level(tree, plan[-1].node)]


@clause(
    "freeze.original-error",
    Tags(moot_if_immutable=AFTER_A_FAILURE),
    tree=containers.also(NESTED),
    faults=harmless_failures,
)
def test_original_error(subject: Subject, tree: Blueprint, faults: FaultPlan) -> None:
    flag = tree.nodes[faults[-1].node].frozen
    model, refusal, before = failed_freeze(subject, tree, flag, faults)
    rely_on_fault(model, len(faults) - 1, *RESTORERS)
    rely_on(model.flags() == before, "a flag is not back", *RESTORERS, "freeze.rollback-failure")
    expect_own_error(refusal)
    written = [call for call in model.calls("set_requires_grad") if call.fault is None]
    if all(before.get(call.node, flag) == flag for call in written):
        raise Unsupported("there was nothing to roll back", moot=True)
