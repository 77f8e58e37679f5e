import re

from conformance.adapters.errors import Unsupported
from conformance.cases.builders import draft, leaf, module
from conformance.cases.edge_cases import BUFFERED, STACK
from conformance.cases.fills import values
from conformance.cases.trees import trees
from conformance.client.model import State
from conformance.client.subject import Subject
from conformance.contracts.expecting import attempt, expect_equal
from conformance.contracts.fixtures import LOADERS, ROUTES, Fixture, Route, without
from conformance.protocol.blueprint import BUILTIN, Blueprint
from conformance.protocol.tensor import Shape
from conformance.runner.clause_tests import Drawn, clause

_ROW = module("sequential", leaf("layer", w=(2,), v=(3,)), leaf("layer", w=(2,)))
models = Drawn(
    trees(least_leaves=2).strategy,
    [STACK, draft(module("layer", enc=_ROW, dec=leaf(w=(2,)))), draft(_ROW), BUFFERED],
)


def leniently(subject: Subject, tree: Blueprint, route: Route) -> Fixture:
    """With values that a load which fills a gap with a default would not leave as they are."""
    subject.require(f"lenient:{LOADERS[route]}")
    fixture = Fixture(subject, tree, route)
    if fixture.uses_twins and tree.numbers(*BUILTIN):
        raise Unsupported("no twin of a built-in layer differs from it in one tensor", moot=True)
    fixture.load(fixture.renewed())
    fixture.before = fixture.held()
    return fixture


def expect_takes_what_fits(fixture: Fixture, what: str, given: State, odd: str) -> None:
    """The layer of the `odd` key may be passed over as a whole."""
    held, before = fixture.held(), fixture.before
    fitting = {k: v for k, v in given.items() if k in before and v.shape == before[k].shape}
    beside = {key for key in before if key.rpartition(".")[0] == odd.rpartition(".")[0]}
    layers = {slot[0] for slot, key in fixture.keys.items() if key in beside}
    beside |= {key for slot, key in fixture.keys.items() if slot[0] in layers}
    due = before | without(fitting, *(key for key in beside if held.get(key) == before[key]))
    expect_equal(f"after a lenient load {what}", held, due)
    fixture.before = held


@clause("load.lenient", tree=models, route=ROUTES)
def test_missing_keys(subject: Subject, tree: Blueprint, route: Route) -> None:
    fixture = leniently(subject, tree, route)
    for key in fixture.some_keys(8, counters=True) if len(fixture.before) > 1 else ():
        given = without(fixture.renewed(), key)
        fixture.load(given, leniently=True)
        expect_takes_what_fits(fixture, f"without {key}", given, key)


@clause("load.lenient", tree=models.examples, route=ROUTES)
def test_no_keys(subject: Subject, tree: Blueprint, route: Route) -> None:
    fixture = leniently(subject, tree, route)
    fixture.load({}, leniently=True)
    expect_equal("after a lenient load of nothing", fixture.held(), fixture.before)


def _later_index(key: str, by: int) -> str:
    return re.sub(r"\b\d+\b(?!.*\b\d+\b)", lambda index: str(int(index[0]) + by), key)


@clause("load.lenient", tree=models.examples, route=ROUTES)
def test_surplus_keys(subject: Subject, tree: Blueprint, route: Route) -> None:
    fixture = leniently(subject, tree, route)
    keys = fixture.some_keys()
    surplus = [_later_index(key, by) for key in keys for by in (1, 7)]
    surplus = [*[key for key in surplus if key not in fixture.before][-2:], "zz", "zz.w"]
    for key in [*surplus, f"{keys[-1].rpartition('.')[0]}.zz".lstrip(".")]:
        given = fixture.renewed() | {key: values((2,))}
        fixture.load(given, leniently=True)
        expect_takes_what_fits(fixture, f"with the extra key {key}", given, key)


@clause("load.lenient", tree=models.examples[1:3], route=ROUTES, shape=[(5,), (1,), (2, 1)])
def test_other_shape(subject: Subject, tree: Blueprint, route: Route, shape: Shape) -> None:
    fixture = leniently(subject, tree, route)
    key = fixture.some_keys()[-1]
    given = fixture.renewed() | {key: values(shape)}
    if not attempt(fixture.load, given, leniently=True):
        expect_takes_what_fits(fixture, f"with another shape for {key}", given, key)
