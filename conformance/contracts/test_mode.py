from conformance.cases.sketches import draft, leaf, module
from conformance.cases.trees import BOTH, every_container, trees
from conformance.contracts.expecting import expect_equal
from conformance.protocol.blueprint import CONTAINERS, Blueprint
from conformance.runner.checks import clause
from conformance.subject.subject import Subject

EMPTY = [draft(module(kind)) for kind in CONTAINERS]
# Dropout has a mode and no parameter.
STATELESS = draft(module("sequential", leaf(), module("sequential", leaf()), leaf(w=(2,))))
containers = trees(*EMPTY, STATELESS, roots=CONTAINERS)


@clause("mode.propagates", tree=containers, node=every_container, flag=BOTH)
def test_propagates(subject: Subject, tree: Blueprint, node: int, flag: bool) -> None:
    model = subject.build(tree)

    def modes() -> dict[int, bool]:
        return {number: model.training(number) for number in tree.below()}

    containers = {number: model.training(number) for number in every_container(tree)}
    expect_equal("training at first", containers, dict.fromkeys(containers, True))
    # First the container's own mode is the other one; then it is right and a descendant's is not.
    for contrary in (0, tree.below(node)[-1]):
        model.set_training(not flag, contrary)
        before = modes()
        model.set_training(flag, node)
        expect_equal("training", modes(), before | dict.fromkeys(tree.below(node), flag))
