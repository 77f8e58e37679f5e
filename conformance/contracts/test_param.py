import math
from itertools import combinations

import msgspec
from hypothesis import strategies as st

from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.edges import BUFFERED, EMPTY_TENSOR, ODD_NAMES, WIDE
from conformance.cases.sketches import (
    Sketch,
    builtin,
    draft,
    leaf,
    module,
    other,
    other_shapes,
    values,
)
from conformance.cases.trees import either, every_slot, graphs, trees
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_refused,
    require,
)
from conformance.protocol.blueprint import Blueprint, Kind, Node, Parameter, Slot
from conformance.runner.checks import Drawn, clause
from conformance.subject.endings import Unjudged, Violation
from conformance.subject.subject import Subject

LINEAR, BATCHNORM = draft(builtin("linear", 3, 2)), draft(builtin("batchnorm", 3))
STATELESS_FIRST = draft(module("sequential", leaf(), leaf(w=(2,))))
LOOKALIKES = draft(module("sequential", leaf(w=(2,), w2=(2,))))


@clause("param.order", tree=trees(WIDE, ODD_NAMES, LINEAR, BATCHNORM, mixed_flags=True))
def test_order(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    if tree.nodes[0].features:
        names = model.names()
        require(len(names) <= 2, "the built-in layer has other parameters than weight and bias")
        in_order = len(names) == 2 and ("bias" in names[1] or names[1] == "beta")
        expect(in_order, "the weight, then the bias", f"the parameters {names}")
        return
    key_of = {tree.values()[slot]: key for slot, key in tree.keys().items()}
    listed = [key_of.get(value, name) for name, value in model.named_parameters()]
    expect_equal("the parameters, sorted", sorted(listed), sorted(key_of.values()))
    for (early, early_key), (late, late_key) in combinations(tree.keys().items(), 2):
        if early[0] == late[0] or late[0] not in tree.below(early[0]):
            in_order = listed.index(early_key) < listed.index(late_key)
            expect(in_order, f"{early_key} before {late_key}", ", ".join(listed))


@clause("param.prefix", tree=trees(STATELESS_FIRST))
def test_prefix(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    for parent in (number for number in tree.below() if tree.nodes[number].children):
        name_of = {value: name for name, value in model.named_parameters(parent)}
        for prefix, child in model.children(parent):
            for name, value in [] if child is None else model.named_parameters(child):
                expect_equal(
                    f"{name} of #{child} in #{parent}", name_of.get(value), f"{prefix}.{name}"
                )


@clause("param.set", tree=trees(WIDE, LOOKALIKES, mixed_flags=True), slot=every_slot)
def test_set(subject: Subject, tree: Blueprint, slot: Slot) -> None:
    model = subject.build(tree)
    name, value = model.listed_names()[slot], other(tree.values()[slot])
    model.set_parameter(name, value)
    expect_equal(f"after setting {name}", model.values(), tree.values() | {slot: value})
    expect_equal(f"{name} as listed", dict(model.named_parameters()).get(name), value)


def near_misses(name: str) -> list[str]:
    parts = name.split(".")
    misses = [f"{name}.w", f"{name}.", f".{name}", f"{name}x", f"nope.{name}", "", "nope"]
    for at, part in enumerate(parts):
        spellings = [[], [part, ""], [part[:-1]]]
        spellings += [["-1"], ["99"], [f"0{part}"]] if part.isdigit() else []
        misses += [".".join([*parts[:at], *new, *parts[at + 1 :]]) for new in spellings]
    return list(dict.fromkeys(misses))


@clause("param.unknown-name", tree=trees(BUFFERED, WIDE), slot=lambda tree: every_slot(tree)[::2])
def test_unknown_name(subject: Subject, tree: Blueprint, slot: Slot) -> None:
    model = subject.build(tree)
    known, value, before = model.listed_names(), other(tree.values()[slot]), model.values()
    understood = []  # Reported last, so that a harmless spelling hides no harmful one.
    for name in near_misses(known[slot]):
        if name not in known.values():
            refusal = attempt(model.set_parameter, name, value)
            if refusal is None and model.values() == before | {slot: value}:
                understood.append(name)
                model = subject.build(tree)
            else:
                expect_refused(f"set_parameter({name!r})", refusal)
    expect_equal("after the refusals", model.values(), before)
    for name in understood:
        expect_refused(f"set_parameter({name!r})", None, silent=False)
    model.set_parameter(known[slot], value)


sizes = st.integers(1, 4)
builtins = Drawn(
    st.one_of(
        st.tuples(st.just("linear"), sizes, sizes), st.tuples(st.just("batchnorm"), sizes)
    ).map(lambda arguments: draft(builtin(*arguments))),
    [LINEAR, BATCHNORM, draft(module("sequential", builtin("linear", 2, 3)))],
)


@clause("param.shape", tree=builtins)
def test_shape(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    listing = model.named_parameters()
    require(listing, "the built-in layer lists no parameter, which param.order reports")
    for name, old in listing:
        model.set_parameter(name, values(old.shape))
        for shape in other_shapes(old.shape):
            what = f"the shape {shape} for {name} of shape {old.shape}"
            expect_refused(what, attempt(model.set_parameter, name, other(values(shape))))
        expect_equal(name, dict(model.named_parameters())[name], values(old.shape))


@clause("param.count", tree=trees(EMPTY_TENSOR, BUFFERED, mixed_flags=True))
def test_count(subject: Subject, tree: Blueprint) -> None:
    total = sum(math.prod(value.shape) for value in tree.values().values())
    expect_equal("the count", subject.build(tree).parameter_count(), total)


HUGE = 2**60


@clause(
    "param.count-saturates",
    rest=Drawn(st.integers(1, HUGE), [1, HUGE - 2, HUGE - 1, HUGE]),
    huge=[15, 0, 8, 16, 33],
)
def test_count_saturates(subject: Subject, rest: int, huge: int) -> None:
    subject.connection.require("parameter_count")  # Building may copy the views, and run out.
    side = math.isqrt(HUGE)  # Some implementations keep a dimension in 32 bits.
    shapes = [(side, side)] * huge + [(rest // side, side), (rest % side,)]
    sizes = [math.prod(shape) for shape in shapes]
    views = [Parameter(f"w{at}", values(()), broadcast_to=shape) for at, shape in enumerate(shapes)]
    tree = Blueprint((Node("sequential", (("0", 1),)), Node("probe", parameters=tuple(views))))
    try:
        model = subject.build(tree)
    except Violation as failure:
        raise Unjudged(f"a module cannot hold such views: {failure.observed}") from None
    for node in (1, 0):
        expect_equal("the count", model.parameter_count(node), min(sum(sizes), 2**64 - 1))


TYPES: list[Kind] = ["probe", "unpaired", "bare", "list", "sequential", "dict", "linear"]


@clause("param.type-name", first=TYPES, second=TYPES)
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


def tied(holders: Sketch) -> Blueprint:
    """Every `w` in the tree is one parameter."""
    tree = draft(holders)
    first, *rest = [slot for slot in tree.values() if slot[1] == "w"]
    for number, _ in rest:
        shared = Parameter("w", tree.values()[first], tied_to=first)
        tree = tree.replace(number, parameters=(shared, *tree.nodes[number].parameters[1:]))
    return tree


def as_layers(tree: Blueprint) -> Blueprint:
    """A hand-written composite lists what it likes, so only Layers and containers may share."""
    replace = msgspec.structs.replace
    return Blueprint(
        tuple(replace(n, kind="layer") if n.kind == "probe" else n for n in tree.nodes)
    )


def holder() -> Sketch:
    return leaf("layer", w=(2,), beta=(1,))


ONE_PROBE = leaf(w=(2,))
shared_layers = graphs(cyclic=False, runnable=True)
ties = Drawn(
    st.integers(2, 4).map(
        lambda count: tied(module("sequential", *(holder() for _ in range(count))))
    ),
    [
        tied(
            module("layer", enc=holder(), dec=module("sequential", module("layer", mid=holder())))
        ),
        draft(module("sequential", ONE_PROBE, ONE_PROBE)),
    ],
)


@clause(
    "param.tied",
    tree=either(
        ties, Drawn(shared_layers.strategy.map(as_layers), [*map(as_layers, shared_layers.pinned)])
    ),
)
def test_tied(subject: Subject, tree: Blueprint) -> None:
    model, held = subject.build(tree), tree.values()
    distinct, listings = set(held.values()), []
    for turn in ("", " after a load"):
        listing = model.named_parameters()
        listings.append([name for name, _ in listing])
        expect_equal(f"the values listed{turn}", {v for _, v in listing}, set(held.values()))
        found, computed = model.gradients(INPUT).gradients, compute(tree, held).gradients
        for name, value in listing:
            total = sum(computed[slot] for slot in held if held[slot] == value)
            expect_close(subject, f"the gradient of {name}{turn}", found.get(name), total)
        model.load_state_dict({key: other(value) for key, value in model.state_dict().items()})
        held = {slot: other(value) for slot, value in held.items()}
        expect_equal("after a load", model.values(), held)
    for names in listings:
        once = len(names) == len(distinct)
        expect(once, f"{len(distinct)} parameters, each once", ", ".join(names), silent=False)
    if "parameter_count" in subject.connection.greeting.operations:
        count = sum(math.prod(value.shape) for value in distinct)
        expect_equal("the count", model.parameter_count(), count, silent=False)
