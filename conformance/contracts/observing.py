"""What a model does, for a clause that a getter's word would not settle."""

from collections.abc import Sequence

from conformance.cases.networks import Network
from conformance.protocol.tensor import Tensor
from conformance.subject.model import Model


def moved_by_forward(model: Model, network: Network, nodes: Sequence[int]) -> dict[int, bool]:
    """Whether forward passes change the state of each node. An update may show one pass late."""
    before = {node: model.state_dict(node) for node in nodes}
    for _ in range(2):
        model.forward(network.input())
    return {node: model.state_dict(node) != before[node] for node in nodes}


def trained(model: Model, input: Tensor) -> list[str]:
    """The names that get a gradient."""
    return sorted(name for name, each in model.gradients(input).gradients.items() if each)
