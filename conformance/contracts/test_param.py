import math
from functools import cache
from itertools import combinations

from hypothesis import strategies as st

from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.builders import builtin, draft, leaf, module
from conformance.cases.edge_cases import (
    BATCHNORM,
    BUFFERED,
    EMPTY_IN_LAYER,
    EMPTY_TENSOR,
    LINEAR,
    ODD_NAMES,
    STACK,
    WIDE,
    specimens,
)
from conformance.cases.fills import (
    ONES,
    SLICES,
    ZEROS,
    Fill,
    FillPair,
    changes,
    other,
    refilled,
    values,
)
from conformance.cases.near_misses import few, other_shapes, respellings
from conformance.cases.ties import ONE_MODULE_TWICE, ties
from conformance.cases.trees import EXTREMES, trees
from conformance.client.errors import Violation
from conformance.client.subject import Subject
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_refused,
    rely_on,
)
from conformance.contracts.fixtures import Fixture, Route, build, read, scratch_file
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import BUILTIN, Blueprint, Kind, ModuleNode, Parameter
from conformance.runner.clause_tests import Drawn, InTurn, Tags, clause

STATELESS_FIRST = draft(module("sequential", leaf(), leaf(w=(2,))))
LOOKALIKES = draft(module("sequential", leaf(w=(2,), w2=(2,))))


@clause("param.order", tree=trees(WIDE, ODD_NAMES, extremes=EXTREMES, mixed_flags=True))
def test_order(subject: Subject, tree: Blueprint) -> None:
    keys, tensors = tree.keys(), tree.values()
    slot_of = {value: slot for slot, value in tensors.items()}
    listing = build(subject, tree).named_parameters()
    listed = [slot_of[value] for _, value in listing if value in slot_of]
    expect_equal("the parameters, sorted", sorted(keys[s] for s in listed), sorted(keys.values()))
    place, below = {slot: at for at, slot in enumerate(listed)}, cache(tree.below)
    for early, late in combinations(keys, 2):
        if place[early] > place[late] and (early[0] == late[0] or late[0] not in below(early[0])):
            order = ", ".join(keys[slot] for slot in listed)
            raise Violation(f"{keys[early]} before {keys[late]}", order, silent=False)


@clause("param.order", on_each_route=True, tree=[LINEAR, BATCHNORM])
def test_order_in_built_in_layers(subject: Subject, tree: Blueprint) -> None:
    names = subject.build(tree).names()
    rely_on(len(names) <= 2, "a batch norm lists its statistics", "register.buffer")
    in_order = len(names) == 2 and ("bias" in names[1] or names[1] == "beta")
    expect(in_order, "the weight, then the bias", f"the parameters {names}")


@clause("param.prefix", tree=trees(STATELESS_FIRST, WIDE, extremes=["named"], builtins=False))
def test_prefix(subject: Subject, tree: Blueprint) -> None:
    model = build(subject, tree)
    for parent in (number for number in tree.below() if tree.nodes[number].children):
        name_of = {value: name for name, value in model.named_parameters(parent)}
        for prefix, child in model.children(parent):
            for name, value in [] if child is None else model.named_parameters(child):
                rely_on(value in name_of, "a child's parameter is not listed", "param.order")
                expect_equal(
                    f"{name} of #{child} in #{parent}", name_of.get(value), f"{prefix}.{name}"
                )


@clause("param.prefix")
def test_own_name(subject: Subject) -> None:
    names = subject.build(draft(leaf(w=(2,), beta=()))).names()
    ends = sorted(name.rpartition(".")[2] for name in names)
    expect(ends == ["beta", "w"], "names that end in beta and in w", str(names))


@clause("param.prefix")
def test_own_name_in_a_built_in_layer(subject: Subject) -> None:
    names = subject.build(LINEAR).names()
    expect(any(name.endswith("bias") for name in names), "a name that ends in bias", str(names))


