"""A second set of faults, by family of clauses."""

from tests.unseen.fault import Fault
from tests.unseen.second import state, structure, tapes, training

FAULTS = [
    member
    for module in (structure, state, tapes, training)
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Fault) and member is not Fault
]
