"""A trainable array, and whether it is frozen."""

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.guards import spellings
from reference.autodiff.tensors import Array, Shape, sealed, to_tensor


class Parameter:
    """Marks an array as trainable. It keeps a read-only float32 copy, which `.value` gives.

    A new value replaces the array and never overwrites it, so a tape can use it without a copy.
    """

    __slots__ = ("__weakref__", "_frozen_by", "_value")
    __array_ufunc__ = None

    def __init__(self, array: ArrayLike) -> None:
        self._value = sealed(to_tensor(array, "a Parameter's value"))
        # The frozen layers that hold it, by id. Weak, so that one that is gone has no say.
        self._frozen_by: dict[int, weakref.ref[object]] = {}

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
        return not self._frozen_by or all(ref() is None for ref in self._frozen_by.values())

    @requires_grad.setter
    def requires_grad(self, _: object) -> None:
        raise InvalidArgumentError(
            "a Parameter is frozen through the layer that holds it; "
            "call layer.freeze() or layer.set_requires_grad(flag)"
        )

    def _replace(self, array: Array) -> None:
        """Take over an array that nothing else holds."""
        self._value = sealed(array)

    def __reduce__(self) -> tuple[Any, ...]:
        # Frozen holders announce themselves again as they are rebuilt.
        return type(self), (self._value,)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            spellings.refuse_attribute(self, name, spellings.PARAMETER)

    def __repr__(self) -> str:
        return f"Parameter(shape={self.shape})"


def note_holder(layer: object, frozen: bool, parameters: Iterable[Parameter]) -> None:
    """Tell Parameters whether `layer` keeps them frozen."""
    key = id(layer)
    for parameter in parameters:
        if frozen:
            parameter._frozen_by[key] = weakref.ref(layer)
        else:
            parameter._frozen_by.pop(key, None)