@clause("param.set", tree=trees(WIDE, LOOKALIKES, STACK, extremes=EXTREMES, mixed_flags=True))
def test_set(subject: Subject, tree: Blueprint) -> None:
    model = build(subject, tree)
    slot_of = {name: slot for slot, name in model.listed_names().items()}
    listing, held = dict(model.named_parameters()), model.values()
    is_apart = {*listing.values()}.isdisjoint(tree.buffers().values())
    rely_on(is_apart, "a buffer is listed", "register.buffer")
    for name in few(list(listing), 40):
        listing[name] = other(listing[name])
        model.set_parameter(name, listing[name])
        held |= {slot_of[name]: listing[name]} if name in slot_of else {}
    expect_equal("after each was set", model.values(), held)
    expect_equal("the listing after that", dict(model.named_parameters()), listing)
    for name in few(list(listing), 3):  # Now one at a time, so that none can mend another's harm.
        listing[name] = other(listing[name], 2)
        model.set_parameter(name, listing[name])
        expect_equal(f"after setting {name}", dict(model.named_parameters()), listing)


@clause("param.set", tree=specimens, change=changes)
def test_set_any_values(subject: Subject, tree: Blueprint, change: FillPair) -> None:
    subject.require("set_parameter")
    subject.build(tree).listed_names()
    model = subject.build(refilled(tree, change.before))
    due = {name: change.after(value, 50) for name, value in model.named_parameters()}
    for name, value in due.items():
        model.set_parameter(name, value)
    expect_equal("after each was set", dict(model.named_parameters()), due)


@clause("param.unknown-name", tree=trees(BUFFERED, WIDE, STACK, extremes=["named"]))
def test_unknown_name(subject: Subject, tree: Blueprint) -> None:
    model = build(subject, tree)
    before = dict(model.named_parameters())
    rely_on(before, "no parameter is listed", "param.order")
    # Whether a buffer's path is accepted is left open.
    known = {*before, *model.state_dict()} if subject.supports("state_dict") else set(before)
    understood = []  # Reported last, so that a harmless spelling hides no harmful one.
    for right in dict.fromkeys([max(before, key=len), min(before)]):
        value = other(before[right])
        for name in (each for each in respellings(right) if each not in known):
            refusal = attempt(model.set_parameter, name, value)
            if refusal is None and dict(model.named_parameters()) == before | {right: value}:
                understood.append(name)
                model.set_parameter(right, before[right])
            else:
                expect_refused(f"set_parameter({name!r})", refusal)
    expect_equal("after the refusals", dict(model.named_parameters()), before)
    for name in understood:
        expect_refused(f"set_parameter({name!r})", None, silent=False)
    model.set_parameter(right, value)


sizes = st.integers(1, 4)
builtins = Drawn(
    st.one_of(
        st.tuples(st.just("linear"), sizes, sizes), st.tuples(st.just("batchnorm"), sizes)
    ).map(lambda arguments: draft(builtin(*arguments))),
    [LINEAR, BATCHNORM, draft(module("sequential", builtin("linear", 2, 3))), STACK],
)


