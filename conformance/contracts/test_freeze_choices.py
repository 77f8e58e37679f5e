from conformance.adapters.errors import Unsupported
from conformance.cases.arithmetic import INPUT, compute, gentle_weight
from conformance.cases.builders import draft, leaf, module
from conformance.cases.edge_cases import LINEAR
from conformance.client.subject import Subject
from conformance.contracts.expecting import attempt, expect_close, expect_equal, expect_refused
from conformance.contracts.observing import trained
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint, Kind
from conformance.protocol.tensor import Tensor
from conformance.runner.clause_tests import clause

# Some names begin with others, and no name is in every layer.
_BLOCK = module("layer", enc=leaf("layer", w=(2,), w2=(2,)), enc2=leaf("layer", v=(2,)))
NAMED = [
    draft(module("layer", dec=leaf("layer", w=(2,), v=()), mid=_BLOCK, enc=leaf("layer", w2=()))),
    draft(module("sequential", leaf("layer", v=(2,)), _BLOCK)),
    draft(module("probe", enc=leaf(w=(2,), w2=(2,)), enc2=leaf(v=(2,), w=()))),
]


@clause("freeze.by-name", tree=NAMED, name=["enc", "enc2", "w", "w2", "v"])
def test_by_name(subject: Subject, tree: Blueprint, name: str) -> None:
    subject.require("freeze_named")
    model, due = subject.build(tree), compute(tree).gradients
    names, paths = model.listed_names(), tree.keys()
    chosen = [slot for slot in names if name in paths[slot].split(".")]
    for flag in (False, True, False):
        model.ask(ops.FreezeNamed(name, flag))
        found = model.gradients(INPUT).gradients
        for slot, listed in names.items():
            what, gradient = f"the gradient of {paths[slot]}", found.get(listed)
            if flag or slot not in chosen:
                expect_close(subject, what, gradient, due[slot])
            else:
                expect_equal(what, gradient, None, silent=bool(gradient and gradient.array().any()))
    if subject.supports("train"):
        model.optimizer(0.125, 0.9, 0.25)
        model.train(INPUT, Tensor.of(gentle_weight(tree)))
        still = [paths[s] for s, value in model.values().items() if value == tree.values()[s]]
        expect_equal(
            "what a step leaves as it was", sorted(still), sorted(paths[s] for s in chosen)
        )


@clause("freeze.flag", text=["False", "no"], root=["sequential", "layer", "hooked"])
def test_flag(subject: Subject, text: str, root: Kind) -> None:
    subject.require("any_flag")
    model = subject.build(draft(module(root, enc=leaf("layer", w=(2,)))))
    model.set_requires_grad(False)
    expect_refused(f"the flag {text!r}", attempt(model.set_requires_grad, text))
    expect_equal("what trains after the refusal", trained(model, INPUT), [])


@clause("freeze.flag")
def test_flag_for_a_constructor(subject: Subject) -> None:
    if not subject.supports("flagged_linear"):
        raise Unsupported("its constructors take no flag", moot=True)
    model = subject.build(LINEAR)
    model.ask(ops.FlaggedLinear(False))
    expect_refused("a layer with the flag 'False'", attempt(model.ask, ops.FlaggedLinear("False")))
