from itertools import pairwise
from typing import get_args

import numpy as np

from conformance.adapters.errors import Unsupported
from conformance.cases.builders import Sketch, builtin, draft, leaf, module
from conformance.cases.edge_cases import (
    EMPTY_IN_LAYER,
    EMPTY_TENSOR,
    PARTLY_STATELESS,
    STACK,
    specimens,
)
from conformance.cases.faults import FaultPlan, failing_restores, failing_stores
from conformance.cases.fills import NOISE, Fill, FillPair, changes, other, refilled, values
from conformance.cases.from_state import with_extra
from conformance.cases.items import nest
from conformance.cases.ties import every_key, tied_parameters, untied
from conformance.cases.trees import EXTREMES, trees
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.contracts import loading
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_partial,
    expect_refused,
    rely_on,
    rely_on_refusal,
)
from conformance.contracts.fixtures import (
    ROUTES,
    Fixture,
    Route,
    contents,
    needs_strict,
    read,
    save_twin,
    scratch_file,
    without,
    write,
)
from conformance.contracts.loading import FLAWS, HOLDERS, Conversion, Flaw, models, named_models
from conformance.protocol import operations as ops
from conformance.protocol.attributes import Item
from conformance.protocol.blueprint import Blueprint
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import AFTER_A_FAILURE, InTurn, Tags, clause

MATRICES = draft(Sketch("layer", [("enc", leaf(w=(2, 3)))], {"w": (3, 2)}, {"tally": ()}))


def chain(*widths: int) -> Blueprint:
    return draft(module("sequential", *(builtin("linear", *pair) for pair in pairwise(widths))))


def expect_round_trip(subject: Subject, fixture: Fixture, fill: Fill) -> None:
    with scratch_file(subject) as path:
        fixture.model.ask(ops.Save(str(path)))
        if not subject.has_own_format:
            expect_equal("the file", read(path), fixture.model.state_dict())
        expect_equal("the model, after it was saved", fixture.held(), fixture.before)
        fixture.expect_loads(str(fill), fixture.filled(fill))
        if subject.has_own_format:
            fixture.model.ask(ops.Load(str(path)))
            expect_equal("after loading its own file", fixture.held(), fixture.before)


def expect_refuses_file_of(subject: Subject, saved: Blueprint, tree: Blueprint, what: str) -> None:
    """By the implementation's own saver, with built-in layers alone."""
    subject.require("load")
    needs_strict(subject, "file")
    with scratch_file(subject) as path, scratch_file(subject) as sound:
        subject.build(saved).ask(ops.Save(str(path)))
        model = subject.build(tree)
        model.ask(ops.Save(str(sound)))
        expect_refused(f"the file of {what}", attempt(model.ask, ops.Load(str(path))))
        model.ask(ops.Load(str(sound)))


def needs_safetensors(subject: Subject) -> None:
    if subject.has_own_format:
        raise Unsupported("its files are not safetensors", moot=True)


@clause(
    "checkpoint.round-trip",
    Tags(ordinary_use=True),
    tree=trees(MATRICES, STACK, EMPTY_TENSOR, EMPTY_IN_LAYER, extremes=EXTREMES, mixed_flags=True),
)
def test_round_trip(subject: Subject, tree: Blueprint) -> None:
    expect_round_trip(subject, Fixture(subject, tree, "file", is_round_trip=True), Fill("noise"))


@clause("checkpoint.round-trip", tree=specimens, change=changes)
def test_round_trip_of_any_values(subject: Subject, tree: Blueprint, change: FillPair) -> None:
    fixture = Fixture(subject, tree, "file", change.before, is_round_trip=True)
    if fixture.uses_twins:  # Their file is the library's own, so this is a round trip already.
        fixture.expect_loads(str(change.after), fixture.filled(change.after))
    else:
        expect_round_trip(subject, fixture, change.after)


