"""A trainable array, and whether it is frozen."""

import weakref
from typing import Any, Protocol

from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.tensors import Array, Shape, sealed, to_tensor


class Holder(Protocol):
    """What a Parameter knows of a layer that holds it."""

    _requires_grad: bool


class Parameter:
    """Marks an array as trainable. It keeps a read-only float32 copy, which `.value` gives.

    A new value replaces the array and never overwrites it, so a tape can use it without a copy.
    """

    __slots__ = ("__weakref__", "_holders", "_value")
    __array_ufunc__ = None

    def __init__(self, array: ArrayLike) -> None:
        self._value = sealed(to_tensor(array, "a Parameter's value"))
        # Weak, so that a layer that is gone cannot keep a shared parameter frozen.
        self._holders: list[weakref.ref[Holder]] = []

    @property
    def value(self) -> Array:
        """The current array."""
        return self._value

    @value.setter
    def value(self, _: object) -> None:
        raise InvalidArgumentError(
            "a Parameter's value cannot be assigned; call layer.set_parameter(name, array)"
        )

    @property
    def shape(self) -> Shape:
        """The shape of the array, which never changes."""
        return self._value.shape

    @property
    def requires_grad(self) -> bool:
        """False while any layer that holds this parameter is frozen."""
        for reference in self._holders:
            holder = reference()
            if holder is not None and not holder._requires_grad:
                return False
        return True

    @requires_grad.setter
    def requires_grad(self, _: object) -> None:
        raise InvalidArgumentError(
            "a Parameter is frozen through the layer that holds it; "
            "call layer.freeze() or layer.set_requires_grad(flag)"
        )

    def _attach(self, holder: Holder) -> None:
        self._holders.append(weakref.ref(holder))

    def _detach(self, holder: Holder) -> None:
        # By position, since layers may define ==. One entry goes: a layer may hold it twice.
        del self._holders[[reference() is holder for reference in self._holders].index(True)]

    def __reduce__(self) -> tuple[Any, ...]:
        # The holders attach themselves again as they are rebuilt.
        return type(self), (self._value,)

    def __repr__(self) -> str:
        return f"Parameter(shape={self.shape})"
