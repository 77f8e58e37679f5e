"""A port with its own tensor class, exceptions and names, and no Layer, layers or files.

The reference does the work, behind a border that none of its objects or errors crosses.
"""

from abc import ABC, abstractmethod
from types import SimpleNamespace

import numpy as np

import reference as nn

__version__ = "2.5"


class Grid:
    """A tensor that NumPy cannot read."""

    def __init__(self, cells):
        self.cells = cells


class Trouble(Exception):
    pass


class BadRequest(Trouble):
    pass


class BadSize(Trouble):
    pass


class HalfDone(BadRequest):
    pass


_ERRORS = [
    (nn.PartialUpdateError, HalfDone),
    (nn.InvalidArgumentError, BadRequest),
    (nn.ShapeError, BadSize),
    (nn.AutodiffError, Trouble),
]
# The port's names for the methods of a module.
_METHODS = {name: name for name in dir(nn.Module) if not name.startswith("_")} | {
    "forward": "apply",
    "load_state_dict": "restore",
    "named_modules": "descendants",
}
# By id, since a module may have no fields and no hash. Each table keeps the other's keys alive.
_insides, _outsides = {}, {}


def _pair(inside, outside):
    _insides[id(outside)], _outsides[id(inside)] = inside, outside


def _inward(item):
    if isinstance(item, Grid):
        return item.cells
    if isinstance(item, np.ndarray):
        raise TypeError("lattice takes a Grid, and no array")
    if isinstance(item, Block | Operation) and id(item) not in _insides:
        _pair((_AsModule if isinstance(item, Block) else _AsFunction)(), item)
    return _insides[id(item)] if id(item) in _insides else _each(_inward, item)


def _outward(item):
    if isinstance(item, np.ndarray | np.floating):
        return Grid(item)
    if type(item) in _HANDLES and id(item) not in _outsides:
        _pair(item, object.__new__(_HANDLES[type(item)]))
    return _outsides[id(item)] if id(item) in _outsides else _each(_outward, item)


def _each(convert, item):
    if type(item) is dict:
        return {key: convert(value) for key, value in item.items()}
    return type(item)(map(convert, item)) if type(item) in (list, tuple) else item


def _call(function, there, back, errors, arguments):
    try:
        return back(function(*there(arguments)))
    except Exception as error:
        kind = next((to for origin, to in errors if isinstance(error, origin)), None)
        if kind is None:
            raise
        # An error that crosses back is the one that it was, with all that it knew.
        other = getattr(error, "_twin", None) or kind(str(error))
        other._twin = error
        raise other from error.__cause__


def _call_in(function, *arguments):
    return _call(function, _inward, _outward, _ERRORS, arguments)


def _call_out(function, *arguments):
    return _call(function, _outward, _inward, [pair[::-1] for pair in _ERRORS], arguments)


def _to_reference(name):
    """A method that calls this one of the reference's object."""
    return lambda self, *arguments: _call_in(getattr(_inward(self), name), *arguments)


def _to_default(name):
    return lambda self, *arguments: _call_in(getattr(nn.Module, name), self, *arguments)


def _to_port(name):
    return lambda self, *arguments: _call_out(getattr(_outward(self), name), *arguments)


def _required():
    return abstractmethod(lambda self, *arguments: None)


def _class(name, base, members):
    return type(base)(name, (base,), {"__slots__": (), **members})


Block = _class(
    "Block",
    ABC,
    {ours: _to_default(theirs) for theirs, ours in _METHODS.items()}
    | {"apply": _required(), "type_name": lambda self: type(self).__qualname__},
)
Operation = _class(
    "Operation", ABC, {name: _required() for name in ("name", "output_shape", "apply", "backward")}
)
_AsModule = _class("AsModule", nn.Module, {k: _to_port(ours) for k, ours in _METHODS.items()})
_AsFunction = _class(
    "AsFunction",
    nn.CustomFunction,
    {k: _to_port(_METHODS.get(k, k)) for k in ("name", "output_shape", "forward", "backward")},
)
_BuiltIn = _class("BuiltIn", Block, {ours: _to_reference(k) for k, ours in _METHODS.items()})


class ModuleList(_BuiltIn):
    append = _to_reference("append")

    def __init__(self, blocks=()):
        _pair(nn.ModuleList(map(_inward, blocks)), self)


class Chain(_BuiltIn):
    append = _to_reference("append")

    def __init__(self, *blocks):
        _pair(nn.Sequential(*_inward(blocks)), self)


class ModuleDict(_BuiltIn):
    __setitem__ = _to_reference("__setitem__")

    def __init__(self, pairs=()):
        _pair(nn.ModuleDict(), self)
        for key, block in pairs:
            self[key] = block


class ForwardHooked(_BuiltIn):
    def __init__(self, inner, hook):
        def observe(context):
            hook(SimpleNamespace(**_outward(vars(context))))

        _pair(nn.ForwardHooked(_inward(inner), observe), self)


class Var:
    __add__, __mul__, sum = map(_to_reference, ("__add__", "__mul__", "sum"))
    grid = property(lambda self: _call_in(getattr, self, "value"))
    requires_grad = property(lambda self: _call_in(getattr, self, "requires_grad"))


class Gradients:
    get, by_name = map(_to_reference, ("get", "by_name"))


class Recorder:
    var, constant, custom = map(_to_reference, ("var", "var_no_grad", "custom"))
    backward, backward_accumulate = map(_to_reference, ("backward", "backward_accumulate"))
    reset = _to_reference("reset")

    def __init__(self):
        _pair(nn.Tape(), self)


_HANDLES = {nn.Var: Var, nn.Gradients: Gradients}
