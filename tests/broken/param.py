import numpy as np

from reference import Layer, Linear, Parameter
from tests.broken.plain import Load
from tests.broken.registry import breaks


@breaks("param.order", "Layer.named_parameters")
def sorted_by_name(original, self):
    return sorted(original(self), key=lambda pair: pair[0])


@breaks("param.order", "Layer.named_parameters")
def breadth_first(original, self):
    return sorted(original(self), key=lambda pair: pair[0].count("."))


@breaks("param.order", "Linear.__init__")
def bias_before_weight(original, self, *features):
    original(self, *features)
    self._parameters["weight"] = self._parameters.pop("weight")


@breaks("param.prefix", "Layer.named_parameters")
def prefix_is_lost_below_depth_two(original, self):
    return [(".".join(name.split(".")[-3:]), value) for name, value in original(self)]


@breaks("param.prefix", "Sequential.named_parameters")
def stateless_children_are_not_numbered(original, self):
    listings = filter(None, (child.named_parameters() for child in self))
    return [(f"{i}.{name}", value) for i, each in enumerate(listings) for name, value in each]


@breaks("param.set", "Layer.set_parameter")
def deep_write_is_lost(original, self, name, value):
    if name.count(".") < 3:
        original(self, name, value)


@breaks("param.set", "Layer.set_parameter")
def sets_every_name_that_starts_so(original, self, name, value):
    for other, old in self.named_parameters():
        if other.startswith(name) and old.shape == value.shape:
            original(self, other, value)


@breaks("param.set", "Layer.set_parameter")
def frozen_parameter_is_not_written(original, self, name, value):
    if dict(self.named_modules()).get(name.rpartition(".")[0], self).requires_grad():
        original(self, name, value)


@breaks("param.unknown-name", "Layer.set_parameter")
def name_of_a_child_is_ignored(original, self, name, value):
    if name not in dict(self.named_modules()):
        original(self, name, value)


@breaks("param.unknown-name", "ModuleList.set_parameter")
def negative_index_counts_from_the_end(original, self, name, value):
    head, dot, rest = name.partition(".")
    original(self, f"{len(self) - 1}{dot}{rest}" if head == "-1" else name, value)


@breaks("param.unknown-name", "Sequential.set_parameter", harmless=True)
def index_is_parsed_as_a_number(original, self, name, value):
    head, dot, rest = name.partition(".")
    original(self, f"{int(head)}{dot}{rest}" if head.isdecimal() else name, value)


@breaks("param.unknown-name", "Layer.set_parameter", harmless=True)
def parts_after_a_parameter_are_ignored(original, self, name, value):
    stem = name.rpartition(".")[0]
    original(self, stem if stem in dict(self.named_parameters()) else name, value)


@breaks("param.shape", "Linear.set_parameter")
def same_size_is_reshaped(original, self, name, value):
    old = dict(self.named_parameters())[name]
    original(self, name, value.reshape(old.shape) if value.size == old.size else value)


@breaks("param.shape", "Linear.set_parameter")
def value_is_broadcast(original, self, name, value):
    original(self, name, np.broadcast_to(value, dict(self.named_parameters())[name].shape))


@breaks("param.shape", "BatchNorm1d.set_parameter")
def batch_norm_checks_nothing(original, self, name, value):
    setattr(self, name, Parameter(value))


@breaks("param.count", "Module.parameter_count")
def buffers_are_counted(original, self):
    return sum(value.size for value in self.state_dict().values())


@breaks("param.count", "Module.parameter_count")
def frozen_parameters_are_not_counted(original, self):
    holders = {"": self, **dict(self.named_modules())}
    listing = self.named_parameters()
    return sum(v.size for name, v in listing if holders[name.rpartition(".")[0]].requires_grad())


@breaks("param.count", "Module.parameter_count")
def scalar_counts_as_nothing(original, self):
    return sum(value.size for _, value in self.named_parameters() if value.shape)


@breaks("param.count", "Module.parameter_count")
def empty_tensor_counts_as_one(original, self):
    return sum(value.size or 1 for _, value in self.named_parameters())


def total(module):
    return sum(value.size for _, value in module.named_parameters())


@breaks("param.count-saturates", "Module.parameter_count")
def count_wraps_around(original, self):
    return total(self) % 2**64


@breaks("param.count-saturates", "Module.parameter_count")
def count_stops_at_the_signed_limit(original, self):
    return min(total(self), 2**63 - 1)


@breaks("param.count-saturates", "Module.parameter_count")
def count_is_summed_in_floats(original, self):
    return min(int(float(total(self))), 2**64 - 1)


@breaks("param.type-name", "Module.type_name")
def name_is_that_of_the_base(original, self):
    return type(self).__base__.__name__


@breaks("param.type-name", "Linear.type_name")
def name_includes_the_sizes(original, self):
    return f"{Linear.__name__}({self.in_features}, {self.out_features})"


@breaks("param.tied", "Layer.named_parameters", harmless=True)
def listed_under_every_name(original, self):
    below = [(f"{p}.{n}", v) for p, child in self.children() for n, v in child.named_parameters()]
    return [(name, each.value) for name, each in self._parameters.items()] + below


@breaks("param.tied")
class LoadUnties(Load):
    def write(self, module, key, value):
        path, _, name = key.rpartition(".")
        holder = dict(module.named_modules()).get(path, module)
        if isinstance(holder, Layer) and name in holder._parameters:
            setattr(holder, name, Parameter(value))
        else:
            super().write(module, key, value)


@breaks("param.tied", "Gradients.by_name")
def only_the_last_use_gives_a_gradient(original, self, module):
    self._sources.leaves = list({id(leaf[1]): leaf for leaf in self._sources.leaves}.values())
    return original(self, module)


@breaks("param.order")
def batch_norm_lists_nothing(patch):
    patch.setattr("reference.BatchNorm1d.named_parameters", lambda self: [])