@clause("checkpoint.round-trip")
def test_layout_of_pytorch(subject: Subject) -> None:
    """A library with another layout refuses the first. The square one shows a guess by shape."""
    needs_safetensors(subject)
    for outputs in (2, 3):
        fixture = Fixture(subject, draft(builtin("linear", 3, outputs)), "file")
        weight, bias, input = values((outputs, 3)), values((outputs,), 1), values((4, 3), 2)
        fixture.load({"weight": weight, "bias": bias})
        due = input.array() @ weight.array().T + bias.array()
        expect_close(subject, "the output with PyTorch's layout", fixture.model.forward(input), due)


@clause("checkpoint.round-trip", tree=[MATRICES, STACK, specimens.examples[-3]])
def test_one_path_again(subject: Subject, tree: Blueprint) -> None:
    needs_safetensors(subject)
    fixture = Fixture(subject, tree, "file")
    with scratch_file(subject) as path:
        write(
            path, fixture.before | {"zz": values((99,))}
        )  # A save must leave none of a longer file.
        for turn in (1, 3):
            fixture.model.ask(ops.Save(str(path)))
            expect_equal("a file that was saved over another", read(path), fixture.held())
            write(path, state := fixture.renewed(turn))
            fixture.model.ask(ops.Load(str(path)))
            write(path, fixture.renewed(turn + 1))
            expect_equal("after a load, and then a change of the file", fixture.held(), state)


@clause("checkpoint.missing", tree=models)
def test_missing(subject: Subject, tree: Blueprint) -> None:
    loading.refuses_missing_keys(Fixture(subject, tree, "file"))


@clause("checkpoint.missing", suffices=True)
def test_missing_layer(subject: Subject) -> None:
    expect_refuses_file_of(subject, chain(3, 2), chain(3, 2, 2), "a model with one layer less")


@clause("checkpoint.missing", tree=named_models.examples)
def test_missing_among_near_misses(subject: Subject, tree: Blueprint) -> None:
    loading.refuses_respelled_keys(Fixture(subject, tree, "file"))


@clause("checkpoint.missing", tree=trees(STACK, least_leaves=2))
def test_missing_beside_a_waiver(subject: Subject, tree: Blueprint) -> None:
    needs_safetensors(subject)
    fixture = Fixture(subject, tree, "file")
    state, (first, *_, last) = fixture.renewed(), fixture.some_keys(1)
    waiver = (loading.exactly(first),)
    refusal = attempt(fixture.load, without(state, first), ignore=waiver)
    rely_on(not refusal, f"the waiver of the missing {first} is refused", "checkpoint.unused")
    expect_equal(
        f"after a load that waives {first}", fixture.held(), state | {first: fixture.before[first]}
    )
    fixture.expect_refuses(f"without {first}, which the last load waived", without(state, first))
    fixture.expect_refuses(
        f"without {last}, where {first} is waived", without(state, last), ignore=waiver
    )


@clause("checkpoint.unused", tree=models.also(draft(module("sequential"))))
def test_unused(subject: Subject, tree: Blueprint) -> None:
    loading.refuses_extra_keys(Fixture(subject, tree, "file"))


@clause("checkpoint.unused", suffices=True)
def test_unused_layer(subject: Subject) -> None:
    expect_refuses_file_of(subject, chain(3, 2, 2), chain(3, 2), "a model with one layer more")


@clause("checkpoint.unused", tree=trees(STACK))
def test_waivers(subject: Subject, tree: Blueprint) -> None:
    needs_safetensors(subject)
    fixture, extra = Fixture(subject, tree, "file"), {"aa.zz.w": values((2,))}
    state, last = fixture.renewed(), max(fixture.before)
    # A pattern is searched for, and only lets a key be unused: one that the model has still loads.
    fixture.load(state | extra, ignore=("^nope$", r"zz\.", loading.exactly(last)))
    expect_equal("after a load that waives aa.zz.w", fixture.held(), state)
    for ignore in ((), ("^zz",), ("ZZ",), (r"aa\.zz$",), ("aa.zz.wx",), ("zz",)):
        given = state | extra | ({"yy": values(())} if ignore == ("zz",) else {})
        fixture.expect_refuses(
            f"with an unused key that {list(ignore)} doesn't waive", given, ignore=ignore
        )
    fixture.expect_refuses("of which every key is waived", extra, ignore=(".*",))
    # One of the two would go unused.
    twice = state | {f"@{last}": other(state[last])}
    fixture.expect_refuses(f"of which two keys are renamed to {last}", twice, rename={"@": ""})