@clause("param.shape", tree=builtins)
def test_shape(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    listing = model.named_parameters()
    rely_on(listing, "the built-in layer lists no parameter", "param.order")
    for name, old in listing:
        model.set_parameter(name, values(old.shape))
        for shape in subject.possible(other_shapes(old.shape)):
            what = f"the shape {shape} for {name} of shape {old.shape}"
            expect_refused(what, attempt(model.set_parameter, name, other(values(shape))))
        expect_equal(name, dict(model.named_parameters())[name], values(old.shape))


@clause(
    "param.count",
    tree=trees(EMPTY_TENSOR, EMPTY_IN_LAYER, BUFFERED, STACK, extremes=EXTREMES, mixed_flags=True),
)
def test_count(subject: Subject, tree: Blueprint) -> None:
    model, total = build(subject, tree), sum(value.size for value in tree.values().values())
    for node in (tree.nodes[number] for number in tree.numbers(*BUILTIN)):
        total += node.features[-1] * (node.features[0] + 1 if node.kind == "linear" else 2)
    expect_equal("the count", model.parameter_count(), total)


@clause("param.count", fill=[ZEROS, ONES, SLICES], kind=["layer", "probe"])
def test_count_of_equal_values(subject: Subject, fill: Fill, kind: Kind) -> None:
    """Parameters that are equal, or cut from one array, are not therefore tied."""
    tree = draft(module("sequential", *(leaf(kind, w=(3,), v=(3,)) for _ in range(2))))
    model = subject.build(refilled(tree, fill))
    expect_equal("the count", model.parameter_count(), 12)


HUGE = 2**60


@clause(
    "param.count-saturates",
    rest=Drawn(st.integers(1, HUGE), [1, HUGE - 2, HUGE - 1, HUGE]),
    huge=[15, 0, 8, 16, 33],
)
def test_count_saturates(subject: Subject, rest: int, huge: int) -> None:
    subject.require("parameter_count")  # Building may copy the views, and run out.
    side = math.isqrt(HUGE)  # Some implementations keep a dimension in 32 bits.
    shapes = [(side, side)] * huge + [(rest // side, side), (rest % side,)]
    sizes = [math.prod(shape) for shape in shapes]
    views = [Parameter(f"w{at}", values(()), broadcast_to=shape) for at, shape in enumerate(shapes)]
    tree = Blueprint(
        (ModuleNode("sequential", (("0", 1),)), ModuleNode("probe", parameters=tuple(views)))
    )
    try:
        model = subject.build(tree)
    except Violation as failure:
        if subject.supports("claims_interface"):
            raise
        raise Unsupported(f"a module cannot hold such views: {failure.observed}") from None
    for node in (1, 0):
        expect_equal("the count", model.parameter_count(node), min(sum(sizes), 2**64 - 1))


TYPES: list[Kind] = ["probe", "unpaired", "bare", "list", "sequential", "dict", "linear"]


@clause("param.type-name", Tags(real_containers=True), first=TYPES, second=TYPES)
def test_type_name(subject: Subject, first: Kind, second: Kind) -> None:
    enc, dec = (
        builtin(kind, size, 2) if kind == "linear" else leaf(kind)
        for size, kind in enumerate((first, second), start=1)
    )
    model = subject.build(draft(module("probe", enc=enc, dec=dec)))
    a, b = model.type_name(1), model.type_name(2)
    expected = "one name" if first == second else "two names"
    expect(
        (a == b) == (first == second), f"{expected} for a {first} and a {second}", f"{a!r}, {b!r}"
    )


@clause("param.tied", tree=ties.also(ONE_MODULE_TWICE), route=InTurn(["dict", "dict", "file"]))
def test_tied(subject: Subject, tree: Blueprint, route: Route = "dict") -> None:
    fixture, held = (
        Fixture(subject, tree, route if subject.supports("load") else "dict"),
        tree.values(),
    )
    model, distinct, listings = fixture.model, set(held.values()), []
    for turn in (1, 2):
        listing, when = model.named_parameters(), " after a load" * (turn - 1)
        listings.append([name for name, value in listing if value in held.values()])
        expect_equal(
            f"the values listed{when}", {v for _, v in listing} & {*held.values()}, {*held.values()}
        )
        found, computed = model.gradients(INPUT).gradients, compute(tree, held).gradients
        for name, value in listing:
            if value in held.values():
                total = sum(computed[slot] for slot in held if held[slot] == value)
                expect_close(subject, f"the gradient of {name}{when}", found.get(name), total)
        fixture.load(fixture.renewed(turn))
        held = {slot: other(value, turn) for slot, value in tree.values().items()}
        expect_equal("after a load", {s: v for s, v in model.values().items() if s in held}, held)
    for names in listings:
        once = len(names) == len(distinct)
        expect(once, f"{len(distinct)} parameters, each once", ", ".join(names), silent=False)
    if subject.supports("parameter_count") and not tree.buffers():
        count = sum(value.size for value in distinct)
        expect_equal("the count", model.parameter_count(), count, silent=False)


@clause("param.tied", tree=ties.examples)
def test_tie_through_a_setter_and_a_file(subject: Subject, tree: Blueprint) -> None:
    model, held = subject.build(tree), tree.values()
    if subject.supports("save") and not subject.has_own_format:
        with scratch_file(subject) as path:
            model.ask(ops.Save(str(path)))
            expect_equal(
                "the values in the file", set(read(path).values()), {*tree.tensors().values()}
            )
    if subject.supports("claims_interface"):  # Elsewhere, to assign is how one unties.
        for name, value in model.named_parameters():
            model.set_parameter(name, other(value))
        found = {slot: value for slot, value in model.values().items() if slot in held}
        expect_equal("after each was set", found, {s: other(v) for s, v in held.items()})
