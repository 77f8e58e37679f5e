"""Faults in registration by assignment."""

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Block, refused, tensor
from tests.unseen.patching import wrap


class ListIsJudgedByItsFirstItem(Fault):
    """A list that starts with a function or None counts as plain data, whatever layers follow."""

    clause = "register.plain-container"

    def install(self, patch):
        def looks_plain(value):
            if not isinstance(value, list | tuple) or not value:
                return False
            return value[0] is None or (callable(value[0]) and not isinstance(value[0], nn.Module))

        @wrap(patch, nn.Layer, "__setattr__")
        def _(original, layer, name, value):
            if looks_plain(value) and not hasattr(layer, name):
                object.__setattr__(layer, name, value)
            else:
                original(layer, name, value)

    def check(self):
        def saved():
            return Block(steps=[np.tanh, nn.Linear(2, 2)]).state_dict()

        assert refused(saved) or saved()


class NoneOnlyHidesABuffer(Fault):
    """Assigning None clears a name from two ledgers of three, so a dropped buffer is still
    saved.
    """

    clause = "register.reassign"

    def install(self, patch):
        @wrap(patch, nn.Layer, "__setattr__")
        def _(original, layer, name, value):
            if value is None and name in vars(layer).get("_buffers", ()):
                object.__setattr__(layer, name, None)
            else:
                original(layer, name, value)

    def check(self):
        layer = Block()
        layer.register_buffer("cache", tensor(1))
        assert refused(setattr, layer, "cache", None) or not layer.state_dict()


class OnlyTheBaseClassReservesNames(Fault):
    """A child's name is compared with Layer's methods, and not with those that a subclass adds."""

    clause = "register.names"

    def install(self, patch):
        @wrap(patch, nn.Layer, "add_module")
        def _(original, layer, name, module):
            try:
                original(layer, name, module)
            except nn.InvalidArgumentError:
                if not (
                    isinstance(name, str)
                    and isinstance(module, nn.Module)
                    and "_modules" in vars(layer)
                    and callable(getattr(type(layer), name, None))
                    and not hasattr(nn.Layer, name)
                ):
                    raise
                layer._modules[name] = module

    def check(self):
        class Autoencoder(Block):
            def encode(self, input):
                return input

        assert refused(Autoencoder, encode=nn.Linear(2, 2))