@clause("checkpoint.unused", tree=[*loading.FEW, PARTLY_STATELESS])
def test_unused_that_looks_harmless(subject: Subject, tree: Blueprint) -> None:
    loading.refuses_stowaways(Fixture(subject, tree, "file"))


@clause("checkpoint.shape", tree=models.also(*specimens.examples[:3], *named_models.examples[3:6]))
def test_shape(subject: Subject, tree: Blueprint) -> None:
    loading.refuses_other_shapes(Fixture(subject, tree, "file"))


@clause("checkpoint.shape", suffices=True, width=[1, 5])
def test_other_width(subject: Subject, width: int) -> None:
    expect_refuses_file_of(subject, chain(3, width, 2), chain(3, 4, 2), "a model of another width")


@clause("checkpoint.dtype", tree=HOLDERS, conversion=get_args(Conversion))
def test_dtype(subject: Subject, tree: Blueprint, conversion: Conversion) -> None:
    loading.converts_or_refuses(Fixture(subject, tree, "file"), conversion)


@clause(
    "checkpoint.tied",
    tree=tied_parameters,
    route=ROUTES,
    difference=[Fill("noise"), Fill("one element")],
)
def test_tied(subject: Subject, tree: Blueprint, route: Route, difference: Fill) -> None:
    fixture, paths = Fixture(subject, tree, route), every_key(tree)
    first = next(slot for slot in paths.values() if list(paths.values()).count(slot) > 1)
    state, old = fixture.renewed(), tree.values()[first]
    keys = [key for key, value in fixture.before.items() if value == old]
    fixture.load(state)
    if fixture.uses_twins:
        with scratch_file(subject) as path:
            save_twin(subject, untied(tree, difference), path)
            refusal = attempt(fixture.model.ask, ops.Load(str(path)))
        expect_refused("the file of a twin in which the tied parameters differ", refusal)
        return
    # Where the state has the parameter once, another holder's path is the key that may differ.
    rivals = keys if len(keys) > 1 else [k for k in paths if paths[k] == first and k not in keys]
    for key in rivals:
        given = state | {key: difference(other(old))}
        what = f"a {'state' if route == 'dict' else 'file'} in which {key} differs from the keys"
        # Where files are the taught route, they alone say whether it is silent.
        is_taught = not subject.has_own_format
        expect_refused(f"{what} that it is tied to", attempt(fixture.load, given), silent=is_taught)


@clause("checkpoint.load-atomic", Tags(moot_if_immutable=AFTER_A_FAILURE), tree=models, flaw=FLAWS)
def test_load_atomic(subject: Subject, tree: Blueprint, flaw: Flaw) -> None:
    fixture = Fixture(subject, tree, "file")
    keys = sorted(fixture.some_keys(len(fixture.before)))
    for key in dict.fromkeys([keys[-1], *fixture.some_keys(1)[-1:]]):
        refusal = attempt(fixture.load, loading.flawed(fixture.renewed(), key, flaw))
        rely_on_refusal("the load", refusal, loading.REFUSERS["file"][flaw])
        expect_equal("after the refusal", fixture.held(), fixture.before)


@clause("checkpoint.load-atomic", tree=[MATRICES, STACK])
def test_value_that_has_no_room(subject: Subject, tree: Blueprint) -> None:
    fixture = Fixture(subject, tree, "file")
    fixture.needs_any_key()
    state = fixture.renewed()
    for key in (key for key in state if state[key].dtype == "float32"):
        huge = Tensor(np.full(state[key].shape, 1e300), "float64")
        if not attempt(fixture.load, state | {key: huge}):
            raise Unsupported("no load fails for a value's size", moot=True)
        expect_equal(f"after {key} was refused for its size", fixture.held(), fixture.before)


