"""A third set of faults, by family of clauses."""

from tests.unseen.fault import Fault
from tests.unseen.third import storage, structure, tapes, training

FAULTS = [
    member
    for module in (storage, structure, tapes, training)
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Fault) and member is not Fault
]
