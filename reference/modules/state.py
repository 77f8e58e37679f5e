"""A module's state: its listed parameters, and the buffers of every Layer in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from reference.autodiff.tensors import Array
from reference.modules.strays import refuse_strays_in_state
from reference.modules.walking import children, walk

if TYPE_CHECKING:
    from reference.modules.module import Module

# Where a buffer is kept: a layer's ledger, and its name there.
Slot: TypeAlias = tuple[dict[str, Array], str]


def buffer_slots(root: Module) -> dict[str, Slot]:
    """Find every buffer, at its first path."""
    slots = {}
    # By ledger, because a wrapper and its inner module have the same one.
    seen = set()
    for prefix, module in walk(root, children):
        refuse_strays_in_state(module, prefix)
        ledger = module._buffer_ledger()
        if ledger and id(ledger) not in seen:
            seen.add(id(ledger))
            slots.update({prefix + name: (ledger, name) for name in ledger})
    return slots


def current_state(module: Module, slots: dict[str, Slot]) -> dict[str, Array]:
    """Give the module's own arrays, not copies."""
    state = dict(module.named_parameters())
    state.update({key: ledger[name] for key, (ledger, name) in slots.items()})
    return state
