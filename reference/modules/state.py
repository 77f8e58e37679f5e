"""A module's state: its listed parameters, and the buffers of every Layer in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from reference.autodiff.parameter import Parameter
from reference.autodiff.tensors import Array, to_buffer
from reference.modules.walking import walk

if TYPE_CHECKING:
    from reference.modules.module import Module

# Where a buffer is kept: a layer's ledger, and its name there.
BufferSlot: TypeAlias = tuple[dict[str, Array], str]
Slot: TypeAlias = BufferSlot | Parameter


class Survey(NamedTuple):
    """A module's own arrays, and where to write those that need no setter."""

    own: dict[str, Array]
    slots: dict[str, Slot]


def state_dict(module: Module) -> dict[str, Array]:
    """Copy the parameters and the buffers."""
    if quick := module._quick_survey(thorough=True, copies=True):
        return quick.own
    return {key: to_buffer(value, key) for key, value in survey(module).own.items()}


def survey(module: Module) -> Survey:
    """Find the parameters and the buffers."""
    if quick := module._quick_survey(thorough=True):
        return quick
    own = dict(module.named_parameters())
    buffers = buffer_slots(module)
    own.update({key: ledger[name] for key, (ledger, name) in buffers.items()})
    return Survey(own, dict(buffers))


def buffer_slots(root: Module) -> dict[str, BufferSlot]:
    """Find every buffer, at its first path."""
    slots = {}
    # By ledger, because a wrapper and its inner module have the same one.
    seen = set()
    for prefix, module in walk(root):
        module._refuse_strays(prefix)
        ledger = module._buffer_ledger()
        if ledger and id(ledger) not in seen:
            seen.add(id(ledger))
            slots.update({prefix + name: (ledger, name) for name in ledger})
    return slots
