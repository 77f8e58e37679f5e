import math

import msgspec
import numpy as np

from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.edges import BUFFERED, EMPTY_TENSOR, ODD_NAMES, WIDE
from conformance.cases.faults import slots_in_load_order
from conformance.cases.histories import Event, PlainModel, histories
from conformance.cases.sketches import Sketch, draft, leaf, module, other
from conformance.cases.trees import BOTH, CALLABLE, trees
from conformance.contracts.expecting import (
    attempt,
    expect_close,
    expect_equal,
    expect_pass,
    expect_refused,
)
from conformance.protocol.blueprint import CONTAINERS, Blueprint, Fault, Slot
from conformance.protocol.tensor import Tensor
from conformance.runner.checks import clause
from conformance.subject.model import Model
from conformance.subject.subject import Subject

IN_PLACE = draft(Sketch("probe", shapes={"w": (2,)}, options={"trait": "in_place"}))
FIELDLESS = draft(module("sequential", leaf("fieldless"), leaf(w=(2,))))
AWKWARD = np.array([np.nan, np.inf, -np.inf, -0.0, 1e-45, 1 + 2**-23, 3.4e38], dtype=np.float32)


@clause(
    "state.keys",
    tree=trees(EMPTY_TENSOR, FIELDLESS, ODD_NAMES, WIDE, draft(leaf(w=(2,))), mixed_flags=True),
)
def test_keys(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    state = model.state_dict()
    key_of = {value: key for key, value in state.items()}
    held = {slot: value for slot, value in tree.values().items() if value in key_of}
    expect_equal("the values in the state", held, tree.values())
    listed = dict(model.named_parameters())
    expect_equal("the state", state, listed, silent=False)


@clause("state.copies", tree=trees(IN_PLACE, BUFFERED, draft(leaf(w=(2,)))), then=["load", "write"])
def test_copies(subject: Subject, tree: Blueprint, then: str) -> None:
    model = subject.build(tree)
    before, state = model.values(), model.state_dict()
    if then == "load":
        model.load_state_dict({key: other(value) for key, value in state.items()})
        expect_equal("the earlier state, after a load", model.held_state(), state)
    else:
        model.overwrite_held()
        expect_equal("the model, after a write to its state", model.values(), before)


def refilled(tree: Blueprint, held: dict[Slot, Tensor]) -> Blueprint:
    for number, node in enumerate(tree.nodes):
        new = [msgspec.structs.replace(p, value=held[number, p.name]) for p in node.parameters]
        tree = tree.replace(number, parameters=tuple(new))
    return tree


@clause("state.round-trip", tree=trees(roots=CALLABLE, runnable=True), awkward=BOTH)
def test_round_trip(subject: Subject, tree: Blueprint, awkward: bool) -> None:
    held = {slot: other(value) for slot, value in tree.values().items()}
    if awkward:
        for turn, (slot, value) in enumerate(held.items()):
            flat = np.resize(np.roll(AWKWARD, -2 * turn), math.prod(value.shape))
            held[slot] = Tensor.of(flat.reshape(value.shape))
    subject.build(refilled(tree, held)).state_dict()
    twin = subject.build(tree)
    twin.load_state_dict(None)
    expect_equal("the twin", twin.values(), held)
    if not awkward:
        expect_close(subject, "the twin's output", twin.forward(INPUT), compute(tree, held).output)


@clause(
    "state.history",
    tree=trees(roots=CONTAINERS, runnable=True, mixed_flags=True),
    history=histories,
)
def test_history(subject: Subject, tree: Blueprint, history: list[Event]) -> None:
    model, plain = subject.build(tree), PlainModel(tree)
    keys, names = model.keys(), model.listed_names()
    for turn, event in enumerate(history, start=1):
        if event.action == "train":
            frozen = [number for number, flag in plain.flags.items() if not flag]
            expect_pass(subject, model.gradients(INPUT), compute(tree, plain.values), names, frozen)
        else:
            fresh = {slot: other(value, turn) for slot, value in tree.values().items()}
            perform(event, tree, model, plain, keys, fresh)
        after = f"after step {turn}, {event.action}"
        expect_equal(f"the values {after}", model.values(), plain.values)
        flags = model.flags()
        expect_equal(f"the flags {after}", flags, {n: plain.flags.get(n) for n in flags})
    if any(event.action == "mode" for event in history):
        expect_equal("the modes", {n: model.training(n) for n in plain.modes}, plain.modes)


def perform(
    event: Event,
    tree: Blueprint,
    model: Model,
    plain: PlainModel,
    keys: dict[Slot, str],
    fresh: dict[Slot, Tensor],
) -> None:
    """Do one event to the model, and what the clauses say of it to the plain one."""
    nodes, slots = tree.below(), slots_in_load_order(tree)
    node, slot = nodes[event.choice % len(nodes)], slots[event.choice % len(slots)]
    state = {keys[each]: value for each, value in fresh.items()}
    match event.action:
        case "set":
            model.set_parameter(keys[slot], fresh[slot])
            plain.values[slot] = fresh[slot]
        case "load" | "failing load":
            faults = [Fault(slot[0], "set_parameter", slot[1])] * (event.action != "load")
            refusal = attempt(model.load_state_dict, state, faults)
            if model.fired(0):
                expect_refused("a load whose setter failed", refusal)
            elif refusal:
                raise refusal
            else:
                plain.values = fresh
        case "refused load":
            del state[keys[slot]]
            expect_refused(f"a state without {keys[slot]}", attempt(model.load_state_dict, state))
        case "freeze":
            model.set_requires_grad(event.flag, node=node)
            plain.set_flag(node, event.flag)
        case "failing freeze":
            faults = [Fault(slot[0], "set_requires_grad")]
            refusal = attempt(model.set_requires_grad, event.flag, faults)
            if model.fired(0):
                expect_refused("a freeze whose setter failed", refusal)
            elif refusal:
                raise refusal
            else:
                plain.set_flag(0, event.flag)
        case "mode":
            model.set_training(event.flag, node)
            plain.set_mode(node, event.flag)
