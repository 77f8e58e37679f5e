"""What a model does, for a clause that a getter's word would not settle."""

from collections.abc import Sequence

from conformance.cases.networks import Network
from conformance.protocol.tensor import Tensor
from conformance.subject.model import Model


def moved_by_forward(model: Model, network: Network, nodes: Sequence[int]) -> dict[int, bool]:
    """Whether a forward pass changes the state of each node."""
    before = {node: model.state_dict(node) for node in nodes}
    model.forward(network.input())
    return {node: model.state_dict(node) != before[node] for node in nodes}


def trained(model: Model, input: Tensor) -> list[str]:
    """The names that get a gradient."""
    return sorted(name for name, each in model.gradients(input).gradients.items() if each)
