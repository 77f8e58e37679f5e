from tests.broken.registry import breaks


def set_own_mode(layer, training):
    vars(layer)["_nn_training"] = training


@breaks("mode.propagates", "Layer.set_training")
def returns_early_if_already_in_that_mode(original, self, training):
    if self.training() != training:
        original(self, training)


@breaks("mode.propagates", "Layer.set_training")
def only_evaluation_propagates(original, self, training):
    (set_own_mode if training else original)(self, training)


@breaks("mode.propagates", "Layer.set_training")
def stateless_children_are_passed_over(original, self, training):
    set_own_mode(self, training)
    for _, child in self.children():
        if child.named_parameters():
            child.set_training(training)


@breaks("mode.propagates", "ModuleDict.set_training")
def dict_forgets_itself(original, self, training):
    for _, child in self.children():
        child.set_training(training)


@breaks("mode.propagates", "ModuleList.__init__")
def list_starts_in_evaluation_mode(original, self, modules=()):
    original(self, modules)
    set_own_mode(self, False)


@breaks("mode.argument", "predict")
def predict_leaves_the_model_in_evaluation_mode(original, model, input):
    model.set_training(False)
    return original(model, input)
