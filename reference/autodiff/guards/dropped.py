"""A guard: a parameter that reached the tape in disguise would lose its gradient in silence."""

import numpy as np

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.tensors import Array


def refuse_dropped_gradients(
    listing: list[tuple[str, Array]], leaves: list[Array], constants: list[Array]
) -> None:
    """Refuse if a leaf is a view of a listed parameter, or a constant operand is one."""
    if not leaves and not constants:
        return
    listed = {id(array) for _, array in listing}
    views = [leaf for leaf in leaves if id(leaf) not in listed]
    by_owner: dict[int, list[tuple[str, Array]]] = {}
    for name, array in listing:
        by_owner.setdefault(id(owner_of(array)), []).append((name, array))
    for suspects, fault in (
        (views, "tape.var was given a view of it"),
        (constants, "its array was used as a constant operand"),
    ):
        for suspect in suspects:
            for name, array in by_owner.get(id(owner_of(suspect)), ()):
                if suspect is array or np.shares_memory(suspect, array):
                    raise InvalidArgumentError(
                        f"the gradient of '{name}' would be lost: {fault}. Register the "
                        "parameter itself with tape.var(...), then transpose, reshape or slice "
                        "the Var. If it is meant to be constant, use tape.var_no_grad(...)"
                    )


def owner_of(array: object) -> object:
    """Give the object that owns an array's memory."""
    while (base := getattr(array, "base", None)) is not None:
        array = base
    return array
