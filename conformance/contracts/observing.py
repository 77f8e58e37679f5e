"""What a model does, for a clause that a getter's word would not settle."""

from collections.abc import Sequence

from conformance.cases.faults import slots_in_load_order
from conformance.cases.networks import Network
from conformance.client.model import Model
from conformance.client.subject import Subject
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import TensorSlot
from conformance.protocol.tensor import Tensor


def setters_called(model: Model) -> list[TensorSlot]:
    """For parameters: how a buffer is stored is left open."""
    watched = set(slots_in_load_order(model.blueprint))
    called = [(call.node, call.name or "") for call in model.calls("set_parameter")]
    return [slot for slot in called if slot in watched]


def moved_by_forward(
    model: Model, network: Network, nodes: Sequence[int], training: bool | None = None
) -> dict[int, bool]:
    """Whether forward passes change the state of each node. An update may show one pass late."""
    before = {node: model.state_dict(node) for node in nodes}
    for _ in range(2):
        input = network.input()
        model.ask(ops.Forward(input) if training is None else ops.ForwardInMode(input, training))
    return {node: model.state_dict(node) != before[node] for node in nodes}


def trained(model: Model, input: Tensor) -> list[str]:
    """The names that get a gradient."""
    return sorted(name for name, each in model.gradients(input).gradients.items() if each)


def is_stepped(subject: Subject, model: Model, input: Tensor, names: Sequence[str]) -> bool:
    """Whether a stray gradient does harm, as it doesn't where the optimizer ignores it.

    With SPEC.md's interface, gradients are the user's own to apply. This spends the model.
    """
    if not names or not subject.supports("train") or subject.supports("claims_interface"):
        return bool(names)
    before = dict(model.named_parameters())
    model.optimizer(1.0)
    model.train(input, Tensor.of(1.0))
    after = dict(model.named_parameters())
    return any(name not in before or after.get(name) != before[name] for name in names)
