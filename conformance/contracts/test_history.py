from conformance.cases.builders import attach
from conformance.cases.fills import other, values
from conformance.cases.histories import Event, histories
from conformance.cases.networks import NORMED, Network
from conformance.cases.trees import USUAL, every_container, trees
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.contracts.expecting import (
    expect_equal,
    suspecting,
)
from conformance.contracts.fixtures import ROUTES, Fixture, Route
from conformance.contracts.run_history import run_history
from conformance.protocol.blueprint import CONTAINERS, Blueprint, ModuleNode, Parameter
from conformance.runner.clause_tests import Tags, clause

models = trees(roots=CONTAINERS, runnable=True, mixed_flags=True, watched=True)


@clause(
    "state.history",
    Tags(real_containers=True),
    tree=models
    + trees(roots=["layer"], runnable=True, mixed_flags=True, watched=True, make_ups=[USUAL]),
    history=histories,
)
def test_history(subject: Subject, tree: Blueprint, history: list[Event]) -> None:
    run_history(subject, tree, history)


def hosts(tree: Blueprint) -> list[int]:
    return [n for n in every_container(tree) if tree.nodes[n].kind in CONTAINERS][-2:]


@clause("state.history", tree=trees(builtins=False), host=hosts)
def test_growth(subject: Subject, tree: Blueprint, host: int) -> None:
    """A child that is added to a model in use is as one that it had from the start."""
    newcomer = ModuleNode(
        "layer" if tree.numbers("layer") else "probe", (), (Parameter("w", _NEW),)
    )
    grown, number = attach(tree, host, "late", newcomer)
    switches = {"set_requires_grad": "requires_grad", "set_training": "training"}
    switches = {call: ask for call, ask in switches.items() if subject.supports(ask)}
    twin = subject.build(grown)
    for call in switches:  # The same flags as below, since a state's keys may depend on them.
        getattr(twin, call)(False)
        getattr(twin, call)(True, node=number)
    expected = observe(subject, twin)
    model = subject.build(Blueprint((*tree.nodes, newcomer)))
    observe(subject, model)
    for call in switches:
        getattr(model, call)(False)
    model.insert(grown.nodes[host].children[-1][0], number, host)
    with suspecting():
        for ask in switches.values():
            expect_equal(f"{ask} of the new child", getattr(model, ask)(number), True)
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


@clause("state.history", network=NORMED, route=ROUTES)
def test_going_back(subject: Subject, network: Network, route: Route) -> None:
    """To one state, again and again, as early stopping and a search of settings do."""
    fixture = Fixture(subject, network.tree, route)
    with suspecting("state.round-trip", "checkpoint.round-trip", "register.buffer"):
        for _ in range(3):
            fixture.expect_loads("the first state again", fixture.before)
            fixture.model.forward(network.input())
