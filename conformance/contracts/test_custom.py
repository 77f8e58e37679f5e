from collections import Counter
from typing import Literal

import msgspec

from conformance.cases.applications import FUNCTION_NAME, Application, applications
from conformance.cases.sketches import is_nearly, other_shapes, values
from conformance.contracts.expecting import (
    attempt,
    expect,
    expect_close,
    expect_equal,
    expect_refused,
    require,
)
from conformance.protocol.program import Function, FunctionCall, Method, function_fault_message
from conformance.runner.checks import clause
from conformance.subject.endings import Refused
from conformance.subject.program import Program, Results
from conformance.subject.subject import Subject

Half = Literal["forward", "backward"]
HALVES = ("forward", "backward")
calls, partly_tracked = applications(), applications(with_untracked=True)


class Trip:
    """One application on a program: forward, backward, and the questions about them."""

    def __init__(self, program: Program, call: Application, function: Function) -> None:
        self.call = call
        self.recorded = call.record(program, function)
        self.backward_again(program)

    def backward_again(self, program: Program) -> None:
        leaves = self.recorded.leaves
        self.backward = program.backward(self.recorded.loss)
        self.asked = {
            at: program.gradient(self.backward, leaves[at]) for at in self.call.gradients()
        }
        self.value = program.value(self.recorded.node)

    def expect_sound(self, subject: Subject, results: Results) -> None:
        expect_close(subject, "y", results.value(self.value), self.call.output().array())
        for source, expected in self.call.gradients().items():
            found = results.gradient(self.asked[source])
            expect_close(subject, f"the gradient of x{source}", found, expected)


def run(subject: Subject, call: Application, function: Function) -> tuple[Trip, Results]:
    program = Program()
    trip = Trip(program, call, function)
    return trip, subject.run(program)


def complete(call: Application) -> Function:
    """A function that gives every gradient, needed or not."""
    return call.function(gradients=tuple(call.returned()))


def sound(subject: Subject, call: Application, **changes: object) -> Function:
    """A function that leans on neither custom.none-allowed nor custom.extra-discarded.

    It gives every gradient, or only the needed ones if the implementation refuses the others.
    """
    function = complete(call)
    if not all(call.mask()):
        trip, results = run(subject, call, function)
        function = call.function() if attempt(results.done, trip.backward) else function
    return msgspec.structs.replace(function, **changes)


def refusal_of(subject: Subject, call: Application, function: Function) -> Refused | None:
    """How the backward pass ends, once the sound twin has been accepted."""
    twin, results = run(subject, call, sound(subject, call))
    results.done(twin.backward)
    trip, results = run(subject, call, function)
    results.done(trip.recorded.loss)
    return attempt(results.done, trip.backward)


def giving(subject: Subject, call: Application, position: int, gradient: object) -> Function:
    gradients: list[object] = [*sound(subject, call).gradients]
    gradients[position] = gradient
    return call.function(gradients=tuple(gradients))


def arguments(logged: FunctionCall) -> dict[str, object]:
    return {"inputs": logged.inputs, "out_value": logged.out_value, "upstream": logged.upstream}


def backward_calls(trip: Trip, results: Results) -> list[FunctionCall]:
    results.done(trip.backward)
    logged = results.calls("backward")
    expect(logged, "a call to the function's backward", "none")
    return logged


@clause("custom.forward", call=calls)
def test_forward(subject: Subject, call: Application) -> None:
    trip, results = run(subject, call, sound(subject, call))
    trip.expect_sound(subject, results)
    for logged in results.calls("forward"):
        given = [tensor.array().tolist() for tensor in logged.inputs]
        expect_equal("the inputs of forward", given, [t.array().tolist() for t in call.inputs()])


@clause("custom.output-shape", call=calls, declared=lambda call: other_shapes(call.output_shape))
def test_output_shape(subject: Subject, call: Application, declared: tuple[int, ...]) -> None:
    twin, results = run(subject, call, sound(subject, call))
    results.done(twin.value)
    trip, lying = run(subject, call, sound(subject, call, declared_shape=declared))
    refusal = attempt(lying.done, trip.value)
    what = f"an output of shape {call.output_shape}, declared as {declared}"
    # Where no declaration is ever asked for, nothing relies on one.
    expect_refused(what, refusal, silent=bool(lying.calls("output_shape")))
    for logged in results.calls("output_shape"):
        expect_equal("input_shapes", logged.input_shapes, tuple(t.shape for t in call.inputs()))


