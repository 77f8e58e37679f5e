import numpy as np
from msgspec.structs import replace

from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.builders import Sketch, draft, leaf, module
from conformance.cases.edge_cases import (
    BUFFERED,
    EMPTY_IN_LAYER,
    EMPTY_TENSOR,
    ODD_NAMES,
    STACK,
    WIDE,
    specimens,
)
from conformance.cases.fills import Fill, FillPair, changes, fills, other, refilled, values
from conformance.cases.items import nest
from conformance.cases.networks import Network, networks
from conformance.cases.ties import tied_parameters
from conformance.cases.trees import CALLABLE, EXTREMES, LAYERS, USUAL, trees
from conformance.client.subject import Subject
from conformance.contracts.expecting import attempt, expect, expect_close, expect_equal
from conformance.contracts.fixtures import ROUTES, Fixture, Route, build
from conformance.protocol import operations as ops
from conformance.protocol.attributes import Item
from conformance.protocol.blueprint import BUILTIN, Blueprint, Parameter
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import Tags, clause

IN_PLACE = draft(Sketch("probe", shapes={"w": (2,)}, options={"trait": "in_place"}))
FIELDLESS = draft(module("sequential", leaf("fieldless"), leaf(w=(2,))))
_ODD = (EMPTY_TENSOR, EMPTY_IN_LAYER, FIELDLESS, ODD_NAMES, WIDE, draft(leaf(w=(2,))))


@clause("state.keys", tree=trees(*_ODD, extremes=EXTREMES, mixed_flags=True))
def test_keys(subject: Subject, tree: Blueprint) -> None:
    claims = subject.supports("claims_interface")
    model = subject.build(tree) if claims else build(subject, tree)
    state = model.state_dict()
    saved = set(state.values())
    held = {slot: value for slot, value in tree.values().items() if value in saved}
    expect_equal("the values in the state", held, tree.values())
    if not subject.supports("named_parameters"):
        return
    listed, buffers = dict(model.named_parameters()), set(tree.buffers().values())
    lost = [name for name, value in listed.items() if value not in saved]
    expect(not lost, "every listed parameter is in the state", f"not {', '.join(lost)}")
    if tree.numbers("batchnorm"):  # Its statistics are buffers too.
        buffers |= {value for key, value in state.items() if key not in listed}
    kept = {key: value for key, value in state.items() if key in listed or value not in buffers}
    expect_equal("the state", kept, listed, silent=False)


@clause("state.keys", tree=specimens, fill=fills)
def test_any_values(subject: Subject, tree: Blueprint, fill: Fill) -> None:
    fixture = Fixture(subject, tree, fill=fill)
    state, due = fixture.model.state_dict(), refilled(tree, fill).tensors()
    expect_equal("the state", {slot: state.get(key) for slot, key in fixture.keys.items()}, due)


@clause(
    "state.copies",
    tree=trees(IN_PLACE, BUFFERED, draft(leaf(w=(2,))), mixed_flags=True) + specimens,
    then=["load", "write"],
)
def test_copies(subject: Subject, tree: Blueprint, then: str) -> None:
    fixture = Fixture(subject, tree)
    # A write is made on purpose, and so surprises only where the interface promises copies.
    invited = subject.supports("claims_interface")
    for turn in (1, 2):  # A second call may give what the first one did.
        before, state = fixture.held(), fixture.model.state_dict()
        if then == "load":
            fixture.load(fixture.renewed(turn))
            expect_equal("the earlier state, after a load", fixture.model.held_state(), state)
        else:
            fixture.model.overwrite_held()
            expect_equal(
                "the model, after a write to its state", fixture.held(), before, silent=invited
            )
            later = fixture.model.state_dict()
            expect_equal("the next state, after a write to one", later, state, silent=invited)


@clause("state.copies", network=networks, then=["forward", "step"])
def test_copies_in_training(subject: Subject, network: Network, then: str) -> None:
    model = subject.build(network.tree)
    state = model.state_dict()
    if then == "step":
        model.optimizer(0.5)
        model.train(network.input(), network.weights())
    else:
        model.forward(network.input())
    expect_equal(f"the earlier state, after a {then}", model.held_state(), state)


@clause(
    "state.round-trip",
    Tags(ordinary_use=True),
    tree=trees(roots=CALLABLE, runnable=True, mixed_flags=True)
    + trees(EMPTY_TENSOR, EMPTY_IN_LAYER, extremes=EXTREMES, mixed_flags=True),
)
def test_round_trip(subject: Subject, tree: Blueprint) -> None:
    fixture = Fixture(subject, tree, fill=Fill("noise"))
    held, due = fixture.before, fixture.model.values()
    fixture.model.state_dict()
    twin = subject.build(tree)
    twin.load_state_dict(None)
    fixture.model = twin
    expect_equal("the twin", fixture.held(), held)
    if is_runnable(tree) and subject.supports("forward"):
        expected = compute(tree, due)
        output = twin.forward(INPUT)
        expect_close(subject, "the twin's output", output, expected.output, expected.output_scale)


