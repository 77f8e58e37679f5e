"""A shortcut, for speed alone: one pass finds all the state of a model made only of plain Layers.

It must give what `named_parameters`, `children` and `set_parameter` would, and gives up at the
first module that has its own version of a method that it stands in for.
"""

from typing import Any

from reference.autodiff.tensors import Array
from reference.modules import strays
from reference.modules.state import Slot, Survey

METHODS = ("named_parameters", "set_parameter", "children", "requires_grad")


def survey_plain_layers(root: Any, standard: list[object], thorough: bool) -> Survey | None:
    """Survey `root`, if each module in it has the `standard` version of each of `METHODS`."""
    own: dict[str, Array] = {}
    slots: dict[str, Slot] = {}
    buffers: dict[str, tuple[dict[str, Array], str]] = {}
    plain_types = set()
    # Layers and Parameters alike. The root keeps them all alive.
    seen = set()
    stack = [("", root)]
    while stack:
        prefix, layer = stack.pop()
        if (identity := id(layer)) in seen:
            continue
        seen.add(identity)
        if (kind := type(layer)) not in plain_types:
            if [getattr(kind, method) for method in METHODS] != standard:
                return None
            plain_types.add(kind)
        attributes = layer.__dict__
        if "_parameters" not in attributes:
            return None
        if "_watched" in attributes:
            refuse = strays.refuse_strays_in_state if thorough else strays.refuse_strays_in_listing
            refuse(layer, prefix)
        for name, parameter in attributes["_parameters"].items():
            if (identity := id(parameter)) not in seen:
                seen.add(identity)
                key = prefix + name
                own[key] = parameter._value
                slots[key] = parameter
        if thorough and (ledger := attributes["_buffers"]):
            buffers.update({prefix + name: (ledger, name) for name in ledger})
        if children := attributes["_modules"]:
            stack += [(f"{prefix}{name}.", child) for name, child in reversed(children.items())]
    for key, (ledger, name) in buffers.items():
        own[key], slots[key] = ledger[name], (ledger, name)
    return Survey(own, slots)