@clause("checkpoint.load-atomic", tree=[MATRICES, STACK, specimens.examples[-3]], lost=[1, 4, 40])
def test_file_cut_short(subject: Subject, tree: Blueprint, lost: int) -> None:
    fixture = Fixture(subject, tree, "file")
    with scratch_file(subject) as path:
        fixture.write(path, fixture.renewed())
        for file, data in contents(path).items():
            file.write_bytes(data[:-lost])
        refusal = attempt(fixture.model.ask, ops.Load(str(path)))
    expect_refused(f"a file that lacks its last {lost} bytes", refusal)
    expect_equal("after the refusal", fixture.held(), fixture.before)


@clause(
    "checkpoint.load-atomic",
    tree=trees(least_leaves=2, watched=True),
    faults=lambda tree: failing_stores(tree)[-2:] + failing_restores(tree)[-1:],
)
def test_failing_setter(subject: Subject, tree: Blueprint, faults: FaultPlan) -> None:
    fixture = Fixture(subject, tree, "file")
    refusal = attempt(fixture.load, state := fixture.renewed(), faults)
    if not fixture.model.fired(0):
        raise Unsupported("a load from a file runs no setter", moot=True)
    if fixture.uses_twins and refusal is None and fixture.held() == state:
        raise Unsupported("the loader tries again, and succeeds", moot=True)
    error = expect_refused("a load whose setter failed", refusal)
    if not fixture.model.fired(1):
        expect_equal("after the failed load", fixture.held(), fixture.before)
    elif fixture.held() != fixture.before:
        expect_partial(error)


@clause(
    "checkpoint.save-atomic",
    tree=[MATRICES, STACK, specimens.examples[-3]],
    share=[0.5, 0, 0.999],
    linked=InTurn([False, False, False, True]),
)
def test_save_atomic(subject: Subject, tree: Blueprint, share: float, linked: bool) -> None:
    fixture = Fixture(subject, tree, "file")
    with scratch_file(subject) as path:
        fixture.model.ask(ops.Save(str(path)))
        if subject.has_own_format and attempt(fixture.model.ask, ops.Save(str(path))):
            raise Unsupported("it refuses to save over a checkpoint", moot=True)
        if linked and path.is_file():  # as `latest` is, to the last of several
            path.symlink_to(path.rename(path.with_name(f"first.{path.name}")))
        old = contents(path)
        size = max(map(len, old.values()))
        fixture.load(fixture.renewed())
        refusal = attempt(fixture.model.ask, ops.SaveShort(str(path), int(size * share)))
        expect_refused("a save that the disk has no room for", refusal)
        now = contents(path)
        left = f"{sum(map(len, now.values()))} other bytes" if now else "no file"
        expect(now == old, f"the earlier file, of {size} bytes", left)


# The last has every tensor of MATRICES as it is, and one more.
EARLIER = [refilled(MATRICES, NOISE), chain(3, 9, 9, 2), chain(1, 1)]
EARLIER += [with_extra(MATRICES, {}, "zz", values((2,), 9))]


@clause("checkpoint.overwrite", tree=[MATRICES, STACK], earlier=EARLIER)
def test_overwrite(subject: Subject, tree: Blueprint, earlier: Blueprint) -> None:
    with scratch_file(subject) as path:
        subject.build(earlier).ask(ops.Save(str(path)))
        old, fixture = contents(path), Fixture(subject, tree, "file")
        if attempt(fixture.model.ask, ops.Save(str(path))):
            expect(contents(path) == old, "a refused save leaves the earlier file", "it doesn't")
            return
        fixture.load(fixture.renewed())
        fixture.model.ask(ops.Load(str(path)))
        expect_equal("after loading the later file", fixture.held(), fixture.before)


