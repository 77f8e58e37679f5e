import reference
from reference import CustomFunction, InvalidArgumentError, Module, ShapeError
from tests.broken.plain import Freeze, Relay
from tests.broken.registry import breaks


@breaks("api.module-methods")
def gains_a_method(patch):
    patch.setattr(Module, "zero_grad", lambda self: None, raising=False)


@breaks("api.module-methods")
def loses_a_method(patch):
    patch.delattr(Module, "type_name")


@breaks("api.module-methods")
def forward_defaults_to_the_identity(patch):
    patch.setattr(Module, "forward", lambda self, tape, input: input)
    patch.setattr(Module, "__abstractmethods__", frozenset())


def provide(patch, name, default):
    patch.setattr(CustomFunction, name, default)
    required = CustomFunction.__abstractmethods__ - {name}
    patch.setattr(CustomFunction, "__abstractmethods__", required)


@breaks("api.custom-methods")
def name_has_a_default(patch):
    provide(patch, "name", lambda self: type(self).__name__)


@breaks("api.custom-methods")
def output_shape_defaults_to_the_first_input(patch):
    provide(patch, "output_shape", lambda self, shapes: shapes[0])


@breaks("api.implementors", "ModuleList.__init__")
def validation_uses_up_the_iterable(original, self, modules=()):
    if not all(isinstance(module, Module) for module in modules):
        raise InvalidArgumentError("not a module")
    original(self, modules)


@breaks("api.implementors")
def wrapper_is_only_a_proxy(patch):
    class Proxy:
        def __init__(self, inner, hook):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    patch.setattr(reference, "ForwardHooked", Proxy)


@breaks("api.error-kinds", "Layer.set_parameter")
def unknown_name_is_a_key_error(original, self, name, value):
    if name not in dict(self.named_parameters()):
        raise KeyError(name)
    original(self, name, value)


@breaks("api.error-kinds", "Module.set_requires_grad")
def default_freeze_is_not_implemented(original, self, flag):
    if self.named_parameters():
        raise NotImplementedError("set_requires_grad")


@breaks("api.error-kinds")
class FailedPrecheckIsAShapeError(Freeze):
    def agree(self, children, mutable):
        if not super().agree(children, mutable):
            raise ShapeError("children and children_mut differ")
        return True


@breaks("api.error-kinds")
class PartlyAppliedIsARuntimeError(Freeze):
    def __init__(self, patch):
        super().__init__(patch)
        patch.setattr(reference, "PartialUpdateError", type("Partial", (RuntimeError,), {}))

    def report(self, error, restored):
        raise error if restored else reference.PartialUpdateError("it may be partly applied")


@breaks("api.error-kinds")
class UndeclaredOutputIsAnInvalidArgument(Relay):
    def forward(self, inputs):
        output = super().forward(inputs)
        if output.shape != tuple(self.output_shape([each.shape for each in inputs])):
            raise InvalidArgumentError("the output is not as declared")
        return output
