"""Who holds each listed array: what an optimizer follows, and what a freeze protects."""

from typing import NamedTuple

from reference.autodiff.parameter import Parameter
from reference.modules.dispatch import INLINE, Plain, role_of
from reference.modules.kinds import Ledgers, Node, innermost
from reference.modules.walking import walk


class Owners(NamedTuple):
    """Both go by the id of the array. A Parameter that a user's setter may swap is left out."""

    parameters: dict[int, Parameter]
    frozen: set[int]


def owners(model: Node) -> Owners:
    """Find the Parameters in a model, and the arrays that any frozen module holds itself."""
    parameters: dict[int, Parameter] = {}
    frozen: set[int] = set()
    plain = Plain("set_parameter")
    for _, module in walk(model):
        if isinstance(layer := innermost(module), Ledgers):
            for parameter in layer._parameters.values():
                if plain[type(layer)]:
                    parameters[id(parameter._value)] = parameter
                if not parameter.requires_grad:
                    frozen.add(id(parameter._value))
        if role_of(module, "requires_grad") is not INLINE and not module.requires_grad():
            below = dict(module.children())
            listing = module.named_parameters()
            frozen.update(id(a) for name, a in listing if name.partition(".")[0] not in below)
    return Owners(parameters, frozen)
