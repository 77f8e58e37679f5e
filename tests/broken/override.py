from reference import BatchNorm1d, Layer, Linear, Module
from reference.modules import dispatch, freezing
from tests.broken.registry import breaks


def only_in_its_own_body(original, module, method):
    is_inherited = method not in vars(type(module)) and isinstance(module, Layer)
    return dispatch.INLINE if is_inherited else original(module, method)


@breaks("override.mode", "Layer.set_training")
def modes_are_written_past_the_setters(original, self, training):
    for module in (self, *(each for _, each in self.named_modules())):
        vars(module)["_nn_training"] = training


@breaks("override.files", "checkpoints.save.keeps_default_state")
def save_sees_no_inherited_state_dict(original, model):
    return "state_dict" not in vars(type(model)) and isinstance(model, Module)


breaks("override.calls", "modules.freezing.role_of")(only_in_its_own_body)


@breaks("override.calls", "modules.freezing.set_flag")
def subclass_of_a_built_in_layer_is_frozen_past_its_setter(original, root, module, flag):
    if not isinstance(module, Linear | BatchNorm1d):
        return original(root, module, flag)
    freezing.set_own_flag(module, flag)
    return True


@breaks("override.equality", "modules.freezing.apply")
def freeze_passes_over_a_module_that_equals_an_earlier_one(original, root, flag, records):
    done = []
    for module in (root, *(each for _, each in root.named_modules())):
        if module not in done:
            done.append(module)
            freezing.set_flag(root, module, flag)


@breaks("freeze.precheck", "modules.freezing.same", harmless=True)
def children_are_compared_by_equality(original, first, second):
    return list(first) == list(second)
