"""A package with one of everything. zoo.txt is its pin, on every version of Python."""

from collections import OrderedDict
from typing import TYPE_CHECKING

from . import _helpers as helpers
from ._animals import Animal, Box, Cat, Feeder, Pack, ZooError
from ._records import Access, Badge, Colour, Level, Meal, Options, Pair, Point, Tag, Ticket

if TYPE_CHECKING:
    from ._helpers import connect

__version__ = "1.0"
__all__ = [
    "Access",
    "Animal",
    "Badge",
    "Box",
    "Cat",
    "Colour",
    "Feeder",
    "Level",
    "Meal",
    "Options",
    "OrderedDict",
    "Pack",
    "Pair",
    "Point",
    "Tag",
    "Ticket",
    "ZooError",
    "__version__",
    "connect",
    "helpers",
]


def __getattr__(name):
    if name == "connect":
        return helpers.connect
    raise AttributeError(name)
