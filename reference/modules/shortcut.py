"""A shortcut, for speed alone: one pass finds all the state of a model made only of plain Layers.

It must give what `named_parameters`, `children` and `set_parameter` would, and gives up at the
first module that has its own version of a method that it stands in for.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from reference.autodiff.tensors import Array
from reference.modules import strays
from reference.modules.state import Slot, Survey

methods_of = attrgetter("named_parameters", "set_parameter", "children", "requires_grad")


def survey_plain_layers(root: Any, standard: object, thorough: bool, copies: bool) -> Survey | None:
    """Survey `root`, if each module in it has the `standard` methods.

    `thorough` adds the buffers and the full search for strays. `copies` is for a caller that
    wants copies of the arrays, and no slots.
    """
    own: dict[str, Array] = {}
    slots: dict[str, Slot] = {}
    buffers: dict[str, tuple[dict[str, Array], str]] = {}
    refuse_strays = strays.refuse_strays_in_state if thorough else strays.refuse_strays_in_listing
    plain_types = set()
    # Layers and shared Parameters alike. The root keeps them all alive.
    seen = set()
    stack: list[tuple[str, Iterator[tuple[str, Any]]]] = [("", iter([("", root)]))]
    while stack:
        parent, siblings = stack[-1]
        for child, layer in siblings:
            if (identity := id(layer)) in seen:
                continue
            seen.add(identity)
            if (kind := type(layer)) not in plain_types:
                if methods_of(kind) != standard:
                    return None
                plain_types.add(kind)
            attributes = layer.__dict__
            if "_parameters" not in attributes:
                return None
            prefix = "" if layer is root else f"{parent}{child}."
            if "_watched" in attributes:
                refuse_strays(layer, prefix)
            for name, parameter in attributes["_parameters"].items():
                if len(parameter._holders) > 1:
                    if id(parameter) in seen:
                        continue
                    seen.add(id(parameter))
                if copies:
                    own[prefix + name] = parameter._value.copy()
                else:
                    own[key := prefix + name] = parameter._value
                    slots[key] = parameter
            if (ledger := attributes["_buffers"]) and thorough:
                buffers.update({prefix + name: (ledger, name) for name in ledger})
            if children := attributes["_modules"]:
                stack.append((prefix, iter(children.items())))
                break
        else:
            stack.pop()
    for key, (ledger, name) in buffers.items():
        own[key] = ledger[name].copy() if copies else ledger[name]
        slots[key] = ledger, name
    return Survey(own, slots)
