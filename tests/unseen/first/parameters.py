"""Faults in naming, setting and counting parameters, and in Module's defaults."""

import numpy as np

import reference as nn
from tests.unseen.fault import Fault
from tests.unseen.models import Holder, Scale, error_of, refused, tensor
from tests.unseen.patching import wrap


class IndexIsParsedAsAnInteger(Fault):
    """A list reads a name's index with `int`, so a zero-padded one reaches a child too."""

    clause = "param.unknown-name"

    def install(self, patch):
        def set_parameter(original, module, name, value):
            head, dot, rest = name.partition(".")
            original(module, f"{int(head)}{dot}{rest}" if head.isdecimal() else name, value)

        for cls in (nn.Sequential, nn.ModuleList):
            wrap(patch, cls, "set_parameter")(set_parameter)

    def check(self):
        assert refused(nn.Sequential(Scale(1), Scale(2)).set_parameter, "01.w", tensor(3))


class KeyIsMatchedByPrefix(Fault):
    """ModuleDict routes by `startswith` without the dot, so `fc1` gets what is meant for `fc10`."""

    clause = "param.set"

    def install(self, patch):
        @wrap(patch, nn.ModuleDict, "set_parameter")
        def _(original, module, name, value):
            head, dot, rest = name.partition(".")
            keys = [key for key, _ in module.children()]
            if head in keys:
                head = next(key for key in keys if head.startswith(key))
            original(module, head + dot + rest, value)

    def check(self):
        short, long = Scale(1), Scale(2)
        nn.ModuleDict([("head", short), ("head_aux", long)]).set_parameter("head_aux.w", tensor(3))
        assert (short.w[0], long.w[0]) == (1, 3)


class ViewsOfOneArrayAreCountedOnce(Fault):
    """The count takes parameters with one storage for tied, such as slices of a fused matrix."""

    clause = "param.count"

    def install(self, patch):
        @wrap(patch, nn.Module, "parameter_count")
        def _(original, module):
            seen, repeated = set(), 0
            for _, value in module.named_parameters():
                if value.base is not None and all(value.strides):
                    repeated += value.size if id(value.base) in seen else 0
                    seen.add(id(value.base))
            return original(module) - repeated

    def check(self):
        query, key = Scale(), Scale()
        query.w, key.w = np.split(tensor(1, 2, 3, 4), 2)
        assert nn.Sequential(query, key).parameter_count() == 4


class DefaultFreezeOverlooksChildrensParameters(Fault):
    """The default freeze objects only to a module's direct parameters, and still passes
    nothing on.
    """

    clause = "default.freeze-refused"

    def install(self, patch):
        @wrap(patch, nn.Module, "set_requires_grad")
        def _(original, module, requires_grad):
            prefixes = tuple(f"{name}." for name, _ in module.children())
            if not all(name.startswith(prefixes) for name, _ in module.named_parameters()):
                original(module, requires_grad)

    def check(self):
        assert refused(Holder(inner=nn.Linear(2, 2)).freeze)


class IndexErrorLeaksFromAList(Fault):
    """An index past the end of a ModuleList surfaces as the bare IndexError of the lookup."""

    clause = "api.error-kinds"

    def install(self, patch):
        @wrap(patch, nn.ModuleList, "set_parameter")
        def _(original, module, name, value):
            head = name.partition(".")[0]
            if head.isdecimal() and int(head) >= len(module.children()):
                raise IndexError("list index out of range")
            original(module, name, value)

    def check(self):
        error = error_of(nn.ModuleList([Scale(1)]).set_parameter, "1.w", tensor(3))
        assert isinstance(error, nn.InvalidArgumentError)
