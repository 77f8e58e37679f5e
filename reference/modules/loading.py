"""`load_state_dict`, step by step as in SPEC.md, "Loading"."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError, PartialUpdateError, ShapeError
from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array, same_bits, sealed, to_dtype_of
from reference.modules.state import Slot, survey
from reference.modules.ties import keep_ties

if TYPE_CHECKING:
    from reference.modules.module import Module


def load_state_dict(module: Module, state: Mapping[str, ArrayLike]) -> None:
    """Replace all of the module's state, or none of it."""
    own, slots = survey(module)  # Step 1
    check_keys(own, state)  # Step 2
    values = {key: checked_copy(key, state[key], own[key]) for key in own}  # Step 3
    commit(module, slots, own, values)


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
    module: Module, slots: dict[str, Slot], own: dict[str, Array], values: dict[str, Array]
) -> None:
    """Steps 4 to 7: hand `values`, which nothing else may hold, to the module; or undo that."""
    earlier = {key: snapshot(own[key], slots.get(key)) for key in values}  # Step 4
    touched = []
    try:
        for key in sorted(values):  # Step 5
            touched.append(key)
            write(module, slots, key, values[key])
        keep_ties(module, slots, own, values)
    except BaseException as error:
        roll_back(module, slots, touched, earlier)  # Step 6
        with suppress(Exception):
            keep_ties(module, slots, own, values)
        if left := still_changed(module, touched, earlier):  # Step 7
            raise PartialUpdateError(
                f"the update may be partly applied: {quoted(left)} could not be restored "
                f"after {type(error).__name__}: {error}"
            ) from error
        raise


def snapshot(array: Array, slot: Slot | None) -> Array:
    """Keep a value safe from a setter that writes in place. A Parameter's array already is."""
    return array if isinstance(slot, Parameter) else array.copy()


def write(module: Module, slots: dict[str, Slot], key: str, value: Array) -> None:
    """Store one buffer or parameter."""
    slot = slots.get(key)
    if slot is None:
        module.set_parameter(key, value)
    elif isinstance(slot, Parameter):
        slot._value = sealed(value)
    else:
        ledger, name = slot
        ledger[name] = value


def roll_back(
    module: Module, slots: dict[str, Slot], touched: list[str], earlier: dict[str, Array]
) -> None:
    """Write the old values back, last key first, going on past any failure."""
    for key in reversed(touched):
        with suppress(BaseException):
            write(module, slots, key, earlier[key].copy())


def still_changed(module: Module, touched: list[str], earlier: dict[str, Array]) -> list[str]:
    """Give the keys whose restore failed, judged by their values alone."""
    now = {}
    with suppress(Exception):
        now = survey(module).own
    return [key for key in touched if key not in now or not same_bits(now[key], earlier[key])]


def quoted(keys: Collection[str]) -> str:
    """Word keys for a message, in ascending order."""
    return ", ".join(f"'{key}'" for key in sorted(keys, key=str))
