"""A library that takes every freedom of SPEC.md, and keeps as few SHOULD clauses as it can.

Where SPEC.md is silent, it behaves as the fandhe-ai crate does. It has the reference's arithmetic
and error classes, and writes the rest anew, because nearly every method differs.
"""

from reference import InvalidArgumentError, ShapeError, Var
from tests.liberal.containers import ForwardHooked, ModuleDict, ModuleList, Sequential
from tests.liberal.files import load, save
from tests.liberal.layers import BatchNorm1d, Layer, Linear
from tests.liberal.module import Module
from tests.liberal.tape import CustomFunction, Parameter, Tape

__version__ = "liberal"
__all__ = [
    "BatchNorm1d",
    "CustomFunction",
    "ForwardHooked",
    "InvalidArgumentError",
    "Layer",
    "Linear",
    "Module",
    "ModuleDict",
    "ModuleList",
    "Parameter",
    "Sequential",
    "ShapeError",
    "Tape",
    "Var",
    "load",
    "save",
]
