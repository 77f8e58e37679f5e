from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT, compute
from conformance.cases.builders import Sketch, builtin, draft, leaf, module
from conformance.cases.edits import (
    ADDING,
    BEYOND,
    KEYS,
    REORDERING,
    Change,
    is_keyed,
    scripts,
    stages,
)
from conformance.cases.fills import values
from conformance.cases.trees import BOTH
from conformance.client.errors import Refused
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_refused,
)
from conformance.protocol import operations as ops
from conformance.protocol.attributes import Item
from conformance.protocol.blueprint import POSITIONAL, Blueprint, Kind
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import InTurn, Tags, clause


def expect_holds(what: str, found: Iterable[tuple[str, Tensor]], due: Iterable[Tensor]) -> None:
    times = Counter(value for _, value in found)
    expect_equal(f"the tensors of {what}", dict(times), dict(Counter(due)))


def put_to_use(subject: Subject, model: Model) -> None:
    """So that whatever is cached would be there to go stale. Elsewhere, use may lock a model."""
    model.named_parameters()
    if subject.supports("claims_interface"):
        model.state_dict()
        model.forward(INPUT)


def kinds_for(script: list[Change]) -> list[Kind]:
    return ["dict"] if is_keyed(script) else ["sequential", "list"]


@clause(
    "edit.container",
    Tags(real_containers=True),
    script=scripts,
    kind=kinds_for,
    members=InTurn(["layer", "probe", "layer"]),
)
def test_container(subject: Subject, script: list[Change], kind: Kind, members: Kind) -> None:
    run_edits(subject, script, kind, [leaf(members, w=(2,)) for _ in KEYS])


def run_edits(subject: Subject, script: list[Change], kind: Kind, first: list[Sketch]) -> None:
    subject.require("edit")
    root = module(first[0].kind, blocks=Sketch(kind, [*zip(KEYS, first, strict=True)]))
    tree = draft(root, *(leaf(first[0].kind, w=(2,)) for _ in script))
    nodes = [*(n for _, n in tree.nodes[1].children), *range(len(tree.nodes))[-len(script) :]]
    model = subject.build(tree)
    put_to_use(subject, model)
    for change, member, after in stages(script):
        child = nodes[member] if change.action in ADDING else None
        edit = ops.Edit(change.action, change.key, child, node=1)
        if after is None:
            expect_refused(f"{change}, which is not there,", attempt(model.ask, edit))
        else:
            model.ask(edit)
            tree = tree.replace(1, children=tuple((name, nodes[n]) for name, n in after.items()))
        expect_holds(
            f"the listing after {change}", model.named_parameters(), tree.values().values()
        )
    state = model.state_dict()
    expect_holds("the state", state.items(), tree.values().values())
    if kind == "sequential" and tree.nodes[1].children and subject.supports("forward"):
        expect_close(subject, "the output", model.forward(INPUT), compute(tree).output)
    made = subject.build(tree).state_dict()
    expect_equal("the state, as of a model that was made so", state, made, silent=False)


@clause("edit.container", script=BEYOND, kind=POSITIONAL)
def test_insert_beyond_an_end(subject: Subject, script: list[Change], kind: Kind) -> None:
    """Python puts the member at that end, and a container may refuse it."""
    with suppress(Refused):
        run_edits(subject, script, kind, [leaf("layer", w=(2,)) for _ in KEYS])


@clause("edit.container", script=[[Change("pop", -1)], [Change("delete", 2)]], kind=POSITIONAL)
def test_member_that_is_there_twice(subject: Subject, script: list[Change], kind: Kind) -> None:
    twice = leaf("layer", w=(2,))
    run_edits(subject, script, kind, [twice, leaf("layer", w=(2,)), twice])


@clause("edit.container", kind=["sequential", "list"], empty=[1, 2])
def test_container_that_starts_empty(subject: Subject, kind: Kind, empty: int) -> None:
    subject.require("edit")
    tree = draft(module("layer", enc=module(kind), dec=module(kind)), leaf("layer", w=(2,)))
    model = subject.build(tree)
    model.ask(ops.Edit("append", child=3, node=empty))
    made = tree.replace(empty, children=(("0", 3),))
    expect_holds("the listing", model.named_parameters(), made.values().values())
    expect_equal("the state", model.state_dict(), subject.build(made).state_dict())


@clause(
    "edit.container", on_each_route=True, script=[*scripts.examples, REORDERING], of_parameters=BOTH
)
def test_collection(subject: Subject, script: list[Change], of_parameters: bool) -> None:
    """In whatever the library's users hold layers or parameters, which may be a plain list."""
    if not subject.supports("edit_attribute"):
        raise Unsupported("it has no holder of layers but its containers", moot=True)
    tree = draft(leaf("layer"), *(leaf("layer", w=(2,)) for _ in (*KEYS, *script)))
    tensors = [node.parameters[0].value for node in tree.nodes[1:]]
    items = [
        Item("parameter", tensor=tensor) if of_parameters else Item("module", node=at + 1)
        for at, tensor in enumerate(tensors)
    ]
    model, held = subject.build(tree), tensors[: len(KEYS)]
    holder = Item(
        "dict" if is_keyed(script) else "list",
        items=tuple(items[: len(KEYS)]),
        keys=KEYS,
        variant=script == REORDERING,
        collected=True,
    )
    model.assign("blocks", holder)
    for change, member, after in stages(script):
        edit = ops.EditAttribute("blocks", change.action, change.key, items[member])
        if after is None:
            expect_refused(f"{change}, which is not there,", attempt(model.ask, edit))
        else:
            model.ask(edit)
            held = [tensors[each] for each in after.values()]
        expect_holds(f"the listing after {change}", model.named_parameters(), held)
    expect_holds("the state", model.state_dict().items(), held)


