import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
import safetensors.numpy
from hypothesis import strategies as st

from conformance.cases.sketches import Sketch, builtin, draft, leaf, module, other, values
from conformance.cases.trees import BOTH, trees
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_refused,
    require,
)
from conformance.protocol.blueprint import Blueprint, Parameter
from conformance.protocol.messages import LoadReport
from conformance.protocol.tensor import Tensor
from conformance.runner.checks import Drawn, clause
from conformance.subject.endings import Violation
from conformance.subject.model import Model, State
from conformance.subject.subject import Subject

LINEAR = draft(builtin("linear", 3, 2))
# Only a square weight shows a loader that transposes whatever doesn't fit.
SQUARE = draft(builtin("linear", 3, 3))
_BITS = Tensor.of([1 + 2**-23, -0.0, 1e-45, math.inf, math.nan])
AWKWARD = draft(leaf()).replace(
    0, parameters=(Parameter("w", _BITS), Parameter("beta", values((0,))))
)
MATRICES = draft(Sketch("layer", [("enc", leaf(w=(2, 3)))], {"w": (3, 2)}, {"tally": ()}))


@contextmanager
def file_with(state: Mapping[str, Tensor] | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="conformance-case-") as folder:
        path = Path(folder, "model.safetensors")
        if state is not None:
            safetensors.numpy.save_file({key: value.array() for key, value in state.items()}, path)
        yield path


def load(model: Model, state: State, **options: object) -> LoadReport | None:
    with file_with(state) as path:
        return model.load(path, **options)  # type: ignore[arg-type]


def saved_by(model: Model) -> State:
    with file_with(None) as path:
        model.save(path)
        try:
            arrays = safetensors.numpy.load_file(path)
        except Exception as error:
            raise Violation("a safetensors file", f"{error}", silent=True) from None
        return {key: Tensor.observed(array) for key, array in arrays.items()}


def renewed(model: Model) -> State:
    return {key: other(value) for key, value in model.state_dict().items()}


def without(state: State, key: str) -> State:
    return {each: value for each, value in state.items() if each != key}


@clause(
    "checkpoint.round-trip",
    tree=trees(MATRICES, LINEAR, SQUARE, AWKWARD, mixed_flags=True),
    column_major=BOTH,
)
def test_round_trip(subject: Subject, tree: Blueprint, column_major: bool) -> None:
    if tree in (LINEAR, SQUARE):
        outputs = tree.nodes[0].features[1]
        model, weight, bias, input = (
            subject.build(tree),
            values((outputs, 3)),
            values((outputs,), 1),
            values((4, 3), 2),
        )
        load(model, {"weight": weight, "bias": bias})
        expected = input.array() @ weight.array().T + bias.array()
        expect_close(subject, "the output with PyTorch's layout", model.forward(input), expected)
        return
    for number, node in enumerate(tree.nodes):
        laid_out = [msgspec.structs.replace(p, column_major=column_major) for p in node.parameters]
        tree = tree.replace(number, parameters=tuple(laid_out))
    model = subject.build(tree)
    held = model.values()
    expect_equal("the file", saved_by(model), model.state_dict())
    load(model, renewed(model))
    expect_equal("after a load", model.values(), {slot: other(v) for slot, v in held.items()})


