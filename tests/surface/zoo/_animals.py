from __future__ import annotations

import abc
import functools
from collections.abc import Iterator, Sequence
from typing import ClassVar, Final, Generic, Protocol, TypeVar, final, overload, runtime_checkable


class ZooError(ValueError):
    pass


class _Named:
    def rename(self, name: str) -> None:
        self.name: str = name


class Animal(_Named, abc.ABC):
    legs: ClassVar[int] = 4
    KINGDOM: Final = "animalia"

    class Diet:
        meat = False

    def __init__(self, age: int = 0) -> None:
        self._age = age

    @abc.abstractmethod
    def speak(self, loud: bool = False) -> str: ...

    @abc.abstractmethod
    def _digest(self): ...

    def hunt(self):
        raise NotImplementedError

    @property
    def age(self) -> int:
        return self._age

    @age.setter
    def age(self, years: int | str) -> None:
        self._age = int(years)

    @functools.cached_property
    def weight(self) -> float:
        return 1.0

    @classmethod
    def newborn(cls) -> Animal:
        return cls()

    @staticmethod
    async def nap(seconds: float, /) -> None: ...


@final
class Cat(Animal):
    def speak(self, loud: bool = False) -> str:
        return "miaow"

    def _digest(self): ...

    def __eq__(self, other):
        return self is other


_Item = TypeVar("_Item", bound=Animal)


class Box(Generic[_Item]):
    @overload
    def take(self) -> _Item: ...
    @overload
    def take(self, count: int) -> list[_Item]: ...
    def take(self, count=None): ...


class Pack(Box[Cat], Sequence[Cat]):
    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[Cat]:
        return iter(())


@runtime_checkable
class Feeder(Protocol):
    stock: int

    def feed(self, animal: Animal) -> None: ...