@clause("edit.container")
def test_attribute_of_a_container(subject: Subject) -> None:
    if not subject.supports("assign") or not subject.supports("mutation"):
        raise Unsupported("its modules take no attributes", moot=True)
    tree = draft(module("sequential", builtin("linear", 3, 2)), builtin("linear", 2, 4))
    model = subject.build(tree)
    if not attempt(model.assign, "spare", Item("module", node=2)):
        listed = sorted(value.size for _, value in model.named_parameters())
        expect_equal("the sizes of the listed parameters", listed, [2, 4, 6, 8])


def path_to(tree: Blueprint, number: int) -> list[int | str]:
    for parent, node in enumerate(tree.nodes):
        for name, child in node.children:
            if child == number:
                return [*path_to(tree, parent), int(name) if node.kind in POSITIONAL else name]
    return []


def _layer() -> Sketch:
    return leaf("layer", w=(2,))


def _buffered() -> Sketch:
    return Sketch("layer", shapes={"w": (2,)}, buffers={"tally": (3,)})


def _in_sequentials(depth: int, *members: Sketch) -> Sketch:
    return module("sequential", *([_in_sequentials(depth - 1, *members)] if depth > 1 else members))


# The last node stands apart, and is to take another's place.
REPLACING = [
    draft(module("layer", enc=_layer(), dec=module("layer", mid=_layer())), _layer()),
    draft(_in_sequentials(1, _layer(), _layer(), _layer()), _layer()),
    draft(module("layer", enc=_in_sequentials(2, _layer(), _layer()), dec=_layer()), _layer()),
    draft(module("layer", enc=module("list", _layer(), _layer())), _layer()),
    draft(module("layer", enc=module("dict", aux=_layer(), mid=_layer())), _layer()),
    draft(_in_sequentials(1, _layer(), _buffered()), _buffered()),
]


def replaced(tree: Blueprint, old: int) -> Blueprint:
    for number, node in enumerate(tree.nodes):
        edges = [(name, len(tree.nodes) - 1 if n == old else n) for name, n in node.children]
        tree = tree.replace(number, children=tuple(edges))
    return tree


@clause(
    "edit.replace",
    on_each_route=True,
    tree=REPLACING,
    old=lambda tree: [n for n in tree.numbers("layer") if n],
)
def test_replace(subject: Subject, tree: Blueprint, old: int) -> None:
    subject.require("replace")
    model, made = subject.build(tree), replaced(tree, old)
    put_to_use(subject, model)
    model.ask(ops.Replace(path_to(tree, old), old, len(tree.nodes) - 1))
    listing = [each for each in model.named_parameters() if each[1] not in made.buffers().values()]
    expect_holds("the listing", listing, made.values().values())
    state = model.state_dict()
    expect_holds("the state", state.items(), made.tensors().values())
    if tree.nodes[0].kind == "sequential" and subject.supports("forward"):
        expect_close(subject, "the output", model.forward(INPUT), compute(made).output)
    expect_equal("the state", state, subject.build(made).state_dict(), silent=False)


@clause("edit.replace", suffices=True, depth=[1, 2, 3, 4])
def test_new_head(subject: Subject, depth: int) -> None:
    subject.require("replace")
    layers = builtin("linear", 3, 4), builtin("linear", 4, 2)
    tree = draft(_in_sequentials(depth, *layers), builtin("linear", 4, 5))
    model, head = subject.build(tree), depth + 1
    due = [value for node in (depth, head + 1) for _, value in model.named_parameters(node)]
    model.ask(ops.Replace(path_to(tree, head), head, head + 1))
    expect_holds("the listing", model.named_parameters(), due)
    expect_equal("the output's shape", model.forward(values((2, 3))).shape, (2, 5))


def try_to_replace(model: Model, path: list[int | str]) -> tuple[bool, list[Tensor], bool]:
    """Whether it is refused, what the model has lost, and whether it has the new module."""
    tree = model.blueprint
    refusal = attempt(model.ask, ops.Replace(path, None, len(tree.nodes) - 1))
    held = model.state_dict().values()
    lost = [value for value in tree.values().values() if value not in held]
    return refusal is not None, lost, tree.nodes[-1].parameters[0].value in held


@clause("edit.replace", on_each_route=True, tree=REPLACING[1:4], beyond=[0, 3])
def test_index_that_is_not_there(subject: Subject, tree: Blueprint, beyond: int) -> None:
    subject.require("replace")
    holder = tree.numbers(*POSITIONAL)[-1]
    path = [*path_to(tree, holder), len(tree.nodes[holder].children) + beyond]
    is_refused, lost, is_added = try_to_replace(subject.build(tree), path)
    expect_equal("the tensors that it loses", lost, [])
    if subject.supports("lenient:replace"):
        expect(not is_refused, f"{path} is passed over", "it was refused", silent=False)
    else:
        expect(is_refused or is_added, f"{path} is refused, or added", "the new module is dropped")


@clause("edit.replace", item=[Item("plain", plain=3.0), Item("parameter", tensor=values((2,), 9))])
def test_name_that_is_no_child(subject: Subject, item: Item) -> None:
    subject.require("replace")
    model = subject.build(REPLACING[0])
    model.assign("size", item)
    try_to_replace(model, ["size"])
    expect(model.attribute("size").same, "size is as it was", "a module has taken its place")
