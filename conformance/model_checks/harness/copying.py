"""Copies that stand alone, made without running the code of what is copied.

`copy.deepcopy` will not do. It refuses a computed tensor, obeys a `__getstate__` that drops or
writes things, and leaves a closure or a weak reference pointing to the original. Here functions
are copied too, and so is a class whose code names a layer or a part of the original.
"""

import array
import copy
import io
import sys
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from conformance.model_checks.backends.base import Backend
from conformance.model_checks.errors import ModelError, UnsafeModel, users_code
from conformance.model_checks.harness import code, objects
from conformance.model_checks.harness.randomness import is_generator

# What Python objects are built on, most specific first.
_FOUNDATIONS = (OrderedDict, defaultdict, dict, list, set, deque, types.SimpleNamespace, object)
_PLAIN = frozenset({OrderedDict, dict, list, set})
_UNCHANGING = (tuple, frozenset, types.FunctionType, types.BuiltinFunctionType, np.generic)
# A global may be a whole data set. A layer that it hides deeper is caught when it runs.
_SEARCHED = 200


class Original:
    """An object to make copies of. It is only ever read."""

    def __init__(
        self, backend: Backend, root: Any, classes: tuple[type, ...] = (), beside: Any = None
    ) -> None:
        """The attributes of `classes` count as parts of it, and so does all that is `beside` it."""
        self.backend, self.root, self.classes = backend, root, classes
        start = [root, beside, *(x for cls in classes for x in class_attributes(cls).values())]
        held = [item for _, item in objects.reach("", start, self.parts_of)][1:]
        self.parts = {id(item): item for item in (*classes, *filter(self._can_change, held))}
        self._tied: dict[int, tuple[Any, bool]] = {}
        self._members: dict[type, dict[str, Any]] = {}

    def parts_of(self, path: str, item: Any) -> objects.Parts:
        if self.backend.is_layer(target := objects.referent(item)):
            yield path, target
        if not self.is_shared(item) and not is_importable(item):
            yield from objects.contents(path, item)
            yield from objects.captures(path, item)

    def is_shared(self, item: object) -> bool:
        """Whether it belongs to the process, and not to any model."""
        kind, backend = type(item), self.backend
        is_of_jax = str(kind.__module__).partition(".")[0] in ("jax", "jaxlib")
        if is_of_jax and not backend.is_tensor(item) and not issubclass(kind, partial | tuple):
            return True
        if backend.is_opaque(item) or issubclass(kind, Iterator):
            return issubclass(kind, io.IOBase)
        is_internal = backend.traits.is_built_in(kind.__module__) and "._" in kind.__module__
        is_internal &= not backend.traits.is_tree  # There, all modules are named so.
        is_internal &= not is_generator(backend.traits, item)
        return objects.is_closed(item) or is_internal

    def _can_change(self, item: object) -> bool:
        if self.is_shared(item) or isinstance(item, _UNCHANGING):
            return False
        is_container = isinstance(item, (*_FOUNDATIONS[:-1], np.ndarray, types.CellType))
        return is_container or self.backend.is_opaque(item) or bool(objects.attributes(item))

    def is_tied(self, value: object) -> bool:
        """Whether code that names the value could reach a layer, or a part of the original."""
        backend = self.backend

        def parts(path: str, item: Any) -> objects.Parts:
            if type(item) is types.FunctionType:
                yield from ((path, each) for each in code.surroundings(item))
            elif self._tied.get(id(item), (None, True))[1]:
                yield from islice(self.parts_of(path, item), _SEARCHED)

        if id(value) not in self._tied:
            near = [item for _, item in islice(objects.reach("", value, parts), _SEARCHED)]
            self._tied[id(value)] = (
                value,
                any(
                    id(x) in self.parts
                    or backend.is_layer(x)
                    or backend.parameter_in(x) is not None
                    for x in near
                ),
            )
        return self._tied[id(value)][1]

    def tied_members(self, cls: type) -> dict[str, Any]:
        """What a copy's class needs its own version of."""
        if cls not in self._members:
            is_users = not self.backend.traits.is_built_in(cls.__module__)
            members = vars(cls).items() if is_users else ()
            self._members[cls] = {
                name: member
                for name, member in members
                if self.backend.is_tensor(member)
                or (name != "__init__" and self.is_tied(code.function_in(member)))
            }
            if "__del__" in vars(cls):  # A copy must not free what the original still uses.
                self._members[cls]["__del__"] = lambda self: None
        return self._members[cls]


