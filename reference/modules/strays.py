"""Ref, which holds a stray on purpose. Pickles name this file; the search is in `guards`."""

from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Ref(Generic[T]):
    """Holds a module or parameter that is not a child: it is not listed, saved or frozen."""

    value: T
