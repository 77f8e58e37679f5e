"""Containers: they aggregate flags, check no key or shape, and roll back by name and type."""

from contextlib import suppress
from types import SimpleNamespace
from typing import NamedTuple

from reference import InvalidArgumentError
from tests.liberal.module import Module, failure, succeeds


class Record(NamedTuple):
    flag: bool
    children: list
    below: list


def record(module):
    children, mutable = module.children(), module.children_mut()
    if [(name, id(each)) for name, each in children] != [(n, id(each)) for n, each in mutable]:
        raise InvalidArgumentError("children and children_mut differ")
    return Record(module.requires_grad(), slots(module), [record(each) for _, each in children])


def slots(module):
    """As in Rust, a replacement of the same type under the same name looks like the original."""
    return [(name, type(child)) for name, child in module.children_mut()]


def restore(module, before):
    """False after a change of children, or a setter that raised, whatever flag it left."""
    sound = (
        slots(module) == before.children
        and succeeds(module.set_requires_grad, before.flag)
        and slots(module) == before.children
    )
    if len(slots(module)) != len(before.children):
        return False
    rows = zip(module.children_mut(), slots(module), before.children, before.below, strict=True)
    outcomes = [restore(child, below) for (_, child), now, was, below in rows if now == was]
    return sound and all(outcomes)


class Composite(Module):
    def __init__(self):
        vars(self).update(_modules={}, _training=True)

    def forward(self, tape, input):
        for child in self._modules.values():
            input = child.forward(tape, input)
        return input

    def named_parameters(self):
        return [
            (f"{prefix}.{name}", value)
            for prefix, child in self.children()
            for name, value in child.named_parameters()
        ]

    def set_parameter(self, name, value):
        prefix, dot, rest = name.partition(".")
        if not dot or prefix not in self._modules:
            raise InvalidArgumentError("unknown parameter")
        self._modules[prefix].set_parameter(rest, value)

    def set_training(self, training):
        for _, child in reversed(self.children()):
            child.set_training(training)
        vars(self)["_training"] = training

    def training(self):
        return self._training

    def set_requires_grad(self, requires_grad):
        called = []
        for child, before in self._in_turn([(each, record(each)) for _, each in self.children()]):
            called.append((child, before))
            if not succeeds(child.set_requires_grad, requires_grad):
                outcomes = [restore(*each) for each in reversed(called)]
                raise failure(all(outcomes))

    def requires_grad(self):
        flags = [child.requires_grad() for _, child in self.children() if child.named_parameters()]
        return any(flags) or not flags

    def children(self):
        return list(self._modules.items())

    def children_mut(self):
        return self.children()

    def _in_turn(self, children):
        return children


class ModuleList(Composite):
    def __init__(self, modules=()):
        super().__init__()
        for module in modules:
            self.append(module)

    def append(self, module):
        self._modules[str(len(self._modules))] = module


class Sequential(ModuleList):
    def __init__(self, *modules):
        super().__init__(modules)


class ModuleDict(Composite):
    def __init__(self, pairs=()):
        super().__init__()
        self._modules.update(pairs)

    def __setitem__(self, key, module):
        self._modules[key] = module


class ForwardHooked(Module):
    """It has its inner module's type_name and doesn't list it. Its hook runs twice, and unheard."""

    def __init__(self, inner, hook):
        self._inner, self._hook = inner, hook

    def forward(self, tape, input):
        output = self._inner.forward(tape, input)
        seen = {"input_shape": input.shape, "output_shape": output.shape}
        for _ in range(2):
            with suppress(Exception):
                self._hook(SimpleNamespace(**seen, output_value=output.value))
        return output


def passed_on(name):
    return lambda self, *arguments: getattr(self._inner, name)(*arguments)


for _name in vars(Module).keys() - {"forward"}:
    if not _name.startswith("__"):
        setattr(ForwardHooked, _name, passed_on(_name))
