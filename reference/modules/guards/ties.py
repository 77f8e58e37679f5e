"""A guard for hand-written modules that share a plain array.

The array is listed once, so one setter gets the new value. If that setter keeps it instead of
writing in place, the other holders would go on with the old one.
"""

from collections.abc import Callable, Iterable

from reference.autodiff.tensors import Array
from reference.modules.kinds import Node


def keep_ties(
    module: Node,
    listing: Callable[[], Iterable[tuple[str, Array]]],
    own: dict[str, Array],
    values: dict[str, Array],
) -> None:
    """Give each name that the update to `values` has split from a listed one that one's array."""
    plain = [key for key in values if own[key].flags.writeable]
    listed_as = {id(array): key for key in plain for array in (own[key], values[key])}
    known = set(own)
    while listed_as:
        now = dict(listing())
        split = {
            name: now[key]
            for name, array in now.items()
            if name not in known and (key := listed_as.get(id(array))) and array is not now[key]
        }
        if not split:
            return
        known.update(split)
        for name, array in split.items():
            module.set_parameter(name, array)
