"""All that a subject can do, as one set of names: `load`, `dtypes`, `kinds:dict`, `log:hook`."""

from typing import get_args, get_type_hints

from conformance.adapters.errors import Unsupported
from conformance.protocol.abilities import Lenient, Sharing, Watched
from conformance.protocol.blueprint import Kind
from conformance.protocol.messages import Feature, Handshake
from conformance.protocol.operations import OPERATIONS
from conformance.protocol.program import Step

_SHARED = {"parameters": "tied parameters", "modules": "shared child", "cycles": "cycle"}
# Each capability, with what is said of a subject that lacks it.
_LACKS = {
    **{op: f"has no call for {op}" for op in (*OPERATIONS, *get_args(get_type_hints(Step)["op"]))},
    **{name: f"lacks the feature {name!r}" for name in get_args(Feature)},
    **{f"kinds:{kind}": f"builds no node of the kind {kind!r}" for kind in get_args(Kind)},
    **{f"sharing:{what}": f"builds no {_SHARED[what]}" for what in get_args(Sharing)},
    **{f"log:{method}": f"gives no log of {method}" for method in get_args(Watched)},
    **{f"faults:{method}": f"takes no injected fault in {method}" for method in get_args(Watched)},
    **{f"lenient:{op}": f"has no lenient {op}" for op in get_args(Lenient)},
    "buffers": "builds no buffer",
    "mutation": "has modules that are immutable once made, so this is moot",
}
# No user can make a model that needs one of these, so a case that does is moot.
_OF_MODELS = ("kinds:", "sharing:", "buffers", "mutation", "lenient:")


class Capabilities:
    def __init__(self, handshake: Handshake) -> None:
        abilities = handshake.abilities
        self._handshake = handshake
        self.ranks = abilities.ranks
        """Of the tensors that it can make. None is any."""
        self.names = {*handshake.operations, *handshake.features}
        for group in ("kinds", "sharing", "log", "faults", "lenient"):
            self.names.update(f"{group}:{name}" for name in getattr(abilities, group))
        self.names.update(["buffers"] * abilities.buffers, ["mutation"] * (not abilities.immutable))

    def has(self, name: str) -> bool:
        if name not in _LACKS:  # A typo would otherwise skip a part of a test for ever.
            raise KeyError(f"there is no capability {name!r}")
        return name in self.names

    def require(self, name: str) -> None:
        if not self.has(name):
            reason = self._handshake.unsupported.get(name, f"{self._handshake.name} {_LACKS[name]}")
            raise lacking(name, reason)


def lacking(name: str, reason: str) -> Unsupported:
    error = Unsupported(reason, moot=name.startswith((*_OF_MODELS, "ranks")))
    error.need = name
    return error
