from hypothesis import strategies as st
from msgspec.structs import replace

from conformance.cases.arithmetic import INPUT
from conformance.cases.builders import Sketch, draft, leaf, module
from conformance.cases.edge_cases import ONLY_BUFFERS, specimens
from conformance.cases.faults import slots_in_load_order
from conformance.cases.fills import other, values
from conformance.cases.items import nest
from conformance.cases.networks import NORMED, Network
from conformance.cases.trees import (
    BOTH,
    EXTREMES,
    USUAL,
    Forest,
    family,
    names,
    shapes,
    sketches,
    trees,
)
from conformance.client.errors import Violation
from conformance.client.model import Model, State
from conformance.client.subject import Subject
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_equal,
    expect_refused,
    rely_on,
    require,
)
from conformance.contracts.fixtures import build
from conformance.contracts.observing import is_stepped, setters_called, trained
from conformance.protocol import operations as ops
from conformance.protocol.attributes import Item
from conformance.protocol.blueprint import Blueprint, Fault
from conformance.protocol.tensor import Shape, Tensor
from conformance.runner.clause_tests import Drawn, InTurn, clause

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
real_names = names.also("_enc", "weight", "bias", "module", "Head", "0")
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
    name=real_names,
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


@clause("register.attribute", item=[MODULE, LAYER, PARAMETER])
def test_attribute_that_the_class_declares(subject: Subject, item: Item) -> None:
    model = subject.build(BENCH)
    model.ask(ops.Declare("head"))
    if not attempt(model.assign, "head", item):
        expect_only(model, "head", item)


def in_use(subject: Subject, item: Item) -> tuple[Model, Item]:
    """A model that has been listed, whose layer #2 is to get the item."""
    tree = draft(module("sequential", module("layer", mid=leaf("layer", v=()))))
    model = subject.build(Blueprint((*tree.nodes, *BENCH.nodes[1:])))
    seen_from_the_root(subject, model)
    return model, replace(item, node=item.node + 2)


def seen_from_the_root(subject: Subject, model: Model) -> dict[str, object]:
    questions = ("state_dict", "named_parameters", "named_modules", "parameter_count")
    return {name: getattr(model, name)() for name in questions if subject.supports(name)}


@clause("register.attribute", item=[MODULE, LAYER, PARAMETER], placeholder=[NONE, NUMBER])
def test_attribute_in_a_model_in_use(subject: Subject, item: Item, placeholder: Item) -> None:
    model, given = in_use(subject, item)
    model.assign("head", placeholder, node=2)
    before = model.state_dict(), dict(model.named_parameters())
    if attempt(model.assign, "head", given, node=2):
        return  # register.reassign permits that.
    due = set(state_of("head", item).values())
    for earlier, now in zip(
        before, (model.state_dict(), dict(model.named_parameters())), strict=True
    ):
        expect_equal("what the root gained", set(now.values()) - set(earlier.values()), due)
    expect(model.attribute("head", 2).same, "head reads back as it was given", "it doesn't")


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
    rely_on(not attempt(model.assign, "kept", MODULE), "a module is refused", "register.attribute")
    expect_only(model, "kept", MODULE)


@clause("register.before-init", item=[MODULE, LAYER, PARAMETER])
def test_before_init(subject: Subject, item: Item) -> None:
    subject.build(BENCH).assign("early", item)
    subject.ask(ops.Construct())
    expect_refused(
        f"a {item.kind} before __init__", attempt(subject.ask, ops.Construct(early=item))
    )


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
        received = subject.ask(ops.Construct(True, arguments, keywords))
        expect_equal("what the next __init__ gets", received, (arguments, keywords))
        return
    expect_equal("what the next __init__ gets", subject.ask(ops.Construct()), None)
    if arguments or keywords:
        refusal = attempt(subject.ask, ops.Construct(False, arguments, keywords))
        expect_refused(f"__init__ with {arguments} and {keywords}", refusal)


KINDS = [MODULE, PARAMETER, BUFFER, Item("plain", plain="relu")]
REASSIGNMENTS = [[a, b] for a in KINDS for b in [*KINDS, NONE] if a.kind != b.kind]
REASSIGNMENTS += [[NONE, MODULE], [MODULE, Item("list")]]


