from collections.abc import Callable

from hypothesis import strategies as st

from conformance.cases.applications import Application, Source
from conformance.cases.faults import changes_before_restore, unequal_accessors
from conformance.cases.sketches import draft, leaf, module, values
from conformance.contracts.expecting import attempt, expect, expect_equal, require
from conformance.runner.checks import Drawn, clause
from conformance.subject.endings import Refused
from conformance.subject.program import Program
from conformance.subject.subject import Subject

PROVIDED = (
    *("named_parameters", "set_parameter", "state_dict", "load_state_dict", "set_training"),
    *("training", "set_requires_grad", "freeze", "requires_grad", "children", "children_mut"),
    *("named_modules", "parameter_count", "type_name"),
)


@clause("api.module-methods")
def test_module_methods(subject: Subject) -> None:
    found = subject.interface("Module", ["forward"], PROVIDED)
    expected = {"forward", *PROVIDED}
    missing, extra = sorted(expected - set(found.public)), sorted(set(found.public) - expected)
    observed = f"missing: {', '.join(missing) or 'none'}; extra: {', '.join(extra) or 'none'}"
    expect(not missing and not extra, "Module has its 15 public names and no other", observed)
    expect_equal("the required methods", found.required, ["forward"])


@clause("api.custom-methods")
def test_custom_methods(subject: Subject) -> None:
    required = ["backward", "forward", "name", "output_shape"]
    found = subject.interface("CustomFunction", required, [])
    missing = [name for name in required if name not in found.public]
    expect(not missing, "CustomFunction has its four methods", f"missing: {', '.join(missing)}")
    expect_equal("the required methods", found.required, required)


@clause(
    "api.implementors",
    name=["ModuleList", "Sequential", "ModuleDict", "ForwardHooked"],
    length=Drawn(st.integers(0, 12), [0, 3]),
)
def test_implementors(subject: Subject, name: str, length: int) -> None:
    expect(subject.is_module(name), f"{name} is a Module", "it is not")
    if name == "ModuleList":  # Every list is built from an iterator that can be read only once.
        model = subject.build(draft(module("list", *(leaf() for _ in range(length)))))
        expect_equal("the number of children", len(model.children()), length)


SMALL = draft(module("sequential", leaf(w=(2,))))


def unknown_name(subject: Subject, on_default: bool) -> Refused | None:
    model = subject.build(draft(leaf("bare")) if on_default else SMALL)
    return attempt(model.set_parameter, "7.w", values((2,)))


def default_freeze(subject: Subject) -> Refused | None:
    return attempt(subject.build(draft(leaf("listing", w=(2,)))).set_requires_grad, False)


def failed_precheck(subject: Subject) -> Refused | None:
    scenario = unequal_accessors(SMALL, 0, False)[-1]
    return attempt(subject.build(scenario.tree).set_requires_grad, False)


def partial_freeze(subject: Subject) -> Refused | None:
    scenario = changes_before_restore(SMALL, 0, False)[0]
    refusal = attempt(subject.build(scenario.tree).set_requires_grad, False, scenario.faults)
    return refusal if refusal and refusal.partial else None


def undeclared_output(subject: Subject) -> Refused | None:
    call, program = Application((Source((3,)),), (0,)), Program()
    value = program.value(call.record(program, call.function(declared_shape=(4,))).node)
    return attempt(subject.run(program).value, value)


SITUATIONS: dict[str, tuple[Callable[[Subject], Refused | None], str]] = {
    "an unknown name on a container": (lambda s: unknown_name(s, False), "InvalidArgument"),
    "an unknown name on the default": (lambda s: unknown_name(s, True), "InvalidArgument"),
    "a refused default freeze": (default_freeze, "InvalidArgument"),
    "a failed freeze pre-check": (failed_precheck, "InvalidArgument"),
    "a partly applied freeze": (partial_freeze, "InvalidArgument"),
    "a custom output unlike its declaration": (undeclared_output, "Shape"),
}


@clause("api.error-kinds", situation=list(SITUATIONS))
def test_error_kinds(subject: Subject, situation: str) -> None:
    provoke, kind = SITUATIONS[situation]
    refusal = provoke(subject)
    require(refusal, f"there is no error for {situation}")
    assert refusal is not None
    expect(refusal.kind == kind, f"the kind of {kind}Error", f"{refusal.kind}: {refusal.message}")
