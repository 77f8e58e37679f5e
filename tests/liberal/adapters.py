"""The liberal library, and the same one with each either-or of SPEC.md decided the other way."""

from typing import ClassVar

from conformance.adapters import PackageAdapter
from tests import liberal
from tests.liberal.tape import ZeroFillingTape


class Liberal(PackageAdapter):
    package = liberal
    errors: ClassVar = {(liberal.InvalidArgumentError, "partly applied"): "PartialUpdate"}


class Backwards:
    """Freezes its last child first."""

    def _in_turn(self, children):
        return children[::-1]


class Layer(Backwards, liberal.Layer):
    def _change_kind(self, old_home, name):
        del old_home[name]


class Contrary(Liberal):
    classes: ClassVar = {
        "Tape": ZeroFillingTape,
        "Layer": Layer,
        **{
            name: type(name, (Backwards, getattr(liberal, name)), {})
            for name in ("ModuleList", "Sequential", "ModuleDict")
        },
    }

    def class_named(self, name):
        return self.classes.get(name) or super().class_named(name)