@clause("register.reassign", name=names, items=REASSIGNMENTS)
def test_reassign(subject: Subject, name: str, items: list[Item]) -> None:
    model, (first, second) = subject.build(BENCH), items
    put(model, name, first)
    model.state_dict()  # so that a cached listing would be there to go stale
    refusal = attempt(put, model, name, second)
    expect_only(model, name, first if refusal else second)
    homes = model.attribute(name).homes
    expect(len(homes) <= 1, f"{name} lives in one place", ", ".join(homes), silent=False)


@clause("register.delete", name=real_names, item=[MODULE, PARAMETER, BUFFER])
def test_delete(subject: Subject, name: str, item: Item) -> None:
    model = subject.build(BENCH)
    model.assign("kept", LAYER)
    put(model, name, item)
    model.state_dict()  # so that a cached listing would be there to go stale
    if refusal := attempt(model.delete, name):
        raise Violation(f"del {name} succeeds", f"a refusal: {refusal.message}", silent=False)
    expect_only(model, "kept", LAYER)
    expect(not model.attribute(name).present, f"{name} is gone", "it still reads back")


@clause("register.delete", item=[MODULE, PARAMETER, BUFFER])
def test_delete_further_down(subject: Subject, item: Item) -> None:
    model, given = in_use(subject, item)
    before = seen_from_the_root(subject, model)
    (model.register if item.kind == "buffer" else model.assign)("head", given, node=2)
    seen_from_the_root(subject, model)
    model.delete("head", 2)
    expect_equal("after del", seen_from_the_root(subject, model), before)


@clause("register.explicit", name=real_names, item=[MODULE, PARAMETER, BUFFER])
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
    sketches(Forest(runnable=True, mixed_flags=True)).map(with_buffers),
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


@clause(
    "register.buffer",
    tree=buffered.also(ONLY_BUFFERS, *specimens.examples[2::5])
    + trees(runnable=True, make_ups=[USUAL], extremes=EXTREMES, watched=True, mixed_flags=True),
)
def test_buffer(subject: Subject, tree: Blueprint) -> None:
    model, buffers = build(subject, tree), tree.buffers()
    state = model.state_dict()
    key_of = {value: key for key, value in state.items()}
    expect_equal(
        "the buffers in the state", {s: v for s, v in buffers.items() if v in key_of}, buffers
    )
    listed = [name for name, value in model.named_parameters() if value in buffers.values()]
    names = {*listed, *(key_of[value] for value in buffers.values())}
    if tree.values():
        expect_equal("the buffers with a gradient", sorted(names & {*trained(model, INPUT)}), [])
    model.load_state_dict({key: other(value) for key, value in state.items()})
    loaded = model.values()
    expect_equal(
        "after a load", {s: loaded[s] for s in buffers}, {s: other(v) for s, v in buffers.items()}
    )
    for number, name in slots_in_load_order(tree)[-1:]:
        attempt(model.load_state_dict, state, [Fault(number, "set_parameter", name)])
        called, now = setters_called(model), model.values()
        # Only a parameter that was stored, and is back, shows that a rollback was tried.
        stored_another = called and called[0] != (number, name)
        if stored_another and all(now[slot] == loaded[slot] for slot in tree.values()):
            expect_equal("after a load that was rolled back", now, loaded)
    expect_equal("the buffers among the parameters", listed, [], silent=False)


@clause("register.buffer", network=NORMED)
def test_statistics(subject: Subject, network: Network) -> None:
    model, norm = subject.build(network.tree), network.tree.numbers("batchnorm")[-1]
    model.forward(network.input())
    own, state, listed = model.state_dict(norm), model.state_dict(), model.names(norm)
    expect(len(own) > 2, "a batch norm's statistics are in its state", f"only {list(own)}")
    lost = [key for key, value in own.items() if value not in state.values()]
    expect(not lost, "they are in the root's state too", f"not {', '.join(lost)}")
    expect(len(listed) <= 2, "only its weight and bias are listed", str(listed), silent=False)