class Copier:
    """One copy of an original, in which `convert` may replace tensors."""

    def __init__(self, original: Original, convert: Callable[[Any], Any] | None = None) -> None:
        self._original, self._backend, self._convert = original, original.backend, convert
        self._memo: dict[Any, Any] = {}
        self._subclasses: dict[tuple[type, bool], type] = {}
        self._unfilled: deque[Callable[[], object]] = deque()
        self._unhashed: list[Callable[[], object]] = []
        self.generators: list[Any] = []
        self.weakly_held: list[Any] = []
        """What would be freed, if whoever uses the copy didn't keep it."""

    def of(self, item: Any, as_code: bool = False) -> Any:
        """A finished copy. Objects are made empty and then filled, so depth and cycles are free."""
        result = self._code(item) if as_code else self(item)
        while self._unfilled:
            self._unfilled.popleft()()
        while self._unhashed:  # Last, since a key's hash may need its attributes.
            self._unhashed.pop()()
        return result

    def sources(self) -> dict[int, int]:
        """From the id of each copy to that of its original."""
        return {id(each): key for key, each in self._memo.items()}

    def __call__(self, item: Any) -> Any:
        if type(item) in objects.SCALARS:
            return item
        if id(item) not in self._memo:
            self._memo.setdefault(id(self._memo), []).append(item)  # So that its id stays its own.
            self._memo[id(item)] = self._new(item)
        return self._memo[id(item)]

    def _new(self, item: Any) -> Any:
        kind, backend = type(item), self._backend
        if kind in _PLAIN and not item:  # A layer of PyTorch's has a dozen.
            return kind()
        if (target := objects.referent(item)) is not None:
            if id(target) not in self._original.parts:
                return item
            self.weakly_held.append(self(target))
            return (weakref.ref if kind is weakref.ref else weakref.proxy)(self(target))
        if any(item is cls for cls in self._original.classes):
            return self._class(item)
        if kind is object or self._original.is_shared(item):
            return item
        if backend.is_tensor(item) and self._convert and (other := self._convert(item)) is not None:
            return other
        if issubclass(kind, np.ndarray):
            return self._array(item)
        if backend.is_tensor(item):
            clone = backend.clone(item, self, self._memo)
            return clone if clone is item else self._filled(clone, item)
        if is_generator(backend.traits, item):
            self.generators.append(copy.deepcopy(item, self._memo))
            return self.generators[-1]
        if kind is types.FunctionType:
            return self._function(item, is_held=not is_importable(item))
        if kind is types.CellType:
            cell = types.CellType()
            for _, value in objects.captures("", item):
                self._unfilled.append(partial(self._set, cell, "cell_contents", value))
            return cell
        if kind is types.MethodType:
            return types.MethodType(self._code(item.__func__), self(item.__self__))
        if kind is types.BuiltinMethodType and id(item.__self__) in self._original.parts:
            return getattr(self(item.__self__), item.__name__)
        if issubclass(kind, partial):
            keywords = {name: self(each) for name, each in item.keywords.items()}
            shell = partial.__new__(kind, self(item.func), *map(self, item.args), **keywords)
            return self._filled(shell, item)
        if issubclass(kind, tuple | frozenset):
            return self._immutable(item)
        return self._object(item)

    def _immutable(self, item: Any) -> Any:
        old = objects.items(item)
        new = [self(each) for each in old]
        if all(a is b for a, b in zip(old, new, strict=True)):
            return item
        base: Any = tuple if isinstance(item, tuple) else frozenset
        try:
            return self._filled(base.__new__(type(item), new), item)
        except TypeError:  # A compiled kind of tuple.
            return type(item)(new)

    def _object(self, item: Any) -> Any:
        is_layer = self._backend.is_layer(item)
        kind = type(item)
        if is_layer or kind in self._original.classes or code.code_of(getattr(kind, "__del__", id)):
            kind = self._class(kind)
        base: Any = next(each for each in _FOUNDATIONS if issubclass(kind, each))
        if base is object and objects.has_hidden_fields(kind):
            return self._compiled(item, is_layer)
        try:
            shell = base.__new__(kind)
        except TypeError:
            return self._compiled(item, is_layer)
        if base is defaultdict:
            shell.default_factory = self(item.default_factory)
        elif base is deque:
            deque.__init__(shell, (), item.maxlen)
        if issubclass(base, dict | list | set | deque) and base.__len__(item):
            self._unfilled.append(partial(self._fill_items, base, shell, item))
        return self._filled(shell, item)

    def _compiled(self, item: Any, is_layer: bool) -> Any:
        """Most compiled objects, such as a dtype, a lock or a tokenizer, can serve every copy."""
        if not is_layer and not isinstance(item, Iterator | bytearray | array.array):
            return item
        with suppress(ModelError), users_code("copy.deepcopy"):
            return copy.deepcopy(item, self._memo)
        name = type(item).__name__
        refusal = UnsafeModel(f"a {name} in the model cannot be copied; check the model without it")
        if is_layer:
            raise refusal
        return iter(partial(_raise, refusal), None)

    def _fill_items(self, base: Any, shell: Any, item: Any) -> None:
        """Through the built-in class, since a subclass may refuse or redirect writes."""
        if issubclass(base, dict):
            pairs = [(self(key), self(value)) for key, value in list(base.items(item))]
            self._unhashed.append(lambda: [base.__setitem__(shell, *pair) for pair in pairs])
        else:
            items = [self(each) for each in objects.items(item)]
            self._unhashed.append(partial(set.update if base is set else base.extend, shell, items))

    def _filled(self, shell: Any, item: Any) -> Any:
        if attributes := objects.attributes(item):
            self._unfilled.append(partial(self._fill_attributes, shell, attributes))
        return shell

    def _fill_attributes(self, shell: Any, attributes: dict[str, Any]) -> None:
        present, slots = objects.attributes(shell), objects.slots(shell)
        for name, value in attributes.items():
            if name in slots and name not in present:
                slots[name].__set__(shell, self(value))
            elif name not in present:
                objects.instance_dict(shell)[name] = self(value)

    def _set(self, holder: Any, name: str, value: Any) -> None:
        setattr(holder, name, self(value))

    def _array(self, item: Any) -> Any:
        base = item.base
        if item.dtype == object:
            return np.frompyfunc(self, 1, 1)(item)
        if type(base) is np.ndarray and id(base) in self._original.parts and base.flags.forc:
            offset = item.ctypes.data - base.ctypes.data
            return np.ndarray(item.shape, item.dtype, self(base), offset, item.strides)
        return item.copy(order="K") if item.flags.writeable else item

    def _code(self, item: Any) -> Any:
        """A function that isn't held as data keeps its surroundings, but for what is tied."""
        if type(item) is not types.FunctionType:
            return self(item)
        return self._function(item, is_held=False)

    def _function(self, item: Any, is_held: bool) -> Any:
        is_tied = self._original.is_tied
        if not (is_held and item.__closure__) and not is_tied(item):
            return item

        def own(value: Any) -> Any:
            return self(value) if is_held or is_tied(value) else value

        named = {name: each for name, each in code.globals_of(item).items() if is_tied(each)}
        cells = dict(zip(item.__code__.co_freevars, item.__closure__ or (), strict=True))
        if "super" in item.__code__.co_names:  # It needs the class in which it was written.
            named = {name: each for name, each in named.items() if not isinstance(each, type)}
        closure = tuple(cell if name == "__class__" else own(cell) for name, cell in cells.items())
        scope = dict(item.__globals__) if named else item.__globals__
        shell = types.FunctionType(item.__code__, scope, item.__name__, None, closure)
        shell.__qualname__, shell.__module__ = item.__qualname__, item.__module__

        def fill() -> None:
            scope.update({name: self(each) for name, each in named.items()})
            shell.__defaults__ = item.__defaults__ and tuple(map(own, item.__defaults__))
            shell.__kwdefaults__ = {k: own(x) for k, x in (item.__kwdefaults__ or {}).items()}
            vars(shell).update({name: own(each) for name, each in vars(item).items()})

        self._unfilled.append(fill)
        return shell

    def _class(self, kind: type) -> type:
        """The class, or one below it in which each ancestor's tied members are copies."""
        if (kind, True) not in self._subclasses:
            tied = [cls for cls in kind.__mro__[1:] if self._original.tied_members(cls)]
            is_own = self._original.tied_members(kind) or kind in self._original.classes
            first = self._overriding(kind) if is_own else kind
            bases = first, *map(self._overriding, tied)
            self._subclasses[kind, True] = _subclass(kind, bases) if tied else first
        return self._subclasses[kind, True]

    def _overriding(self, cls: type) -> type:
        def fill() -> None:
            for name, member in self._original.tied_members(cls).items():
                function = self._code(code.function_in(member))
                if isinstance(member, property):
                    function = member.getter(function)
                elif isinstance(member, staticmethod | classmethod):
                    function = type(member)(function)
                elif code.function_in(member) is not member:
                    continue
                setattr(self._subclasses[cls, False], name, function)

        if (cls, False) not in self._subclasses:
            self._subclasses[cls, False] = _subclass(cls, (cls,))
            self._unfilled.append(fill)
        return self._subclasses[cls, False]


def class_attributes(cls: type) -> dict[str, Any]:
    """Its data. What a method closes over is like a global, and no part of the class."""
    found = {name: code.function_in(each) for name, each in vars(cls).items()}
    return {n: x for n, x in found.items() if not n.startswith("_" * 2) and not callable(x)}


def is_importable(item: Any) -> bool:
    """Whether it is a function of a module. What it closes over is the module's."""
    is_function = type(item) is types.FunctionType
    return is_function and getattr(sys.modules.get(item.__module__), item.__name__, None) is item


def _subclass(cls: type, bases: tuple[type, ...]) -> type:
    names = {"__slots__": (), "__module__": cls.__module__, "__qualname__": cls.__qualname__}
    # Flax's subclasses don't inherit this setting.
    settings = {"pytree": False} if getattr(cls, "_pytree__is_pytree", True) is False else {}
    try:
        with users_code("making a subclass"):
            return types.new_class(cls.__name__, bases, settings, lambda body: body.update(names))
    except ModelError as error:
        raise UnsafeModel(f"{cls.__name__} names a layer by a global, and {error}") from error


def _raise(error: Exception) -> None:
    raise error
