from functools import reduce

from reference import InvalidArgumentError, Layer, Sequential
from tests.broken.registry import breaks


@breaks("container.index-names", "ModuleList.append")
def names_count_from_one(original, self, module):
    self._modules[str(len(self) + 1)] = module


@breaks("container.index-names", "Sequential.append")
def names_are_hexadecimal(original, self, module):
    self._modules[f"{len(self):x}"] = module


def chain(modules, tape, input):
    return reduce(lambda value, module: module.forward(tape, value), modules, input)


@breaks("container.sequential", "Sequential.forward")
def repeated_child_runs_once(original, self, tape, input):
    return chain({id(child): child for child in self}.values(), tape, input)


@breaks("container.sequential", "Sequential.forward")
def tenth_child_runs_before_the_second(original, self, tape, input):
    return chain([self._modules[name] for name in sorted(self._modules)], tape, input)


@breaks("container.sequential", "Sequential.forward", harmless=True)
def empty_one_is_refused(original, self, tape, input):
    if not len(self):
        raise InvalidArgumentError("there is nothing to run")
    return original(self, tape, input)


@breaks("container.dict-names", "ModuleDict.__init__", harmless=True)
def keys_are_sorted(original, self, pairs=()):
    original(self, sorted(pairs, key=lambda pair: pair[0]))


@breaks("container.dict-names", "ModuleDict.__setitem__", harmless=True)
def keys_are_replaced_by_positions(original, self, key, module):
    original(self, str(len(self)), module)


@breaks("container.trains", "Sequential.forward")
def graph_is_cut_between_children(original, self, tape, input):
    for child in self:
        input = child.forward(tape, input.detach())
    return input


@breaks("container.trains", "Gradients.by_name")
def deep_parameters_get_no_gradient(original, self, module):
    return {name: value for name, value in original(self, module).items() if name.count(".") < 3}


@breaks("container.trains", "Gradients.by_name")
def gradients_are_matched_by_position(original, self, module):
    named = original(self, module)
    return dict(zip(sorted(named), named.values(), strict=True))


@breaks("container.dict-keys", "ModuleDict.__setitem__")
def dotted_key_is_accepted(original, self, key, module):
    if "." not in key:
        original(self, key, module)
    self._modules[key] = module


@breaks("container.dict-keys", "ModuleDict.__setitem__", harmless=True)
def empty_key_is_accepted(original, self, key, module):
    if key:
        original(self, key, module)
    self._modules[key] = module


@breaks("container.dict-keys", "ModuleDict.__setitem__")
def key_is_checked_after_it_is_stored(original, self, key, module):
    self._modules[key] = module
    original(self, key, module)


@breaks("container.dict-keys", "ModuleDict.__setitem__", harmless=True)
def replaced_key_moves_to_the_end(original, self, key, module):
    self._modules.pop(key, None)
    original(self, key, module)


@breaks("container.dict-keys", "ModuleDict.__init__", harmless=True)
def constructor_checks_no_key(original, self, pairs=()):
    Layer.__init__(self)
    self._modules.update(pairs)


@breaks("container.no-forward", "ModuleList.forward")
def list_runs_like_a_sequential(original, self, tape, input):
    return Sequential.forward(self, tape, input)


@breaks("container.no-forward", "ModuleDict.forward")
def empty_dict_is_the_identity(original, self, tape, input):
    return original(self, tape, input) if len(self) else input
