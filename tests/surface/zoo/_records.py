import collections
import dataclasses
import enum
from typing import NamedTuple, NotRequired, TypedDict

import msgspec


class Colour(enum.Enum):
    RED = enum.auto()
    BLUE = enum.auto()
    CRIMSON = RED

    def hex(self) -> str:
        return "#000"


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Level(enum.StrEnum):
    LOW = "low"


@dataclasses.dataclass(frozen=True, order=True, slots=True)
class Meal:
    name: str
    access: Access = Access.READ | Access.WRITE
    sides: list[str] = dataclasses.field(default_factory=list)
    colour: Colour = dataclasses.field(default=Colour.RED, kw_only=True)


class Point(NamedTuple):
    x: float
    y: "float | None" = None


Pair = collections.namedtuple("Pair", "left right")


class _Common(TypedDict):
    name: str


class Options(_Common):
    size: "NotRequired[int]"


Tag = TypedDict("Tag", {"data-id": list[int], "for": "str"}, total=False)


class Ticket(msgspec.Struct, frozen=True):
    seat: int
    extras: tuple[str, ...] = ()


class Badge(Ticket, kw_only=True):
    doors: list[int] = msgspec.field(default_factory=list)
