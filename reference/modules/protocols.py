"""Python's list and dict protocols for the containers. No clause asks for these."""

import operator
from abc import abstractmethod
from collections.abc import Iterator, MutableMapping, MutableSequence
from itertools import islice
from typing import Any

from reference.autodiff.errors import InvalidArgumentError
from reference.modules.guards import habits
from reference.modules.layer import Layer
from reference.modules.module import Module


class ListProtocol(Layer, MutableSequence[Module]):
    """A Layer as a list of its children, whose names stay their positions."""

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(list(self._modules.values()))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._nn_slice(list(self)[index])
        return self._modules[self._nn_name_at(index)]

    def __setitem__(self, index: int | slice, value: Any) -> None:
        if isinstance(index, slice):
            modules = list(self)
            modules[index] = value
            self._nn_renumber(modules)
        else:
            self.add_module(self._nn_name_at(index), value)

    def __delitem__(self, index: int | slice) -> None:
        if isinstance(index, slice):
            modules = list(self)
            del modules[index]
            self._nn_renumber(modules)
            return
        # Only the later ones move, so that a pop takes constant time.
        ledger = self._modules
        names = [*islice(reversed(ledger), len(ledger) - int(self._nn_name_at(index)))][::-1]
        ledger.update(zip(names, map(ledger.__getitem__, names[1:]), strict=False))
        ledger.popitem()

    def insert(self, index: int, value: Module) -> None:
        """Add a module before position `index`."""
        if index >= len(self):
            self.add_module(str(len(self)), value)
        else:
            self[index:index] = [value]

    def clear(self) -> None:
        """Remove every module."""
        self._modules.clear()

    @abstractmethod
    def _nn_slice(self, modules: list[Module]) -> "ListProtocol":
        """Make the container that slicing gives."""

    def _nn_name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} modules")
        return str(index % len(self))

    def _nn_renumber(self, modules: list[Module]) -> None:
        for module in modules:
            habits.require(module, Module, f"an item of {type(self).__name__}")
        self._modules.clear()
        self._modules.update({str(index): module for index, module in enumerate(modules)})

    def _nn_check_name(self, ledger: str, name: str) -> None:
        super()._nn_check_name(ledger, name)
        if name in self._modules:
            fits = ledger == "_modules"
        else:
            fits = name == str(len(self)) if ledger == "_modules" else not name.isdigit()
        if not fits:
            raise InvalidArgumentError(
                f"{type(self).__name__} names its children by position, so it cannot take "
                f"'{name}'; use append, or a Layer or ModuleDict for named children"
            )

    def _nn_unregister(self, name: str) -> None:
        if name in self.__dict__.get("_modules", ()):
            del self[int(name)]
        else:
            super()._nn_unregister(name)


class DictProtocol(Layer, MutableMapping[str, Module]):
    """A Layer as a dict of its children."""

    # A module is equal to itself alone, unlike a Mapping.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __getitem__(self, key: str) -> Module:
        return self._modules[key]

    def __delitem__(self, key: str) -> None:
        del self._modules[key]
