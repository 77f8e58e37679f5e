"""`load_state_dict`, step by step as in SPEC.md, "Loading"."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError, PartialUpdateError, ShapeError
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array, same_bits, to_dtype_of
from reference.modules.guards.ties import keep_ties
from reference.modules.kinds import Node
from reference.modules.parameters import every_name, route
from reference.modules.state import BufferSlots, Survey, survey

Setter: TypeAlias = Callable[[Array], None]


def load_state_dict(module: Node, state: Mapping[str, ArrayLike]) -> None:
    """Replace all of the module's state, or none of it."""
    own, _ = found = survey(module)  # Step 1
    check_keys(own, state)  # Step 2
    values = {key: checked_copy(key, state[key], own[key]) for key in own}  # Step 3
    commit(module, found, values)


def check_keys(own: Collection[str], given: Collection[str]) -> None:
    """Refuse unless the keys are exactly the module's."""
    missing = [key for key in own if key not in given]
    extra = [key for key in given if key not in own]
    faults = [
        f"{kind} keys: {quoted(keys)}"
        for kind, keys in (("missing", missing), ("extra", extra))
        if keys
    ]
    if faults:
        raise InvalidArgumentError(f"the state doesn't fit the module; {'; '.join(faults)}")


def checked_copy(key: str, value: ArrayLike, own: Array) -> Array:
    """Copy a value that is to replace `own`, if it has exactly its shape."""
    copy = to_dtype_of(own, value, key)
    if copy.shape != own.shape:
        raise ShapeError(f"'{key}' has shape {own.shape}, but the new value has {copy.shape}")
    return copy


def commit(
    module: Node,
    found: Survey,
    values: dict[str, Array],
    outcome: Callable[[bool], None] = lambda applied: None,
) -> None:
    """Steps 4 to 7: hand `values`, which nothing else may hold, to the module; or undo that.

    `outcome` hears last which of the two it was, so that a caller's state can go along.
    """
    setters, earlier, by_hand = {}, {}, {}
    for key, value in values.items():  # Step 4
        setters[key], is_users = setter_of(module, found.buffers, key)
        # A user's setter may write in place. A Parameter's array is safe from that.
        old = found.own[key]
        earlier[key] = old.copy() if is_users or key in found.buffers else old
        if is_users:
            by_hand[key] = value
    mend_ties = partial(keep_ties, module, partial(every_name, module), found.own, by_hand)
    touched = []
    try:
        for key in sorted(values):  # Step 5
            touched.append(key)
            setters[key](values[key])
        mend_ties()
        outcome(True)
    except BaseException as error:
        outcome(False)
        for key in reversed(touched):  # Step 6
            with suppress(BaseException):
                setters[key](earlier[key].copy() if key in by_hand else earlier[key])
        with suppress(Exception):
            mend_ties()
        if left := still_changed(module, touched, earlier):  # Step 7
            raise PartialUpdateError(
                f"the update may be partly applied: {quoted(left)} could not be restored "
                f"after {type(error).__name__}: {error}"
            ) from error
        raise


def setter_of(module: Node, buffers: BufferSlots, key: str) -> tuple[Setter, bool]:
    """Give the call that stores one key's value, and whether a user wrote it."""
    if key in buffers:
        ledger, name = buffers[key]
        return partial(ledger.__setitem__, name), False
    end = route(module, key)
    if isinstance(end, Parameter):
        return end._replace, False
    holder, name = end
    return partial(holder.set_parameter, name), True


def still_changed(module: Node, touched: list[str], earlier: dict[str, Array]) -> list[str]:
    """Give the keys whose restore failed, judged by their values alone."""
    now = {}
    with suppress(Exception):
        now = survey(module).own
    return [key for key in touched if key not in now or not same_bits(now[key], earlier[key])]


def quoted(keys: Collection[str]) -> str:
    """Word keys for a message, in ascending order."""
    return ", ".join(f"'{key}'" for key in sorted(keys, key=str))
