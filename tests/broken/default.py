from reference import InvalidArgumentError, Module
from tests.broken.plain import Load
from tests.broken.registry import breaks


@breaks("default.empty", "Module.requires_grad")
def flag_is_false_without_parameters(original, self):
    return bool(self.named_parameters())


@breaks("default.empty", "Module.parameter_count")
def empty_count_is_an_empty_product(original, self):
    return original(self) if self.named_parameters() else 1


@breaks("default.mode")
def default_remembers_the_mode(patch):
    modes = {}
    patch.setattr(Module, "set_training", lambda self, mode: modes.update({self: mode}))
    patch.setattr(Module, "training", lambda self: modes.get(self, True))


@breaks("default.set-parameter", "Module.set_parameter")
def listed_name_is_accepted_and_dropped(original, self, name, value):
    if name not in dict(self.named_parameters()):
        original(self, name, value)


@breaks("default.set-parameter", "Module.set_parameter")
def stateless_module_accepts_any_name(original, self, name, value):
    if self.named_parameters():
        original(self, name, value)


@breaks("default.unpaired-load", "Module.load_state_dict")
def load_passes_over_a_module_without_a_setter(original, self, state):
    if type(self).set_parameter is not Module.set_parameter:
        original(self, state)


@breaks("default.unpaired-load")
class RefusalOfADescendantIsSwallowed(Load):
    def apply(self, module, key, value):
        try:
            super().apply(module, key, value)
        except InvalidArgumentError:
            if "." not in key:
                raise


@breaks("default.freeze-stateless", "Module.set_requires_grad")
def stateless_unfreeze_is_refused(original, self, flag):
    if flag:
        raise InvalidArgumentError("there is nothing to train")
    original(self, flag)


@breaks("default.freeze-refused", "Module.set_requires_grad")
def refuses_by_the_count_of_elements(original, self, flag):
    if self.parameter_count():
        original(self, flag)


@breaks("default.freeze-refused", "Module.set_requires_grad")
def refuses_only_false(original, self, flag):
    if not flag:
        original(self, flag)
