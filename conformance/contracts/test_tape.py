import msgspec
import numpy as np

from conformance.cases.applications import Application, Source
from conformance.cases.graphs import Graph, graphs
from conformance.cases.sketches import values
from conformance.cases.trees import BOTH
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_refused,
    require,
)
from conformance.runner.checks import clause
from conformance.subject.program import Program, Results
from conformance.subject.subject import Subject

EXTRA = values((2,), 3)


def ask_gradients(program: Program, graph: Graph, gradients: int) -> dict[int, int]:
    return {leaf: program.gradient(gradients, leaf) for leaf in graph.tracked_leaves()}


def expect_gradients(
    subject: Subject, results: Results, graph: Graph, asked: dict[int, int], times: int = 1
) -> None:
    for leaf, position in asked.items():
        found, (expected, scale) = results.gradient(position), graph.derivative(leaf)
        is_reached = bool(np.any(scale > 1e-6))
        if found is not None or is_reached:
            expect_close(
                subject, f"the gradient of v{leaf}", found, expected * times, scale * times
            )


@clause("tape.gradients", graph=graphs)
def test_gradients(subject: Subject, graph: Graph) -> None:
    program = Program(graph.steps)
    loss = program.value(graph.loss)
    asked = ask_gradients(program, graph, program.backward(graph.loss))
    results, leaves = subject.run(program), graph.leaves()
    scale = graph.evaluate({at: np.abs(array) for at, array in leaves.items()})
    expect_close(subject, "the loss", results.value(loss), graph.evaluate(leaves), scale)
    expect_gradients(subject, results, graph, asked)


@clause("tape.no-grad", graph=graphs, question=["gradient", "tracked"])
def test_no_grad(subject: Subject, graph: Graph, question: str) -> None:
    program, tracking = Program(graph.steps), graph.tracking()
    if question == "tracked":
        asked = [program.step("tracked", at) for at in range(len(tracking))]
        found = dict(enumerate(map(subject.run(program).tracked, asked)))
        lost = any(due and not found[at] for at, due in enumerate(tracking))
        expect_equal("tracked, by step", found, dict(enumerate(tracking)), silent=lost)
        return
    unused = program.leaf(EXTRA, tracked=False)
    gradients = program.backward(graph.loss)
    untracked = [at for at, flag in enumerate(tracking) if not flag] + [unused]
    asked = [program.gradient(gradients, at) for at in untracked]
    results = subject.run(program)
    results.done(gradients)
    for at, position in zip(untracked, asked, strict=True):
        gradient = None if attempt(results.gradient, position) else results.gradient(position)
        harmful = gradient is not None and bool(gradient.array().any())
        expect(gradient is None, f"no gradient for v{at}", repr(gradient), silent=harmful)


@clause("tape.leaf-value", graph=graphs)
def test_leaf_value(subject: Subject, graph: Graph) -> None:
    program = Program(msgspec.structs.replace(s, overwrite=s.op == "leaf") for s in graph.steps)
    read = {at: program.value(at) for at in graph.leaves()}
    asked = ask_gradients(program, graph, program.backward(graph.loss))
    results = subject.run(program)
    for at, position in read.items():
        what = f"v{at}, after a write to its source"
        expect_equal(what, results.value(position), graph.steps[at].value)
    expect_gradients(subject, results, graph, asked)


@clause("tape.retained", graph=graphs)
def test_retained(subject: Subject, graph: Graph) -> None:
    program = Program(graph.steps)
    rounds = [ask_gradients(program, graph, program.backward(graph.loss)) for _ in range(3)]
    results = subject.run(program)
    first, *later = [{leaf: results.gradient(at) for leaf, at in asked.items()} for asked in rounds]
    for gradients in later:
        for leaf, earlier in first.items():
            if earlier is None:
                expect_equal(f"the gradient of v{leaf}, again", gradients[leaf], None)
            else:
                what, scale = f"the gradient of v{leaf}, again", graph.derivative(leaf)[1]
                expect_close(subject, what, gradients[leaf], earlier.array(), scale)