def is_runnable(tree: Blueprint) -> bool:
    """Without a list or a dict where a forward would be called on it, and short of overflow."""
    called = [0, *(c for n in tree.numbers("sequential") for _, c in tree.nodes[n].children)]
    is_callable = all(tree.nodes[n].kind in CALLABLE for n in called)
    has_empty = any(not tree.nodes[n].children for n in tree.numbers("sequential"))
    return is_callable and not has_empty and not tree.numbers(*BUILTIN) and len(tree.nodes) < 40


@clause("state.round-trip", tree=specimens, change=changes)
def test_round_trip_of_any_values(subject: Subject, tree: Blueprint, change: FillPair) -> None:
    fixture = Fixture(subject, tree, fill=change.before)
    state = fixture.filled(change.after)
    fixture.expect_loads(str(change.after), state)
    expect_equal("the state after that", fixture.model.state_dict(), state)


@clause("state.round-trip", network=networks)
def test_round_trip_of_a_network(subject: Subject, network: Network) -> None:
    def evaluated() -> Tensor:
        if subject.supports("set_training"):
            model.set_training(False)
        return model.forward(network.input())

    model = subject.build(network.tree)
    model.forward(network.input())  # which moves the statistics
    state = model.state_dict()
    output = evaluated()
    model = subject.build(network.tree)
    evaluated()  # so that a cached weight would be there to go stale
    model.load_state_dict(state)
    expect_equal("the twin's state", model.state_dict(), state)
    expect_close(subject, "the twin's output", evaluated(), output.array(), 1 + abs(output.array()))


@clause("state.round-trip", keys=[["1", "0"], ["0", "2"]], route=ROUTES)
def test_keys_that_look_like_indices(subject: Subject, keys: list[str], route: Route) -> None:
    expect_loads_under(subject, keys, route)


@clause("state.round-trip", keys=[["01", "1", "2"], ["007", "7"]], route=ROUTES)
def test_keys_that_spell_one_number(subject: Subject, keys: list[str], route: Route) -> None:
    expect_loads_under(subject, keys, route)


def expect_loads_under(subject: Subject, keys: list[str], route: Route) -> None:
    heads = Sketch("dict", [(key, leaf("layer", w=(2,))) for key in keys])
    if attempt(subject.build, tree := draft(module("layer", heads=heads))):
        raise Unsupported("a key cannot be a number", moot=True)
    fixture = Fixture(subject, tree, route if subject.supports("load") else "dict")
    fixture.expect_loads("a state", fixture.renewed())


@clause("state.round-trip", of=["parameter", "tensor"])
def test_tensors_in_a_list(subject: Subject, of: str) -> None:
    expect_loads_into(subject, "list", of)


@clause("state.round-trip", of=["parameter", "tensor"])
def test_tensors_in_a_dict(subject: Subject, of: str) -> None:
    expect_loads_into(subject, "dict", of)


def expect_loads_into(subject: Subject, kind: str, of: str) -> None:
    if not subject.supports("edit_attribute"):
        raise Unsupported("it has no list or dict of tensors", moot=True)
    model = subject.build(draft(leaf("layer", w=(2,))))
    tensors = tuple(Item(of, tensor=values((2,), at)) for at in (1, 2))  # type: ignore[arg-type]
    model.assign("scales", replace(nest([kind], tensors), collected=True))
    state = {key: other(value) for key, value in model.state_dict().items()}
    model.load_state_dict(state)
    expect_equal("the state after a load", model.state_dict(), state)


def counting(tree: Blueprint) -> Blueprint:
    """With a buffer of integers that float32 has no room for."""
    count = Parameter("tally", Tensor(np.array([2**24 + 1, -3]), "int32"))
    return tree.replace(tree.numbers("layer")[-1], buffers=(count,))


COUNTING = counting(draft(module("sequential", leaf("layer", w=(2,)), leaf("layer", w=(3,)))))


@clause("state.dtype", way=["dict", "file", "deepcopy", "pickle"])
def test_dtype_is_kept(subject: Subject, way: str) -> None:
    fixture = Fixture(subject, COUNTING, "file" if way == "file" else "dict")
    if way in ROUTES:
        fixture.expect_loads("a state with integers", fixture.renewed(2))
    else:
        fixture.model.copy("pickle" if way == "pickle" else "deepcopy")
        expect_equal("the copy", fixture.held(), fixture.before)


_MIXED = trees(runnable=True, mixed_flags=True, make_ups=[LAYERS, USUAL])


@clause("state.dtype", suffices=True, tree=_MIXED.also(COUNTING, STACK, *tied_parameters.examples))
def test_change_of_dtype(subject: Subject, tree: Blueprint) -> None:
    if not subject.supports("cast"):
        raise Unsupported("it has no call that changes a model's dtype", moot=True)
    model = subject.build(tree)
    state, names = model.state_dict(), model.names()
    flags = model.flags() if tree.values() else {}
    for dtype in ("float16", "float32"):
        model.ask(ops.Cast(dtype))
        state |= {
            k: Tensor(v.array().astype(dtype), dtype)
            for k, v in state.items()
            if "float" in v.dtype
        }
        expect_equal(f"the state after a change to {dtype}", model.state_dict(), state)
        expect_equal("the parameters, which show the ties", model.names(), names)
        expect_equal("the flags", model.flags() if flags else {}, flags)
