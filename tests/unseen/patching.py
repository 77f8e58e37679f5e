"""Ways to wrap the library's public methods and functions."""

import functools
import sys
import types
import weakref

import reference as nn


class StandIn:
    """A transparent proxy for a method, which runs `replacement(original, self, ...)`.

    It compares equal to the original. The library would take a plain function for a user's
    override, and treat ties, cycles and depth differently, which is no part of any fault.
    """

    def __init__(self, original, replacement):
        functools.update_wrapper(self, original)
        self._replacement = replacement

    @property
    def __class__(self):
        return self.__wrapped__.__class__

    def __getattr__(self, name):
        return getattr(self.__wrapped__, name)

    def __get__(self, instance, owner=None):
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args, **kwargs):
        return self._replacement(self.__wrapped__, *args, **kwargs)

    def __eq__(self, other):
        return other is self or other == self.__wrapped__

    def __hash__(self):
        return hash(self.__wrapped__)


def wrap(patch, cls, *names):
    """Put the decorated function around methods of `cls`. It gets the original first."""

    def install(replacement):
        for name in names:
            patch.setattr(cls, name, StandIn(getattr(cls, name), replacement))

    return install


def wrap_function(patch, name):
    """Put the decorated function around a top-level function, wherever that is exported."""
    original = getattr(nn, name)

    def install(replacement):
        @functools.wraps(original)
        def wrapped(*args, **kwargs):
            return replacement(original, *args, **kwargs)

        for path, module in list(sys.modules.items()):
            if path.partition(".")[0] == "reference" and vars(module).get(name) is original:
                patch.setattr(module, name, wrapped)

    return install


class Notes:
    """A dict for each object, by identity, kept outside the object."""

    def __init__(self):
        self._by_id = {}
        self._kept_alive = []

    def __call__(self, owner):
        key = id(owner)
        if key not in self._by_id:
            self._by_id[key] = {}
            try:
                weakref.finalize(owner, self._by_id.pop, key, None)
            except TypeError:
                self._kept_alive.append(owner)
        return self._by_id[key]


def family(root):
    """List a module and its descendants, each under the prefix of its parameters' names."""
    return [("", root), *((f"{path}.", module) for path, module in root.named_modules())]