@clause("tape.accumulate", graph=graphs, repeats=[1, 2, 0])
def test_accumulate(subject: Subject, graph: Graph, repeats: int) -> None:
    program = Program(graph.steps)
    gradients = program.backward(graph.loss)
    again = [program.accumulate(graph.loss, gradients) for _ in range(repeats)]
    late = program.leaf(EXTRA)
    again.append(program.accumulate(program.sum(program.multiply(late, late)), gradients))
    asked, of_late = ask_gradients(program, graph, gradients), program.gradient(gradients, late)
    results = subject.run(program)
    for position in again:
        results.done(position)
    expect_gradients(subject, results, graph, asked, times=1 + repeats)
    expect_close(subject, "a later leaf's gradient", results.gradient(of_late), 2 * EXTRA.array())


@clause("tape.accumulate-atomic", graph=graphs, failing_first=BOTH)
def test_accumulate_atomic(subject: Subject, graph: Graph, failing_first: bool) -> None:
    call, program = Application((Source(()),), (0,)), Program()
    if failing_first:  # Recorded first, so it is the last thing that the backward pass reaches.
        failing = call.record(program, call.function(fails="backward")).loss
    offset = len(program.steps)
    for step in graph.steps:
        program.steps.append(
            msgspec.structs.replace(step, inputs=tuple(offset + i for i in step.inputs))
        )
    if not failing_first:
        failing = call.record(program, call.function(fails="backward")).loss
    gradients = program.backward(offset + graph.loss)
    loss = program.add(offset + graph.loss, failing)
    leaves = graph.tracked_leaves()
    before = [program.gradient(gradients, offset + leaf) for leaf in leaves]
    failed = program.accumulate(loss, gradients)
    after = [program.gradient(gradients, offset + leaf) for leaf in leaves]
    sound = program.accumulate(loss, gradients)
    results = subject.run(program)
    results.done(loss)
    require(
        attempt(results.done, failed), "the function's error is lost, which custom.errors reports"
    )
    for leaf, early, late in zip(leaves, before, after, strict=True):
        what = f"the gradient of v{leaf}, after the failure"
        expect_equal(what, results.gradient(late), results.gradient(early))
    results.done(sound)


@clause("tape.reset", graph=graphs, use=["get", "accumulate", "get with an old value"])
def test_reset(subject: Subject, graph: Graph, use: str) -> None:
    program = Program(graph.steps)
    stale = program.backward(graph.loss)
    reset = program.step("reset")
    leaf = program.leaf(EXTRA)
    loss = program.sum(program.multiply(leaf, leaf))
    if use == "accumulate":
        misuse = program.accumulate(loss, stale)
    else:
        misuse = program.gradient(stale, leaf if use == "get" else 0)
    fresh = program.gradient(program.backward(loss), leaf)
    results = subject.run(program)
    results.done(stale)
    results.done(reset)
    expect_close(subject, "a gradient after the reset", results.gradient(fresh), 2 * EXTRA.array())
    refusal = attempt(results.done, misuse)
    expect_refused(f"{use}, on gradients from before the reset", refusal, silent="old" not in use)


USES = ["add", "add, swapped", "multiply", "multiply, swapped", "custom", "backward", "gradient"]


def use_value(program: Program, graph: Graph, use: str, tape: int, tracked: bool) -> int:
    """Use on tape 0 a value of `tape`, and give the step that does so."""
    value = program.leaf(values(()), tracked or use not in USES[:5], tape=tape)
    if use == "custom":
        function = Application((Source(()), Source((), tracked)), (0, 1)).function()
        return program.value(program.custom(function, [graph.loss, value]))
    if use == "backward":
        return program.backward(value)
    if use == "gradient":
        return program.gradient(program.backward(graph.loss), value)
    if use == "accumulate a loss":
        return program.accumulate(value, program.backward(graph.loss))
    if use == "accumulate into":
        return program.accumulate(graph.loss, program.backward(value, tape))
    operands = (value, graph.loss) if "swapped" in use else (graph.loss, value)
    return program.value(program.step(use.partition(",")[0], *operands))


@clause(
    "tape.foreign", graph=graphs, use=[*USES, "accumulate a loss", "accumulate into"], tracked=BOTH
)
def test_foreign(subject: Subject, graph: Graph, use: str, tracked: bool) -> None:
    program = Program(graph.steps)
    own, foreign = (use_value(program, graph, use, tape, tracked) for tape in (0, 1))
    results = subject.run(program)
    results.done(own)
    expect_refused(f"{use}, with a value of another tape", attempt(results.done, foreign))
