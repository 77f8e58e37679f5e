"""Sound versions of SPEC.md's algorithms in small steps, so that a bug overrides just one.

Making an instance puts it into the reference.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from reference import (
    CustomFunction,
    InvalidArgumentError,
    Layer,
    Module,
    PartialUpdateError,
    ShapeError,
    Tape,
)
from reference.modules.freezing import set_own_flag
from reference.modules.state import buffer_slots


class Load:
    def __init__(self, patch):
        patch.setattr(Module, "load_state_dict", lambda module, state: self.load(module, state))

    def load(self, module, state):
        old = self.snapshot(module)
        self.check_keys(sorted(old.keys() - state.keys()), sorted(state.keys() - old.keys()))
        keys = self.order([key for key in state if key in old])
        self.check_shapes(keys, old, state)
        if any(np.asarray(state[key]).dtype != old[key].dtype for key in keys):
            raise InvalidArgumentError("a value has another dtype")
        touched = []
        try:
            for key in keys:
                touched.append(key)
                self.apply(module, key, state[key])
        except Exception as error:
            self.roll_back(module, touched, old)
            self.report(error, self.left_changed(module, touched, old))

    def snapshot(self, module):
        return module.state_dict()

    def check_keys(self, missing, extra):
        if missing or extra:
            raise InvalidArgumentError(f"missing: {missing}; extra: {extra}")

    def order(self, keys):
        return sorted(keys)

    def check_shapes(self, keys, old, state):
        for key in keys:
            if not self.fits(np.asarray(state[key]), old[key]):
                raise ShapeError(f"{key} has the wrong shape")

    def fits(self, new, old):
        return new.shape == old.shape

    def apply(self, module, key, value):
        self.write(module, key, np.array(value))

    def write(self, module, key, value):
        if slot := buffer_slots(module).get(key):
            ledger, name = slot
            ledger[name] = value
        else:
            module.set_parameter(key, value)

    def roll_back(self, module, touched, old):
        for key in reversed(touched):
            with suppress(Exception):
                self.write(module, key, old[key].copy())

    def left_changed(self, module, touched, old):
        now = module.state_dict()
        return [key for key in touched if now[key].tobytes() != old[key].tobytes()]

    def report(self, error, left):
        if left:
            raise PartialUpdateError("the load may be partly applied") from error
        raise error


class Record(NamedTuple):
    module: Module
    flag: bool
    children: list
    below: list
    depth: int


class Freeze:
    def __init__(self, patch):
        patch.setattr(Layer, "set_requires_grad", lambda layer, flag: self.freeze(layer, flag))

    def freeze(self, root, flag):
        self.root = root
        self.precheck(root, 0)
        record = self.record(root, 0)
        try:
            self.apply(root, flag, 0)
        except Exception as error:
            unchanged = self.restore(record)
            self.report(error, unchanged and self.is_back(record))

    def precheck(self, module, depth):
        if not self.agree(module.children(), module.children_mut()):
            raise InvalidArgumentError("children and children_mut differ")
        for _, child in module.children():
            self.precheck(child, depth + 1)

    def agree(self, children, mutable):
        return identities(children) == identities(mutable)

    def record(self, module, depth):
        children = module.children()
        below = [self.record(child, depth + 1) for _, child in children]
        return Record(module, module.requires_grad(), children, below, depth)

    def apply(self, module, flag, depth):
        self.set_flag(module, flag)
        if isinstance(module, Layer):
            for _, child in module.children():
                self.apply(child, flag, depth + 1)

    def set_flag(self, module, flag):
        inherits = type(module).set_requires_grad is Layer.set_requires_grad
        if inherits or (module is self.root and isinstance(module, Layer)):
            set_own_flag(module, flag)
        elif module is not self.root:
            module.set_requires_grad(flag)

    def restore(self, record):
        """False if a change of children was met."""
        unchanged = self.unchanged(record)
        if unchanged:
            self.restore_flag(record)
            unchanged = self.recheck(record)
        outcomes = [self.restore(child) for child in self.matching(record)]
        return unchanged and all(outcomes)

    def unchanged(self, record):
        return identities(record.children) == identities(record.module.children_mut())

    def recheck(self, record):
        return self.unchanged(record)

    def restore_flag(self, record):
        with suppress(Exception):
            self.set_flag(record.module, record.flag)

    def matching(self, record):
        old, new = identities(record.children), identities(record.module.children_mut())
        return [
            child for child, was, now in zip(record.below, old, new, strict=False) if was == now
        ]

    def is_back(self, record):
        return record.module.requires_grad() == record.flag and all(map(self.is_back, record.below))

    def report(self, error, restored):
        if not restored:
            raise PartialUpdateError("the freeze may be partly applied") from error
        while isinstance(error, PartialUpdateError):
            error = error.__cause__  # This rollback has mended what an inner one left.
        raise error


def identities(listing):
    return [(name, id(child)) for name, child in listing]


class Walk:
    def __init__(self, patch):
        patch.setattr(Module, "named_modules", lambda module: self.walk(module))

    def walk(self, root):
        return list(self.below(root, "", self.start(root)))

    def start(self, root):
        return [root]

    def below(self, module, prefix, seen):
        for name, child in self.children(module):
            if not self.is_seen(child, seen):
                seen.append(child)
                yield prefix + name, child
                yield from self.below(child, f"{prefix}{name}.", seen)

    def children(self, module):
        return module.children()

    def is_seen(self, module, seen):
        return any(module is other for other in seen)


class Relay(CustomFunction):
    """Stands between the tape and a user's function, where a bug can alter what passes."""

    def __init__(self, patch):
        custom = Tape.custom
        patch.setattr(
            Tape, "custom", lambda tape, function, inputs: custom(tape, self.of(function), inputs)
        )

    def of(self, function):
        relay = object.__new__(type(self))
        relay.function = function
        return relay

    def name(self):
        return self.function.name()

    def output_shape(self, input_shapes):
        return self.function.output_shape(input_shapes)

    def forward(self, inputs):
        return self.function.forward(inputs)

    def backward(self, inputs, out_value, upstream, requires_grad):
        gradients = self.function.backward(inputs, out_value, upstream, requires_grad)
        return self.accept(list(gradients), inputs, requires_grad)

    def accept(self, gradients, inputs, mask):
        if len(gradients) != len(inputs):
            return gradients
        return list(map(self.accept_one, gradients, inputs, mask))

    def accept_one(self, gradient, input, needed):
        return gradient
