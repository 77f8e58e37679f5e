import copy

import numpy as np

from reference import InvalidArgumentError, Layer, Module, Parameter, Ref
from tests.broken.plain import Load
from tests.broken.registry import breaks


@breaks("register.attribute", "Layer.__setattr__")
def first_assignment_wins(original, self, name, value):
    if name not in self._modules:
        original(self, name, value)


@breaks("register.attribute", "Layer.__setattr__")
def private_name_is_not_registered(original, self, name, value):
    (object.__setattr__ if name.startswith("_") else original)(self, name, value)


@breaks("register.attribute", "Layer.__setattr__")
def parameter_is_copied(original, self, name, value):
    original(self, name, Parameter(value.value) if isinstance(value, Parameter) else value)


@breaks("register.attribute", "Layer.__setattr__")
def falsy_module_is_not_registered(original, self, name, value):
    empty = isinstance(value, Module) and not value
    (object.__setattr__ if empty else original)(self, name, value)


@breaks("register.ledgers", "Layer.add_module")
def child_is_also_in_the_instance_dict(original, self, name, module):
    original(self, name, module)
    vars(self)[name] = module


@breaks("register.ledgers", "Layer.__init__")
def new_layer_is_in_evaluation_mode(original, self):
    original(self)
    self.set_training(False)


@breaks("register.plain-attribute", "Layer.__setattr__")
def array_becomes_a_buffer(original, self, name, value):
    (Layer.register_buffer if isinstance(value, np.ndarray) else original)(self, name, value)


@breaks("register.plain-attribute", "Layer.__setattr__")
def none_is_not_stored(original, self, name, value):
    if value is not None:
        original(self, name, value)


@breaks("register.before-init", "Layer.__setattr__")
def early_parameter_is_a_plain_attribute(original, self, name, value):
    early = isinstance(value, Parameter) and "_parameters" not in vars(self)
    (object.__setattr__ if early else original)(self, name, value)


@breaks("register.before-init", "Layer.add_module")
def early_module_makes_its_own_ledger(original, self, name, module):
    vars(self).setdefault("_modules", {})
    original(self, name, module)


@breaks("register.init-arguments", "Layer.__init__")
def keywords_are_dropped(original, self, *arguments, **keywords):
    original(self, *arguments, **(keywords if self.call_super_init else {}))


@breaks("register.init-arguments", "Layer.__init__")
def next_class_is_always_called(original, self, *arguments, **keywords):
    original(self, *arguments, **keywords)
    if not self.call_super_init:
        super(Module, self).__init__()


@breaks("register.init-arguments", "Layer.__init__")
def keywords_are_not_passed_on(original, self, *arguments, **keywords):
    original(self, *arguments, **({} if self.call_super_init else keywords))


@breaks("register.reassign", "Layer.__setattr__")
def none_only_hides_the_old_entry(original, self, name, value):
    (object.__setattr__ if value is None else original)(self, name, value)


@breaks("register.reassign", "Layer.register_parameter")
def parameter_leaves_a_module_in_its_ledger(original, self, name, parameter):
    modules = dict(self._modules)
    original(self, name, parameter)
    self._modules.update(modules)


@breaks("register.reassign", "Layer.add_module")
def module_leaves_a_buffer_in_its_ledger(original, self, name, module):
    buffers = dict(self._buffers)
    original(self, name, module)
    self._buffers.update(buffers)


@breaks("register.reassign", "Layer.__setattr__")
def plain_attribute_goes_on_hiding_a_module(original, self, name, value):
    before = dict(vars(self))
    original(self, name, value)
    if name in before and isinstance(value, Module):
        vars(self)[name] = before[name]


@breaks("register.reassign", "Layer.__setattr__")
def refusal_comes_after_the_removal(original, self, name, value):
    try:
        original(self, name, value)
    except InvalidArgumentError:
        delattr(self, name)
        raise


@breaks("register.delete", "Layer.__delattr__")
def buffer_survives(original, self, name):
    if name not in self._buffers:
        original(self, name)


@breaks("register.delete", "Layer.__delattr__")
def del_knows_no_ledger(original, self, name):
    vars(self).pop(name, None)


@breaks("register.explicit", "Layer.register_buffer")
def buffer_is_a_plain_attribute(original, self, name, tensor):
    object.__setattr__(self, name, tensor)


@breaks("register.explicit", "Layer.__getattr__")
def buffer_does_not_read_back(original, self, name):
    if name in vars(self).get("_buffers", ()):
        raise AttributeError(name)
    return original(self, name)


@breaks("register.buffer", "Layer.named_parameters", harmless=True)
def buffers_are_listed(original, self):
    return original(self) + self.named_buffers()


@breaks("register.buffer", "Layer.load_state_dict")
def buffers_of_descendants_are_not_loaded(original, self, state):
    original(self, state | {key: value for key, value in self.named_buffers() if "." in key})


@breaks("register.buffer", "Layer.state_dict")
def deep_buffers_are_not_saved(original, self):
    deep = {key for key, _ in self.named_buffers() if key.count(".") > 1}
    return {key: value for key, value in original(self).items() if key not in deep}


@breaks("register.buffer")
class BuffersAreNotRestored(Load):
    def roll_back(self, module, touched, old):
        listed = dict(module.named_parameters())
        touched[:] = [key for key in touched if key in listed]
        super().roll_back(module, touched, old)


@breaks("register.frozen", "Layer.register_parameter")
def new_parameter_thaws_its_layer(original, self, name, parameter):
    original(self, name, parameter)
    self.set_requires_grad(True)


@breaks("register.frozen", "Layer.register_parameter")
def new_parameter_stays_frozen_for_good(original, self, name, parameter):
    original(self, name, parameter)
    if not self.requires_grad():
        self.earlier = Ref(copy.copy(self))


@breaks("register.plain-container", "Layer.__setattr__")
def tuple_is_not_searched(original, self, name, value):
    (object.__setattr__ if isinstance(value, tuple) else original)(self, name, value)


@breaks("register.plain-container", "Layer.__setattr__")
def only_searched_at_the_assignment(original, self, name, value):
    original(self, name, value)
    vars(self)["_nn_watched"] = {}


@breaks("register.plain-container", "Layer.__setattr__")
def only_the_top_level_is_searched(original, self, name, value):
    items = value.values() if isinstance(value, dict) else value
    nested = isinstance(value, dict | list | tuple) and any(
        isinstance(item, dict | list | tuple) for item in items
    )
    (object.__setattr__ if nested else original)(self, name, value)


@breaks("register.names", "Layer.register_buffer")
def names_of_buffers_are_not_checked(original, self, name, tensor):
    self._buffers[name] = tensor


@breaks("register.names", "Layer.add_module", harmless=True)
def name_of_a_method_is_accepted(original, self, name, module):
    if not hasattr(type(self), name):
        original(self, name, module)
    self._modules[name] = module


@breaks("register.names", "Layer.register_parameter", harmless=True)
def empty_name_is_accepted(original, self, name, parameter):
    if name:
        original(self, name, parameter)
    self._parameters[name] = parameter