@clause("custom.host-values", call=calls)
def test_host_values(subject: Subject, call: Application) -> None:
    trip, results = run(subject, call, sound(subject, call))
    for logged in results.calls("forward") + backward_calls(trip, results):
        require(logged.tape_values is not None, "nothing tells a traced value from a plain tensor")
        expect(not logged.tape_values, f"{logged.method} gets plain tensors", "a value of the tape")
        tensors = [*logged.inputs, *filter(None, (logged.out_value, logged.upstream))]
        expect_equal(
            f"the dtypes that {logged.method} gets", {t.dtype for t in tensors}, {"float32"}
        )


@clause("custom.backward-arguments", call=calls)
def test_backward_arguments(subject: Subject, call: Application) -> None:
    for logged in backward_calls(*run(subject, call, sound(subject, call))):
        expect_equal("the number of inputs", len(logged.inputs), len(call.order))
        for position, (found, due) in enumerate(zip(logged.inputs, call.inputs(), strict=True)):
            expect_close(subject, f"input {position}", found, due.array())
        expect_close(subject, "out_value", logged.out_value, call.output().array())
        expect_close(subject, "upstream", logged.upstream, call.upstream().array())


@clause("custom.mask", call=calls)
def test_mask(subject: Subject, call: Application) -> None:
    for logged in backward_calls(*run(subject, call, sound(subject, call))):
        require(logged.mask is not None, "backward is given no flags")
        expect_equal("the flags", logged.mask, call.mask())


@clause("custom.none-allowed", call=partly_tracked)
def test_none_allowed(subject: Subject, call: Application) -> None:
    trip, results = run(subject, call, call.function())
    trip.expect_sound(subject, results)


@clause("custom.extra-discarded", call=partly_tracked, untracked_too=[False, True])
def test_extra_discarded(subject: Subject, call: Application, untracked_too: bool) -> None:
    program = Program()
    trip = Trip(program, call, complete(call))
    untracked = sorted({call.order[position] for position in call.positions(tracked=False)})
    asked = {at: program.gradient(trip.backward, trip.recorded.leaves[at]) for at in untracked}
    results = subject.run(program)
    trip.expect_sound(subject, results)
    for source, position in asked.items() if untracked_too else ():
        if not attempt(results.gradient, position):
            expect_equal(f"the gradient of x{source}", results.gradient(position), None)


@clause("custom.none-refused", call=calls, position=lambda call: call.positions(tracked=True))
def test_none_refused(subject: Subject, call: Application, position: int) -> None:
    refusal = refusal_of(subject, call, giving(subject, call, position, None))
    expect_refused(f"None for the tracked input {position}", refusal)


@clause("custom.gradient-shape", call=calls, position=lambda call: range(len(call.order)))
def test_gradient_shape(subject: Subject, call: Application, position: int) -> None:
    due = call.inputs()[position].shape
    for shape in other_shapes(due):
        refusal = refusal_of(subject, call, giving(subject, call, position, values(shape)))
        what = f"a gradient of shape {shape} for input {position}, of shape {due}"
        expect_refused(what, refusal, silent=call.mask()[position] and not is_nearly(shape, due))


def miscounted(subject: Subject, call: Application, count: str) -> Function:
    due = list(sound(subject, call).gradients)
    gradients = {
        "one fewer": due[:-1],
        "one more": [*due, call.returned()[-1]],
        "one more, None": [*due, None],
        "none": [],
    }[count]
    return call.function(gradients=tuple(gradients))


@clause(
    "custom.gradient-count", call=calls, count=["one fewer", "one more", "one more, None", "none"]
)
def test_gradient_count(subject: Subject, call: Application, count: str) -> None:
    function = miscounted(subject, call, count)
    lost = any(call.mask()[len(function.gradients) :]) or count == "one more"
    what = f"a list of {len(function.gradients)} gradients for {len(call.order)} inputs"
    expect_refused(what, refusal_of(subject, call, function), silent=lost)


@clause("custom.repeatable", call=calls)
def test_repeatable(subject: Subject, call: Application) -> None:
    program = Program()
    trip = Trip(program, call, sound(subject, call))
    trip.backward_again(program)
    trip.backward_again(program)
    results = subject.run(program)
    trip.expect_sound(subject, results)
    first, *later = backward_calls(trip, results)
    for logged in later:
        expect_equal("the arguments of a later backward", arguments(logged), arguments(first))
        expect_equal("the flags of a later backward", logged.mask, first.mask)
    # From another loss, a remembered result would be a wrong one.
    program = Program()
    trip = Trip(program, call, sound(subject, call))
    doubled = program.backward(program.add(trip.recorded.loss, trip.recorded.loss))
    asked = {at: program.gradient(doubled, trip.recorded.leaves[at]) for at in call.gradients()}
    results = subject.run(program)
    for source, expected in call.gradients(upstream_times=2).items():
        what = f"the gradient of x{source}, from twice the loss"
        expect_close(subject, what, results.gradient(asked[source]), expected)


