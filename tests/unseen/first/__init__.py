"""The first set of faults."""

from tests.unseen.fault import Fault
from tests.unseen.first import (
    files,
    freezing,
    loading,
    parameters,
    registration,
    structure,
    tapes,
    training,
)

FAULTS = [
    member
    for module in (files, freezing, loading, parameters, registration, structure, tapes, training)
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Fault) and member is not Fault
]
