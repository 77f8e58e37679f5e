"""Data for the clauses about Python's object model. Other languages have no use for it."""

from typing import Literal

import msgspec

from conformance.protocol.tensor import Tensor


class Item(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something to assign to a layer's attribute."""

    kind: Literal["module", "parameter", "buffer", "tensor", "plain", "list", "tuple", "dict"]
    node: int = 0
    tensor: Tensor | None = None
    plain: str | float | bool | None = None
    items: tuple["Item", ...] = ()
    variant: bool = False
    """A container is of a standard subclass. An item that is added takes the first one's place."""

    numbered: bool = False
    """A dict's keys are integers."""
    keys: tuple[str, ...] = ()
    """A dict's, if not k0, k1 and so on."""
    collected: bool = False
    """A list or a dict is made into the holder that the library's guide has for such items."""

    def __str__(self) -> str:
        if self.kind == "module":
            return f"#{self.node}"
        if self.kind == "plain":
            return repr(self.plain)
        inside = ", ".join(map(str, self.items)) if self.tensor is None else repr(self.tensor)
        return f"{self.kind}({inside})" + " (variant)" * self.variant


class Whereabouts(msgspec.Struct, frozen=True):
    present: bool
    same: bool
    """Whether it reads back as what was last assigned."""
    homes: list[str]
    """The ledgers that have the name, and `__dict__` if that has it."""
