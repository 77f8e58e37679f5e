"""Takes a model through a history, beside a plain one that does what the clauses say."""

from collections.abc import Sequence

from conformance.cases.arithmetic import INPUT, compute, gentle_weight
from conformance.cases.faults import slots_in_load_order
from conformance.cases.fills import other
from conformance.cases.histories import Event, PlainModel
from conformance.client.errors import Refused, SetAside, Violation
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.contracts.expecting import (
    attempt,
    expect_close,
    expect_equal,
    expect_pass,
    expect_refused,
    suspecting,
)
from conformance.contracts.fixtures import Fixture, read, scratch_file, without
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint, Fault
from conformance.protocol.messages import ForwardBackward
from conformance.protocol.tensor import Tensor

RATE = 0.125
_LOADING = ("state.round-trip", "freeze.survives-load")
CLAUSES_OF = {
    "train": ("container.trains", "freeze.stops-gradient"),
    "set": ("param.set", "freeze.survives-load"),
    "load": _LOADING,
    "file": ("checkpoint.round-trip", *_LOADING),
    "failing load": ("load.rollback", *_LOADING),
    "refused load": ("load.missing-key", "load.checks-first"),
    "freeze": ("freeze.propagates",),
    "failing freeze": ("freeze.rollback", "freeze.rollback-order", "freeze.propagates"),
    "save": ("checkpoint.round-trip",),
    "step": ("optim.frozen", "freeze.stops-gradient"),
    "copy": (),
    "mode": ("mode.propagates",),
}
_NEEDS = {"set": "set_parameter", "mode": "set_training", "save": "save"}


def run_history(subject: Subject, tree: Blueprint, history: Sequence[Event]) -> None:
    fixture, plain = Fixture(subject, tree), PlainModel(tree)
    model, names = fixture.model, fixture.model.listed_names()
    has_optimizer = has_modes = False
    for turn, event in enumerate(history, start=1):
        if not subject.supports(_NEEDS.get(event.action, "build")):
            continue
        frozen = [number for number, flag in plain.flags.items() if not flag]
        after = f"after step {turn}, {event.action}"
        with suspecting(*CLAUSES_OF[event.action]):
            if event.action == "train":
                due, found = compute(tree, plain.values), model.gradients(INPUT)
                if has_optimizer:
                    _drop_cleared(found, [key for slot, key in names.items() if slot[0] in frozen])
                expect_pass(subject, found, due, names, frozen)
            elif event.action == "step":
                if not has_optimizer:
                    model.optimizer(RATE)
                    has_optimizer = True
                _step(subject, model, plain, frozen, after)
            elif event.action == "save":
                _save(subject, fixture, plain)
            else:
                # Where the guide teaches files, only they are counted on to refuse or to roll back.
                by_file = event.action == "file" or (
                    subject.has_own_format and event.action != "load"
                )
                fixture.route = "file" if by_file and subject.supports("load") else "dict"
                _perform(event, fixture, plain, turn)
            expect_equal(f"the values {after}", model.values(), plain.values)
            flags = model.flags()
            expect_equal(f"the flags {after}", flags, {n: plain.flags.get(n) for n in flags})
            has_modes |= event.action == "mode" and subject.supports("training")
            if has_modes and (
                event.action in ("mode", "copy") or turn % 4 == 0 or turn == len(history)
            ):
                modes = {number: model.training(number) for number in plain.modes}
                expect_equal(f"the modes {after}", modes, plain.modes)
    with suspecting("state.keys"):
        state = model.state_dict()
        held = {slot: state.get(key) for slot, key in fixture.keys.items()}
        expect_equal("the state", held, plain.values)
        listing = [(name, plain.values[slot]) for slot, name in names.items()]
        listed = [pair for pair in model.named_parameters() if pair[0] in names.values()]
        expect_equal("the parameters", dict(listed), dict(listing))


def rely_on_history(subject: Subject, tree: Blueprint, history: Sequence[Event]) -> None:
    """Without the part that a clause is about, the history must go well."""
    try:
        run_history(
            subject, tree, [event for event in history if event.action not in ("step", "copy")]
        )
    except Violation:
        raise SetAside("the history goes wrong anyway", "state.history") from None


def _drop_cleared(found: ForwardBackward, frozen: list[str]) -> None:
    """An optimizer may clear a gradient by writing zeros, which then outlast a freeze."""
    for name in frozen:
        if (gradient := found.gradients.get(name)) is not None and not gradient.array().any():
            del found.gradients[name]


def _step(subject: Subject, model: Model, plain: PlainModel, frozen: list[int], after: str) -> None:
    tree = model.blueprint
    moving = [slot for slot in tree.values() if slot[0] not in frozen]
    if not moving:
        return
    gradients, weight = compute(tree, plain.values).gradients, gentle_weight(tree)
    model.train(INPUT, Tensor.of(weight))
    found = model.values()
    for slot in moving:
        old = plain.values[slot].array()
        due = old - RATE * weight * gradients[slot]
        expect_close(subject, f"{slot[1]} of #{slot[0]} {after}", found[slot], due, abs(old))
        plain.values[slot] = found[slot]


def _save(subject: Subject, fixture: Fixture, plain: PlainModel) -> None:
    if not subject.has_own_format:
        with scratch_file(subject) as path:
            fixture.model.ask(ops.Save(str(path)))
            saved = read(path)
        expect_equal(
            "the file", {s: saved.get(key) for s, key in fixture.keys.items()}, plain.values
        )


def _perform(event: Event, fixture: Fixture, plain: PlainModel, turn: int) -> None:
    """Do one event to the model, and what the clauses say of it to the plain one."""
    model, tree = fixture.model, fixture.model.blueprint
    nodes, slots = tree.below(), slots_in_load_order(tree) or list(tree.values())
    node, slot = nodes[event.choice % len(nodes)], slots[event.choice % len(slots)]
    fresh = {each: other(value, turn) for each, value in tree.tensors().items()}
    state, key = fixture.renewed(turn), fixture.keys[slot]

    def succeeds(what: str, refusal: Refused | None) -> bool:
        if model.fired(0):
            expect_refused(f"a {what} whose setter failed", refusal)
        elif refusal:
            raise refusal
        return refusal is None

    match event.action:
        case "set":
            model.set_parameter(key, fresh[slot])
            plain.values[slot] = fresh[slot]
        case "load" | "file" | "failing load":
            # A loader of files may come to a layer twice, and mend a fault that fires only once.
            fault = Fault(slot[0], "set_parameter", slot[1], repeat=fixture.uses_twins)
            faults = [fault] * (event.action == "failing load")
            if succeeds("load", attempt(fixture.load, state, faults)):
                plain.values = fresh
        case "refused load":
            fixture.expect_refuses(f"without {key}", without(state, key))
        case "freeze":
            model.set_requires_grad(event.flag, node=node)
            plain.set_flag(node, event.flag)
        case "failing freeze":
            faults = [Fault(slot[0], "set_requires_grad")]
            if succeeds("freeze", attempt(model.set_requires_grad, event.flag, faults)):
                plain.set_flag(0, event.flag)
        case "mode":
            model.set_training(event.flag, node)
            plain.set_mode(node, event.flag)
        case "copy":
            model.copy("pickle" if event.flag else "deepcopy")
