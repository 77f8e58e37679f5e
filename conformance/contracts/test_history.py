from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.faults import slots_in_load_order
from conformance.cases.fills import other, values
from conformance.cases.histories import Event, PlainModel, histories
from conformance.cases.sketches import attach
from conformance.cases.trees import every_container, trees
from conformance.contracts.expecting import (
    attempt,
    expect_equal,
    expect_pass,
    expect_refused,
    suspecting,
)
from conformance.contracts.rig import Rig, without
from conformance.protocol.blueprint import CONTAINERS, Blueprint, Fault, Node, Parameter
from conformance.runner.checks import clause
from conformance.subject.endings import Refused
from conformance.subject.model import Model
from conformance.subject.subject import Subject

models = trees(roots=CONTAINERS, runnable=True, mixed_flags=True, watched=True)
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
    "mode": ("mode.propagates",),
}


@clause("state.history", tree=models, history=histories)
def test_history(subject: Subject, tree: Blueprint, history: list[Event]) -> None:
    rig, plain = Rig(subject, tree), PlainModel(tree)
    model, names = rig.model, rig.model.listed_names()
    for turn, event in enumerate(history, start=1):
        with suspecting(*CLAUSES_OF[event.action]):
            if event.action == "train":
                frozen = [number for number, flag in plain.flags.items() if not flag]
                due = compute(tree, plain.values)
                expect_pass(subject, model.gradients(INPUT), due, names, frozen)
            else:
                by_file = event.action == "file" or subject.has_own_format  # the taught route
                rig.route = "file" if by_file and subject.supports("load") else "dict"
                perform(event, rig, plain, turn)
            after = f"after step {turn}, {event.action}"
            expect_equal(f"the values {after}", model.values(), plain.values)
            flags = model.flags()
            expect_equal(f"the flags {after}", flags, {n: plain.flags.get(n) for n in flags})
    with suspecting("state.keys"):
        state = model.state_dict()
        held = {slot: state.get(key) for slot, key in rig.keys.items()}
        expect_equal("the state", held, plain.values)
    if any(event.action == "mode" for event in history):
        with suspecting("mode.propagates"):
            expect_equal("the modes", {n: model.training(n) for n in plain.modes}, plain.modes)


def perform(event: Event, rig: Rig, plain: PlainModel, turn: int) -> None:
    """Do one event to the model, and what the clauses say of it to the plain one."""
    model, tree = rig.model, rig.model.blueprint
    nodes, slots = tree.below(), slots_in_load_order(tree)
    node, slot = nodes[event.choice % len(nodes)], slots[event.choice % len(slots)]
    fresh = {each: other(value, turn) for each, value in tree.tensors().items()}
    state, key = rig.renewed(turn), rig.keys[slot]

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
            fault = Fault(slot[0], "set_parameter", slot[1], repeat=rig.uses_twins)
            faults = [fault] * (event.action == "failing load")
            if succeeds("load", attempt(rig.load, state, faults)):
                plain.values = fresh
        case "refused load":
            rig.expect_refuses(f"without {key}", without(state, key))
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


def hosts(tree: Blueprint) -> list[int]:
    return [n for n in every_container(tree) if tree.nodes[n].kind in CONTAINERS][-2:]


@clause("state.history", tree=trees(roots=CONTAINERS, builtins=False), host=hosts)
def test_growth(subject: Subject, tree: Blueprint, host: int) -> None:
    """A child that is added to a model in use is as one that it had from the start."""
    newcomer = Node("layer" if tree.numbers("layer") else "probe", (), (Parameter("w", _NEW),))
    grown, number = attach(tree, host, "late", newcomer)
    expected = observe(subject, subject.build(grown))
    model = subject.build(Blueprint((*tree.nodes, newcomer)))
    observe(subject, model)
    model.insert(grown.nodes[host].children[-1][0], number, host)
    with suspecting():
        expect_equal(f"after #{host} got a child", observe(subject, model), expected)


_NEW = other(values((2,)))


def observe(subject: Subject, model: Model) -> dict[str, object]:
    """What each call gives or does. It leaves the model as it was, but for flags and modes."""
    seen: dict[str, object] = {}
    for name in ("named_parameters", "state_dict", "named_modules", "parameter_count"):
        if subject.supports(name):
            seen[name] = getattr(model, name)()
    model.load_state_dict(model.state_dict())
    for flag in (False, True):
        if subject.supports("set_requires_grad"):
            model.set_requires_grad(flag)
            seen[f"the flags after {flag}"] = model.flags()
        if subject.supports("set_training") and subject.supports("training"):
            model.set_training(flag)
            seen[f"the last mode after {flag}"] = model.training(len(model.blueprint.nodes) - 1)
    return seen
