"""A guard for hand-written modules that share a plain array.

The array is listed once, so one setter gets the new value. If that setter keeps it instead of
writing in place, the other holders would go on with the old one.
"""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING

from reference.autodiff.tensors import Array

if TYPE_CHECKING:
    from reference.modules.module import Module


def keep_ties(
    module: Module, slots: Container[str], own: dict[str, Array], values: dict[str, Array]
) -> None:
    """Give each name that the update has split from a listed one that one's array."""
    plain = [key for key in values if key not in slots and own[key].flags.writeable]
    if not plain:
        return
    listed_as = {id(array): key for key in plain for array in (own[key], values[key])}
    known = set(own)
    while True:
        now = dict(module.named_parameters())
        split = [name for name in now if name not in known and id(now[name]) in listed_as]
        if not split:
            return
        for name in split:
            known.add(name)
            module.set_parameter(name, now[listed_as[id(now[name])]])
