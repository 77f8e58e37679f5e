import math
import re

from conformance.cases.edges import BUFFERED, ODD_NAMES, OVERRIDING, OVERRIDING_ROOT, WIDE
from conformance.cases.faults import (
    Plan,
    failing_restores,
    failing_stores,
    slots_in_load_order,
    stores_that_write_then_fail,
)
from conformance.cases.sketches import (
    Sketch,
    draft,
    is_nearly,
    leaf,
    module,
    other,
    other_shapes,
    values,
)
from conformance.cases.trees import every_slot, trees
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_equal,
    expect_own_error,
    expect_partial,
    expect_refused,
    require,
    require_fired,
)
from conformance.protocol.blueprint import Blueprint, Parameter, Slot
from conformance.protocol.tensor import Tensor
from conformance.runner.checks import clause
from conformance.subject.endings import Refused
from conformance.subject.model import Model, State
from conformance.subject.subject import Subject

ALONE = draft(leaf(w=(2, 3), beta=(0,), w2=()))
HAND_WRITTEN = draft(leaf(w=(2,), beta=(3,), w2=()))
IN_PLACE = draft(Sketch("probe", shapes={"w": (2,), "beta": (3,)}, options={"trait": "in_place"}))
# A NaN is back when its bits are, although it equals nothing.
WITH_NAN = HAND_WRITTEN.replace(
    0, parameters=(Parameter("beta", Tensor.of([math.nan, 1])), Parameter("w", values((2,))))
)
several = trees(HAND_WRITTEN, IN_PLACE, least_leaves=2)


def prepare(subject: Subject, tree: Blueprint) -> tuple[Model, dict[Slot, str], State]:
    """A model, its keys, and a sound state in which every value is new."""
    model = subject.build(tree)
    keys = model.keys()
    return model, keys, {keys[slot]: other(value) for slot, value in tree.values().items()}


def extra_keys(keys: list[str]) -> list[str]:
    near = [f"{keys[-1]}x", f"{keys[-1]}.w", f"nope.{keys[0]}"] if keys else []
    return ["nope", *near]


def setters_called(model: Model, tree: Blueprint) -> list[Slot]:
    calls = model.calls("set_parameter")
    return [(c.node, c.name or "") for c in calls if tree.nodes[c.node].is_watched]


def failed_load(
    subject: Subject, tree: Blueprint, faults: Plan
) -> tuple[Model, Refused, list[Slot]]:
    """The model after a load with faults, the error, and the keys applied before the failure."""
    twin, _, state = prepare(subject, tree)
    twin.load_state_dict(state)
    model = subject.build(tree)
    refusal = attempt(model.load_state_dict, dict(sorted(state.items())), faults)
    require_fired(model, 0)
    called = setters_called(model, tree)
    applied = called[: called.index((faults[0].node, faults[0].name or ""))]
    return model, expect_refused("a load whose setter failed", refusal), applied


@clause("load.missing-key", tree=trees(ALONE, mixed_flags=True), slot=every_slot)
def test_missing_key(subject: Subject, tree: Blueprint, slot: Slot) -> None:
    model, keys, state = prepare(subject, tree)
    lacking = {key: value for key, value in state.items() if key != keys[slot]}
    expect_refused(f"a state without {keys[slot]}", attempt(model.load_state_dict, lacking))
    expect_refused("an empty state", attempt(model.load_state_dict, {}))
    swapped = lacking | {"nope": state[keys[slot]]}
    expect_refused(f"{keys[slot]} under another key", attempt(model.load_state_dict, swapped))
    model.load_state_dict(state)


@clause("load.extra-key", tree=trees(ALONE, draft(leaf("bare")), draft(module("sequential"))))
def test_extra_key(subject: Subject, tree: Blueprint) -> None:
    model, _, state = prepare(subject, tree)
    for key in extra_keys(list(state)):
        refusal = attempt(model.load_state_dict, state | {key: values((2,))})
        expect_refused(f"a state with the extra key {key}", refusal)
    model.load_state_dict(state)


@clause("load.shape", tree=trees(ALONE), slot=every_slot)
def test_shape(subject: Subject, tree: Blueprint, slot: Slot) -> None:
    model, keys, state = prepare(subject, tree)
    key = keys[slot]
    for shape in other_shapes(state[key].shape):
        refusal = attempt(model.load_state_dict, state | {key: values(shape)})
        due = state[key].shape
        harmless = not refusal and is_nearly(shape, due) and model.values()[slot] == values(due)
        expect_refused(f"the shape {shape} for {key} of shape {due}", refusal, silent=not harmless)
    model.load_state_dict(state)


def names_in_order(message: str, keys: list[str]) -> bool:
    position = 0
    for key in sorted(keys):
        found = re.compile(rf"(?<![\w.]){re.escape(key)}(?!\.?\w)").search(message, position)
        if found is None:
            return False
        position = found.end()
    return True