@clause("register.frozen", shape=shapes, explicit=BOTH, frozen=[1, 0])
def test_frozen(subject: Subject, shape: Shape, explicit: bool, frozen: int) -> None:
    model = subject.build(draft(module("sequential", leaf("layer", w=(2,)))))
    model.set_requires_grad(False, node=frozen)
    give = model.register if explicit else model.assign
    give("w", Item("parameter", tensor=values(shape, 9)), node=1)
    for flag in BOTH:
        # Zeros go to a replaced parameter that is still listed, which register.attribute reports.
        gradients = model.gradients(INPUT).gradients.items()
        moving = [name for name, g in gradients if g and g.array().any()]
        what = f"the gradients while the layer is {'unfrozen' if flag else 'frozen'}"
        harms = flag or is_stepped(subject, model, INPUT, moving)
        expect_equal(what, len(moving), int(flag), silent=harms)
        model.set_requires_grad(True)


@clause("register.frozen", explicit=BOTH)
def test_frozen_under_a_new_name(subject: Subject, explicit: bool) -> None:
    # The forward uses `v`, which the layer doesn't have while it is being frozen.
    model = subject.build(draft(module("sequential", leaf("layer", w=(2,), v=(2,)))))
    require(not attempt(model.delete, "v", 1), "a parameter cannot be deleted")
    model.set_requires_grad(False)
    (model.register if explicit else model.assign)("v", PARAMETER, node=1)
    gradients = model.gradients(INPUT).gradients.items()
    moving = [name for name, g in gradients if g and g.array().any()]
    expect_equal("what trains", moving, [], silent=is_stepped(subject, model, INPUT, moving))


@clause(
    "register.plain-container",
    kinds=Drawn(
        st.lists(st.sampled_from(["list", "dict", "tuple"]), min_size=1, max_size=3),
        [["list"], ["dict"], ["tuple"], ["dict", "list"], ["list", "tuple", "dict"], ["list"] * 6],
    ),
    when=["at once", "later", "after a listing"],
    question=["named_parameters", "state_dict"],
    variant=BOTH,
    name=InTurn(["blocks", "blocks", "_blocks"]),
    filler=InTurn([NUMBER, NONE, NUMBER, Item("plain", plain="relu"), NONE]),
)
def test_plain_container(
    subject: Subject,
    kinds: list[str],
    when: str,
    question: str,
    variant: bool = False,
    name: str = "blocks",
    filler: Item = NUMBER,
) -> None:
    model = subject.build(BENCH)
    ask = getattr(model, question)
    model.assign("sizes", nest(kinds, (NUMBER,)))
    ask()
    if when == "at once" or kinds[-1] == "tuple":
        refusal = attempt(model.assign, name, nest(kinds, (filler, LAYER), variant))
    else:
        # The state is the last chance of a refusal, so a search that stops early won't do there.
        is_long = when == "after a listing" and question == "state_dict"
        model.assign(name, nest(kinds, (filler,) * (100 * is_long + variant), variant))
        if when == "after a listing":
            ask()
        refusal = attempt(model.ask, ops.AddToAttribute(name, replace(LAYER, variant=variant)))
    if refusal is None and attempt(ask) is None:
        found = dict(ask())
        registered = BENCH.nodes[LAYER.node].parameters[0].value in found.values()
        expect(
            registered, f"the layer is in {question}, or a refusal", f"{question}: {list(found)}"
        )


@clause(
    "register.plain-container",
    item=[MODULE, LAYER],
    kind=["list", "dict", "tuple"],
    length=[0, 1, 300],
)
def test_plain_container_further_down(subject: Subject, item: Item, kind: str, length: int) -> None:
    model, given = in_use(subject, item)
    blocks = replace(nest([kind], (*(NUMBER,) * length, given)), numbered=length == 1)
    refusal = attempt(model.assign, "blocks", blocks, node=2)
    if not refusal and not attempt(model.state_dict):
        state, due = model.state_dict(), state_of("", item)[".w"]
        expect(due in state.values(), "the layer is in the state, or a refusal", str(list(state)))


@clause(
    "register.names",
    name=Drawn(
        names.strategy.map("{}.w".format),
        ["", ".", "kept.w", "forward", "state_dict", "children", "w."],
    ),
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


@clause("register.names", item=[MODULE, PARAMETER, BUFFER], explicit=BOTH)
def test_name_of_a_method_that_a_subclass_adds(
    subject: Subject, item: Item, explicit: bool
) -> None:
    model = subject.build(BENCH)
    model.ask(ops.Declare("encode", method=True))
    give = model.register if explicit or item.kind == "buffer" else model.assign
    expect_refused(f"a {item.kind} named as a method", attempt(give, "encode", item), silent=False)
