from hypothesis import strategies as st

from conformance.cases.arithmetic import INPUT
from conformance.cases.faults import slots_in_load_order
from conformance.cases.sketches import Sketch, draft, leaf, module, other, values
from conformance.cases.trees import BOTH, Forest, family, names, shapes, sketches
from conformance.contracts.expecting import attempt, expect, expect_equal, expect_refused
from conformance.protocol.attributes import Item
from conformance.protocol.blueprint import Blueprint, Fault
from conformance.protocol.tensor import Shape, Tensor
from conformance.runner.checks import Drawn, clause
from conformance.subject.endings import Violation
from conformance.subject.model import Model, State
from conformance.subject.subject import Subject

# An empty layer, and two modules to assign to it.
BENCH = draft(leaf("layer"), leaf(w=(2,)), leaf("layer", w=(3,)))
MODULE, LAYER = Item("module", node=1), Item("module", node=2)
PARAMETER, BUFFER = (
    Item("parameter", tensor=values((2,), 5)),
    Item("buffer", tensor=values((3,), 6)),
)
SECOND_PARAMETER = Item("parameter", tensor=values((1,), 7))
NUMBER, NONE = Item("plain", plain=0.5), Item("plain")
TENSORS = [
    *(node.parameters[0].value for node in BENCH.nodes[1:]),
    *(item.tensor for item in (PARAMETER, BUFFER, SECOND_PARAMETER)),
]
LEDGERS = {"module": "_modules", "parameter": "_parameters", "buffer": "_buffers"}


def state_of(name: str, item: Item) -> State:
    """What registering an item under a name adds to the state."""
    if item.kind == "module":
        return {f"{name}.w": BENCH.nodes[item.node].parameters[0].value}
    return {name: item.tensor} if item.tensor is not None and item.kind in LEDGERS else {}


def put(model: Model, name: str, item: Item) -> None:
    """Assign it. Only a buffer has to be registered by a call."""
    (model.register if item.kind == "buffer" else model.assign)(name, item)


def expect_only(model: Model, name: str, item: Item, named: bool = False) -> None:
    """The layer holds this item and no other of the test's. `named` looks at the names too."""
    state, listing = model.state_dict(), dict(model.named_parameters())
    due = state_of(name, item)
    listed = {} if item.kind == "buffer" else due
    children = [(name, item.node)] if item.kind == "module" else []

    def among(found: State) -> list[Tensor]:
        return [value for value in found.values() if value in TENSORS]

    expect_equal("the tensors in the state", among(state), among(due))
    expect_equal("the children", [n for _, n in model.children()], [n for _, n in children])
    expect(model.attribute(name).same, f"{name} reads back as it was given", "it doesn't")
    is_buffer = item.kind == "buffer"
    expect_equal("the listed tensors", among(listing), among(listed), silent=not is_buffer)
    if named:
        expect_equal("the state", state, due, silent=False)
        expect_equal("the parameters", listing, listed, silent=False)
        expect_equal("the children", model.children(), children, silent=False)


@clause(
    "register.attribute",
    name=Drawn(names.strategy, [*names.pinned, "_enc"]),
    items=[[MODULE], [PARAMETER], [LAYER, MODULE], [PARAMETER, SECOND_PARAMETER], []],
)
def test_attribute(subject: Subject, name: str, items: list[Item]) -> None:
    if not items:  # An empty container may be falsy, and is filled after its assignment.
        model = subject.build(draft(leaf("layer"), module("sequential")))
        model.assign(name, MODULE)
        expect_equal("the children", [n for _, n in model.children()], [MODULE.node])
        return
    model = subject.build(BENCH)
    for item in items:
        model.assign(name, item)
        expect_only(model, name, item)
    expect_only(model, name, items[-1], named=True)


@clause("register.ledgers", name=names, item=[MODULE, PARAMETER, BUFFER])
def test_ledgers(subject: Subject, name: str, item: Item) -> None:
    model = subject.build(BENCH)
    put(model, name, item)
    expect_equal(f"where {name} lives", model.attribute(name).homes, [LEDGERS[item.kind]])
    expect_equal("a new layer's training", model.training(), True)


PLAIN = [
    NUMBER,
    NONE,
    Item("plain", plain="relu"),
    Item("tensor", tensor=values((2,))),
    Item("list"),
    Item("dict", items=(NUMBER, Item("tuple", items=(NUMBER, NONE)))),
]