@clause("load.keys-listed", tree=trees(WIDE, least_leaves=2), wrong=["missing", "extra", "both"])
def test_keys_listed(subject: Subject, tree: Blueprint, wrong: str) -> None:
    model, _, state = prepare(subject, tree)
    missing = list(state) if wrong != "extra" else []
    extra = (
        ["zz.w", "x_2", "Zq", "x_10", *(f"n{key}" for key in state)] if wrong != "missing" else []
    )
    bad = {key: state[key] for key in state if key not in missing} | dict.fromkeys(
        extra, values(())
    )
    refusal = attempt(model.load_state_dict, bad)
    require(refusal, "the load is not refused, which load.missing-key or load.extra-key reports")
    assert refusal is not None
    kinds = [keys for keys in (missing, extra) if keys]
    expected = "an error that names " + " or ".join(", ".join(sorted(keys)) for keys in kinds)
    expect(any(names_in_order(refusal.message, keys) for keys in kinds), expected, refusal.message)


@clause(
    "load.checks-first",
    tree=several,
    slot=lambda tree: every_slot(tree)[::-2],
    wrong=["missing", "extra", "shape"],
)
def test_checks_first(subject: Subject, tree: Blueprint, slot: Slot, wrong: str) -> None:
    model, keys, state = prepare(subject, tree)
    bad = {
        "missing": {key: value for key, value in state.items() if key != keys[slot]},
        "extra": state | {"zz": values(())},
        "shape": state | {keys[slot]: values((5,))},
    }[wrong]
    require(attempt(model.load_state_dict, bad), "the load is not refused, which others report")
    called = setters_called(model, tree)
    expect_equal("after the refusal", model.values(), tree.values())
    expect_equal("the setters that ran", [keys[each] for each in called], [], silent=False)
    model.load_state_dict(state)
    require(setters_called(model, tree), "a sound load runs no setter that can be watched")


@clause(
    "load.apply-order",
    tree=trees(HAND_WRITTEN, WIDE, ODD_NAMES, OVERRIDING, OVERRIDING_ROOT, least_leaves=2),
)
def test_apply_order(subject: Subject, tree: Blueprint) -> None:
    model, keys, state = prepare(subject, tree)
    ascending = sorted(keys[slot] for slot in slots_in_load_order(tree))
    for given in (state, dict(sorted(state.items(), reverse=True))):
        model.load_state_dict(given)
        expect_equal("the setters", [keys[slot] for slot in setters_called(model, tree)], ascending)


@clause("load.rollback", tree=several, faults=failing_stores)
def test_rollback(subject: Subject, tree: Blueprint, faults: Plan) -> None:
    model, _, applied = failed_load(subject, tree, faults)
    require(applied, "no key was applied before the failing one")
    expect_equal("after the failed load", model.values(), tree.values())


@clause("load.rollback-order", tree=several, faults=lambda tree: failing_stores(tree)[1:])
def test_rollback_order(subject: Subject, tree: Blueprint, faults: Plan) -> None:
    model, _, applied = failed_load(subject, tree, faults)
    failing, *restored = setters_called(model, tree)[len(applied) :]
    require(len(applied) > 1, "fewer than two keys were applied before the failing one")
    require(set(restored) & set(applied), "no key is restored by its setter: see load.rollback")
    restored = restored[1:] if restored[0] == failing else restored
    keys = tree.keys()
    expect_equal("the restores", [keys[s] for s in restored], [keys[s] for s in reversed(applied)])


@clause("load.rollback-failure", tree=several, faults=failing_restores)
def test_rollback_failure(subject: Subject, tree: Blueprint, faults: Plan) -> None:
    model, refusal, _ = failed_load(subject, tree, faults)
    require_fired(model, 1)
    require(model.values() != tree.values(), "every value is back, though a restore raised")
    expect_partial(refusal)


@clause(
    "load.full-restore",
    tree=several,
    faults=lambda tree: stores_that_write_then_fail(tree) + failing_restores(tree),
)
def test_full_restore(subject: Subject, tree: Blueprint, faults: Plan) -> None:
    model, _, _ = failed_load(subject, tree, faults)
    require_fired(model, len(faults) - 1)
    stuck = [(fault.node, fault.name) for fault in faults[1:]]
    held = {slot: value for slot, value in model.values().items() if slot not in stuck}
    expected = {slot: value for slot, value in tree.values().items() if slot not in stuck}
    expect_equal("after the failed load", held, expected)


@clause(
    "load.original-error",
    tree=trees(HAND_WRITTEN, IN_PLACE, WITH_NAN, least_leaves=2),
    faults=lambda tree: failing_stores(tree) + failing_restores(tree, "write_then_fail"),
)
def test_original_error(subject: Subject, tree: Blueprint, faults: Plan) -> None:
    model, refusal, _ = failed_load(subject, tree, faults)
    require_fired(model, len(faults) - 1)
    require(model.values() == tree.values(), "not every value is back, which others report")
    expect_own_error(refusal)


@clause("load.no-alias", tree=trees(HAND_WRITTEN, BUFFERED))
def test_no_alias(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    before, state = model.values(), {k: other(v) for k, v in model.state_dict().items()}
    model.load_state_dict(state, hold=True)
    loaded = model.values()
    require(loaded != before, "the load changes nothing, which state.round-trip reports")
    model.overwrite_held()
    expect_equal("the model, after a write to the caller's tensors", model.values(), loaded)
