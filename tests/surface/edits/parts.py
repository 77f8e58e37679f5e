"""What the tables of edits are made of."""

CALLERS, IMPLEMENTERS = "breaks callers", "breaks implementers"
TYPES, ADDITION = "breaks type checks", "addition"
PREAMBLE = """\
import abc, dataclasses, enum, functools, os, typing
from typing import *
import contextlib, msgspec
"""


def signature(old, new, *expected):
    return f"def f{old}: ...", f"def f{new}: ...", *((e, "f", words) for e, words in expected)


def members(head, old, new, *expected):
    def source(body):
        return f"{head}:\n" + "".join(f"    {line}\n" for line in body.split("\n"))

    return source(old), source(new), *expected


def changed(template, name):
    return template.format(1), template.format(999), (CALLERS, name, "999")


def renamed(template, name):
    return template.format("old"), template.format("new"), (CALLERS, name, "`old` was removed")


HIDDEN = "class _B:\n    def __init__(self, {}=1): ...\n"
VARIABLES = "_T = TypeVar('_T')\n_U = TypeVar('_U')\n"
RUN = "def run(self): ..."
ABSTRACT_RUN = f"@abc.abstractmethod\n{RUN}"
GETTER = "@property\ndef x(self): ..."
DATACLASS = "@dataclasses.dataclass\nclass A"
OVERLOADS = "@overload\ndef f(x: int) -> int: ...\n@overload\ndef f(x: str) -> str: ...\n"
UNWRAPPED = "def _log(f):\n    return lambda *args, **kwargs: f(*args, **kwargs)\n@_log\n"
LAZY = "def __getattr__(name):\n    if name in {}:\n        return 1\n    raise AttributeError"
CONTEXT = "@contextlib.contextmanager\n"
FLAG = "try:\n    import {}\n    X = True\nexcept ImportError:\n    X = False\ndef f(a=X): ..."
BRANCH = "if {}:\n    X = 1\nelse:\n    X = 2"
FAMILY = "class A:\n    {}\nclass B(A):\n    {}"
MADE = """import collections
f = functools.partial(lambda a: a, a={0})
g = lambda a={0}: print(a)
A = collections.namedtuple("A", "x", defaults=[{0}])
E = enum.Enum("E", dict(X={0}))
"""