WRAPPED = draft(module("sequential", module("hooked", inner=leaf("layer", w=(2,)))))


@clause("register.plain-attribute", name=names, item=PLAIN, wrapped=BOTH)
def test_plain_attribute(subject: Subject, name: str, item: Item, wrapped: bool) -> None:
    if wrapped:
        model = subject.build(WRAPPED)
        state = model.state_dict()
        model.assign(name, item, node=2)
        expect_equal("the state", model.state_dict(), state)
        return
    model = subject.build(BENCH)
    model.assign(name, item)
    expect_only(model, name, item, named=True)
    expect_equal(f"where {name} lives", model.attribute(name).homes, ["__dict__"])
    model.assign("kept", MODULE)
    expect_only(model, "kept", MODULE)


@clause("register.before-init", item=[MODULE, LAYER, PARAMETER])
def test_before_init(subject: Subject, item: Item) -> None:
    subject.build(BENCH).assign("early", item)
    subject.construct()
    expect_refused(f"a {item.kind} before __init__", attempt(subject.construct, early=item))


@clause(
    "register.init-arguments",
    arguments=Drawn(st.lists(st.integers(0, 9), max_size=3), [[], [0], [1, 2]]),
    keywords=[{}, {"size": 3}],
    cooperative=BOTH,
)
def test_init_arguments(
    subject: Subject, arguments: list[int], keywords: dict[str, int], cooperative: bool
) -> None:
    if cooperative:
        received = subject.construct(True, arguments, keywords)
        expect_equal("what the next __init__ gets", received, (arguments, keywords))
        return
    expect_equal("what the next __init__ gets", subject.construct(), None)
    if arguments or keywords:
        refusal = attempt(subject.construct, False, arguments, keywords)
        expect_refused(f"__init__ with {arguments} and {keywords}", refusal)


KINDS = [MODULE, PARAMETER, BUFFER, Item("plain", plain="relu")]
REASSIGNMENTS = [[a, b] for a in KINDS for b in [*KINDS, NONE] if a.kind != b.kind]


@clause("register.reassign", name=names, items=REASSIGNMENTS)
def test_reassign(subject: Subject, name: str, items: list[Item]) -> None:
    model, (first, second) = subject.build(BENCH), items
    put(model, name, first)
    refusal = attempt(put, model, name, second)
    expect_only(model, name, first if refusal else second)
    homes = model.attribute(name).homes
    expect(len(homes) <= 1, f"{name} lives in one place", ", ".join(homes), silent=False)


@clause("register.delete", name=names, item=[MODULE, PARAMETER, BUFFER])
def test_delete(subject: Subject, name: str, item: Item) -> None:
    model = subject.build(BENCH)
    model.assign("kept", LAYER)
    put(model, name, item)
    model.state_dict()  # so that a cached listing would be there to go stale
    if refusal := attempt(model.delete, name):
        raise Violation(f"del {name} succeeds", f"a refusal: {refusal.message}", silent=False)
    expect_only(model, "kept", LAYER)
    expect(not model.attribute(name).present, f"{name} is gone", "it still reads back")


@clause("register.explicit", name=names, item=[MODULE, PARAMETER, BUFFER])
def test_explicit(subject: Subject, name: str, item: Item) -> None:
    twin = subject.build(BENCH)
    put(twin, name, item)
    homes, keys = twin.attribute(name).homes, list(twin.state_dict())
    model = subject.build(BENCH)
    model.register(name, item)
    expect_only(model, name, item)
    expect_equal(f"where {name} lives", model.attribute(name).homes, homes)
    expect_equal("the keys", list(model.state_dict()), keys)


def with_buffers(root: Sketch) -> Blueprint:
    for sketch in family(root):
        if sketch.kind == "layer" or (sketch.kind == "probe" and not sketch.children):
            sketch.kind, sketch.buffers = "layer", {"tally": (2,)}
    return draft(root)


buffered = Drawn(
    sketches(Forest(runnable=True)).map(with_buffers),
    [
        with_buffers(leaf(w=(3,))),
        with_buffers(module("sequential", module("hooked", inner=leaf(w=(2,))))),
        with_buffers(
            module("sequential", leaf(w=()), Sketch("probe", [("enc", leaf())], {"w": ()}))
        ),
        with_buffers(module("sequential", module("layer", enc=module("sequential", leaf(w=()))))),
        with_buffers(module("probe", enc=module("probe", dec=leaf(w=())), dec=leaf())),
    ],
)