@clause("checkpoint.overwrite")
def test_told_not_to_overwrite(subject: Subject) -> None:
    if not subject.supports("save_new"):
        raise Unsupported("its save has no option not to overwrite", moot=True)
    with scratch_file(subject) as path:
        subject.build(chain(3, 2)).ask(ops.SaveNew(str(path)))
        expect(old := contents(path), "a file, where there was none", "no file")
        attempt(subject.build(chain(3, 4, 2)).ask, ops.SaveNew(str(path)))
        expect(contents(path) == old, "the earlier file, as it was", "it is overwritten")


@clause(
    "checkpoint.complete",
    on_each_route=True,
    kinds=[each.split() for each in ("list", "dict", "tuple", "list list", "list dict")]
    + [each.split() for each in ("dict list", "dict dict", "tuple tuple", "list tuple dict")],
    members=InTurn([1, 2]),
)
def test_plain_container(subject: Subject, kinds: list[str], members: int) -> None:
    subject.require("load")
    saved = draft(leaf("layer", v=(2,)), *(leaf("layer", w=(2,)) for _ in range(members)))
    blocks = nest(kinds, tuple(Item("module", node=at + 1) for at in range(members)))
    with scratch_file(subject) as path:
        subject.build(saved).ask(ops.Save(str(path)))  # Without them, a save works.
    with scratch_file(subject) as path:
        model = subject.build(saved)
        if attempt(model.assign, "blocks", blocks) or attempt(model.ask, ops.Save(str(path))):
            return
        model = subject.build(refilled(saved, NOISE))
        model.assign("blocks", blocks)
        model.ask(ops.Load(str(path)))
    due = {(at, each.name): each.value for at, n in enumerate(saved.nodes) for each in n.parameters}
    expect_equal("what is restored from the file", model.values(), due)


@clause("checkpoint.complete", kinds=[["list"], ["tuple", "list"], ["tuple", "dict"]])
def test_layer_that_comes_later(subject: Subject, kinds: list[str]) -> None:
    def with_layer(tree: Blueprint) -> Model | None:
        (model := subject.build(tree)).assign("blocks", nest(kinds, ()))
        return (
            None if attempt(model.ask, ops.AddToAttribute("blocks", Item("module", 1))) else model
        )

    subject.require("load")
    saved = draft(leaf("layer", v=(2,)), leaf("layer", w=(2,)))
    with scratch_file(subject) as path:
        if not (model := with_layer(saved)) or attempt(model.ask, ops.Save(str(path))):
            return
        with_layer(refilled(saved, NOISE))
        model.ask(ops.Load(str(path)))
    expect_equal("w, from the file", model.values()[1, "w"], saved.nodes[1].parameters[0].value)


def not_run_yet(subject: Subject) -> Model:
    if not subject.supports("lazy_linear"):
        raise Unsupported("its layers make their tensors at once", moot=True)
    model = subject.build(draft(module("sequential"), builtin("linear", 3, 2)))
    model.ask(ops.LazyLinear(1))
    model.insert("0", 1)
    return model


@clause("checkpoint.complete")
def test_save_before_the_first_input(subject: Subject) -> None:
    needs_strict(subject, "file")
    with scratch_file(subject) as path:
        if attempt(not_run_yet(subject).ask, ops.Save(str(path))):
            return
        refusal = attempt(
            subject.build(draft(module("sequential", leaf()))).ask, ops.Load(str(path))
        )
    expect(refusal, "a refusal, or a file with the layer", "the file of a model with no weights")


@clause("checkpoint.complete")
def test_load_before_the_first_input(subject: Subject) -> None:
    not_run_yet(subject)
    fixture = Fixture(subject, chain(3, 2))
    fixture.load(state := fixture.renewed())
    with scratch_file(subject) as path:
        fixture.model.ask(ops.Save(str(path)))
        if attempt((model := not_run_yet(subject)).ask, ops.Load(str(path))):
            return
    model.forward(values((2, 3)))
    found = {value for _, value in model.named_parameters()}
    expect_equal("what is restored from the file", found, set(state.values()))
