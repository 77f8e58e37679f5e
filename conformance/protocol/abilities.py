"""What a subject says that it can build and observe. The suite sends it nothing else."""

from typing import Literal

import msgspec

from conformance.protocol.blueprint import Kind

Sharing = Literal["parameters", "modules", "cycles"]
Watched = Literal[
    "set_parameter",
    "set_requires_grad",
    "forward",
    "hook",
    "function",  # a custom function's forward and backward
    "output_shape",
]
Lenient = Literal["load_state_dict", "load", "replace"]


class Abilities(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Each default is the least, so that what a bridge leaves out is never held against it."""

    kinds: tuple[Kind, ...] = ()
    ranks: tuple[int, ...] | None = None
    """Of the tensors that it can make. Null is any."""
    buffers: bool = False
    sharing: tuple[Sharing, ...] = ()
    log: tuple[Watched, ...] = ()
    """The methods whose calls it logs."""
    faults: tuple[Watched, ...] = ()
    """The methods that it can make fail."""
    immutable: bool = False
    """A call that would change a model gives a new one, and leaves the old as it was."""
    lenient: tuple[Lenient, ...] = ()
    """The operations that are documented to pass over what doesn't fit."""

    def __post_init__(self) -> None:
        if self.ranks is not None and max(self.ranks, default=0) < 1:
            raise ValueError("`ranks` needs one above 0. Leave it out if any rank will do")
        if unlogged := set(self.faults) - {*self.log, "function"}:
            raise ValueError(f"only the log shows that a fault fired: add {min(unlogged)} to `log`")