@clause("custom.no-reentry", call=calls, method=HALVES, use=["leaf", "constant", "add", "backward"])
def test_no_reentry(subject: Subject, call: Application, method: Half, use: str) -> None:
    program = Program()
    program.leaf(values(()))
    trip = Trip(program, call, sound(subject, call, reenters=method, reentry=use))
    results = subject.run(program)
    attempt(results.done, trip.backward)
    attempts = [logged.reentered for logged in results.calls(method)]
    require(attempts, f"the function's {method} was never called")
    expect(
        not any(attempts), f"{use} on the running tape is refused in {method}", "it was accepted"
    )
    twin, results = run(subject, call, sound(subject, call))
    results.done(twin.backward)


@clause("custom.threads", call=calls, threads=[2, 3])
def test_threads(subject: Subject, call: Application, threads: int) -> None:
    variants = [msgspec.structs.replace(call, salt=salt) for salt in range(threads)]
    programs = [Program() for _ in variants]
    function = sound(subject, call)
    trips = [
        Trip(program, each, function) for program, each in zip(programs, variants, strict=True)
    ]
    outcomes = subject.run_together(programs)
    for trip, results in zip(trips, outcomes, strict=True):
        trip.expect_sound(subject, results)
    seen = Counter(repr(arguments(logged)) for logged in outcomes[0].calls("backward"))
    alone = [run(subject, each, function)[1].calls("backward") for each in variants]
    due = Counter(repr(arguments(logged)) for log in alone for logged in log)
    expect(seen == due, f"the backward calls {sorted(due)}, as on one thread", str(sorted(seen)))


@clause("custom.name", call=calls, fault=["None", "one fewer", "one more"])
def test_name(subject: Subject, call: Application, fault: str) -> None:
    needed = call.positions(tracked=True)[0]
    function = (
        giving(subject, call, needed, None) if fault == "None" else miscounted(subject, call, fault)
    )
    refusal = refusal_of(subject, call, function)
    require(
        refusal, "there is no error, which custom.none-refused or custom.gradient-count reports"
    )
    assert refusal is not None
    expect(
        FUNCTION_NAME in refusal.message, f"an error that names {FUNCTION_NAME}", refusal.message
    )


@clause("custom.errors", call=calls, method=["output_shape", *HALVES])
def test_errors(subject: Subject, call: Application, method: Method) -> None:
    program, function = Program(), sound(subject, call, fails=method)
    failing, later = Trip(program, call, function), Trip(program, call, function)
    results = subject.run(program)
    refusal = attempt(results.done, failing.backward)
    require(results.calls(method), f"the function's {method} is never called")
    message = expect_refused(f"a pass in which {method} raised", refusal).message
    own = function_fault_message(method)
    expect(own in message, f"the function's own error, {own!r}", message, silent=False)
    later.expect_sound(subject, results)


@clause("custom.no-mutation", call=calls, method=HALVES)
def test_no_mutation(subject: Subject, call: Application, method: Half) -> None:
    program = Program()
    recorded = call.record(program, sound(subject, call, writes=method))
    # The sum below hands one upstream array to the function and to a bystander.
    bystander = program.leaf(values(call.output_shape))
    loss = program.sum(program.add(recorded.node, bystander))
    backward = program.backward(loss)
    of_bystander = program.gradient(backward, bystander)
    leaves, node = [program.value(leaf) for leaf in recorded.leaves], program.value(recorded.node)
    results = subject.run(program)
    refusal = attempt(results.done, backward)
    require(results.calls(method), f"the function's {method} was never called")
    for source, (position, value) in enumerate(zip(leaves, call.leaf_values(), strict=True)):
        expect_equal(f"x{source}, after the write", results.value(position), value)
    if refusal is None:
        expect_close(subject, "y, after the write", results.value(node), call.output().array())
        ones = 1 + 0 * call.output().array()
        expect_close(subject, "another leaf's gradient", results.gradient(of_bystander), ones)
        for logged in results.calls("backward"):
            for found, due in zip(logged.inputs, call.inputs(), strict=False):
                expect_close(subject, "an input of backward, after the write", found, due.array())
    twin, results = run(subject, call, sound(subject, call))
    results.done(twin.backward)