@clause("register.buffer", tree=buffered)
def test_buffer(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    held, state = model.values(), model.state_dict()
    saved = {slot: value for slot, value in held.items() if value in state.values()}
    expect_equal("the values in the state", saved, held)
    name_of = {value: name for name, value in model.named_parameters()}
    parameters = [name for value, name in name_of.items() if value in tree.values().values()]
    trained = [name for name, g in model.gradients(INPUT).gradients.items() if g is not None]
    expect_equal("the buffers with a gradient", sorted(set(trained) - set(parameters)), [])
    model.load_state_dict({key: other(value) for key, value in state.items()})
    expect_equal("after a load", model.values(), {slot: other(v) for slot, v in held.items()})
    for number, name in slots_in_load_order(tree)[-1:]:
        loaded = model.values()
        attempt(model.load_state_dict, state, [Fault(number, "set_parameter", name)])
        now = model.values()
        if all(now[slot] == loaded[slot] for slot in tree.values()):
            expect_equal("after a load that was rolled back", now, loaded)
    extra = [name for name in name_of.values() if name not in parameters]
    expect_equal("the buffers among the parameters", extra, [], silent=False)


@clause("register.frozen", shape=shapes, explicit=BOTH, frozen=[1, 0])
def test_frozen(subject: Subject, shape: Shape, explicit: bool, frozen: int) -> None:
    model = subject.build(draft(module("sequential", leaf("layer", w=(2,)))))
    model.set_requires_grad(False, node=frozen)
    give = model.register if explicit else model.assign
    give("w", Item("parameter", tensor=values(shape, 9)), node=1)
    for flag in BOTH:
        # Zeros go to a replaced parameter that is still listed, which register.attribute reports.
        gradients = model.gradients(INPUT).gradients.values()
        trained = [g for g in gradients if g is not None and g.array().any()]
        layer = "unfrozen" if flag else "frozen"
        expect_equal(f"the gradients while the layer is {layer}", len(trained), int(flag))
        model.set_requires_grad(True)


def nest(kinds: list[str], items: tuple[Item, ...]) -> Item:
    for kind in reversed(kinds):
        items = (Item(kind, items=items),)  # type: ignore[arg-type]
    return items[0]


@clause(
    "register.plain-container",
    kinds=Drawn(
        st.lists(st.sampled_from(["list", "dict", "tuple"]), min_size=1, max_size=3),
        [["list"], ["dict"], ["tuple"], ["dict", "list"], ["list", "tuple", "dict"]],
    ),
    when=["at once", "later", "after a listing"],
    question=["named_parameters", "state_dict"],
)
def test_plain_container(subject: Subject, kinds: list[str], when: str, question: str) -> None:
    model = subject.build(BENCH)
    ask = getattr(model, question)
    model.assign("sizes", nest(kinds, (NUMBER,)))
    ask()
    if when == "at once" or kinds[-1] == "tuple":
        refusal = attempt(model.assign, "blocks", nest(kinds, (NUMBER, LAYER)))
    else:
        # The state is the last chance of a refusal, so a search that stops early won't do there.
        is_long = when == "after a listing" and question == "state_dict"
        model.assign("blocks", nest(kinds, (NUMBER,) * 100 * is_long))
        if when == "after a listing":
            ask()
        refusal = attempt(model.add_to_attribute, "blocks", LAYER)
    if refusal is None and attempt(ask) is None:
        found = dict(ask())
        registered = BENCH.nodes[LAYER.node].parameters[0].value in found.values()
        expect(
            registered, f"the layer is in {question}, or a refusal", f"{question}: {list(found)}"
        )


@clause(
    "register.names",
    name=Drawn(names.strategy.map("{}.w".format), ["", ".", "kept.w", "forward", "state_dict"]),
    item=[MODULE, PARAMETER, BUFFER],
    explicit=BOTH,
)
def test_names(subject: Subject, name: str, item: Item, explicit: bool) -> None:
    model = subject.build(BENCH)
    give = model.register if explicit or item.kind == "buffer" else model.assign
    give("sound", item)
    model = subject.build(BENCH)  # `give` acts on whatever was built last.
    model.assign("kept", LAYER)
    refusal = attempt(give, name, item)
    lost = refusal is None and name == "kept.w" and len(model.state_dict()) < 2
    expect_refused(f"a {item.kind} named {name!r}", refusal, silent=lost)
    expect_only(model, "kept", LAYER)