@clause("checkpoint.missing", tree=trees(draft(leaf(w=(2,))), LINEAR, MATRICES))
def test_missing(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    state = renewed(model)
    require(state, "the state is empty, which state.keys reports")
    for key in state:
        expect_refused(f"a file without {key}", attempt(load, model, without(state, key)))
    load(model, state)


@clause(
    "checkpoint.report",
    tree=trees(least_leaves=2),
    flaw=["none", "waived", "missing", "unused", "shape"],
)
def test_report(subject: Subject, tree: Blueprint, flaw: str) -> None:
    model = subject.build(tree)
    state = renewed(model)
    key, extra = max(state), {"zz": values(())}
    misshapen = sorted({min(state), key}) if flaw == "shape" else []
    lists: dict[str, list[str]] = {"skipped": [], "missing": [], "unused": []}
    if flaw == "none":
        report, lists["applied"] = load(model, state), sorted(state)
    elif flaw == "waived":
        report = load(model, without(state, key) | extra, ignore=["^zz$", f"^{re.escape(key)}$"])
        lists |= {"applied": sorted(without(state, key)), "skipped": sorted([key, "zz"])}
    else:
        bad = {
            "missing": without(state, key),
            "unused": state | extra,
            "shape": state | dict.fromkeys(misshapen, values((5,))),
        }
        refusal = attempt(load, model, bad[flaw])
        require(refusal, "the load doesn't fail, which others report")
        assert refusal is not None
        report = refusal.report
        lists |= {"missing": {"missing": [key]}, "unused": {"unused": ["zz"]}, "shape": {}}[flaw]
    if report is None:
        raise Violation("a report with the five lists", "no such report", silent=False)
    expect_equal("the report", {name: sorted(getattr(report, name)) for name in lists}, lists)
    named = all(any(each in error for error in report.errors) for each in misshapen)
    if flaw in ("none", "waived", "shape"):
        holds = named and len(report.errors) == len(misshapen)
        expect(holds, f"an error for each of {misshapen}", f"the errors {report.errors}")


@clause("checkpoint.rename", tree=trees())
def test_rename(subject: Subject, tree: Blueprint) -> None:
    model = subject.build(tree)
    held, state = model.values(), renewed(model)
    # One pattern is anchored and has a group; the other acts in the middle of one key.
    stored = {f"old.{key}.v": value for key, value in without(state, max(state)).items()}
    stored[f"{max(state)[0]}@{max(state)[1:]}"] = state[max(state)]
    load(model, stored, rename={r"^old\.(.+)\.v$": r"\1", "@": ""})
    expect_equal("after a load", model.values(), {slot: other(v) for slot, v in held.items()})


@clause(
    "checkpoint.unused", tree=trees(), flaw=["extra", "waived", "all waived", "nothing to load"]
)
def test_unused(subject: Subject, tree: Blueprint, flaw: str) -> None:
    model = subject.build(tree)
    state, extra = renewed(model), {"zz.w": values((2,))}
    if flaw == "extra":
        expect_refused("a file with the unused zz.w", attempt(load, model, state | extra))
    elif flaw == "waived":
        load(model, state | extra, ignore=[r"^zz\."])
        expect_equal("the state, after a load that waives zz.w", model.state_dict(), state)
        refusal = attempt(load, model, state | extra | {"yy": values(())}, ignore=[r"^zz\."])
        expect_refused("a file with the unused yy, which is not waived", refusal)
    elif flaw == "all waived":
        expect_refused("a load that waives every key", attempt(load, model, extra, ignore=[".*"]))
    else:
        refusal = attempt(load, subject.build(draft(module("sequential"))), state)
        expect_refused("a load into a model with no parameters", refusal)
        model = subject.build(tree)
    load(model, state)


@clause(
    "checkpoint.suggestion",
    sizes=Drawn(st.lists(st.integers(1, 5), min_size=2, max_size=3, unique=True), [[3, 1], [1, 3]]),
    heads=[["cls", "reg", "aux"], ["1x", "0x", "9"]],
)
def test_suggestion(subject: Subject, sizes: list[int], heads: list[str]) -> None:
    layers = [leaf(w=(size, 8), beta=(size,), v=(8, size)) for size in sizes]
    model = subject.build(draft(module("probe", heads=module("sequential", *layers))))
    own = model.state_dict()
    stored = {re.sub(r"\d", lambda index: heads[int(index[0])], key): own[key] for key in own}
    refusal = attempt(load, model, stored)
    require(refusal, "the load doesn't fail, which checkpoint.missing reports")
    assert refusal is not None
    suggestions = 0
    for line in refusal.message.splitlines():
        wanted, offered = ([key for key in keys if key in line] for keys in (own, stored))
        if len(wanted) == len(offered) == 1:
            suggestions += 1
            fits = own[wanted[0]].shape == stored[offered[0]].shape
            expect(fits, f"for {wanted[0]}, a key of shape {own[wanted[0]].shape}", line.strip())
    require(suggestions, "the error suggests no key")
