"""Layer: it checks no name, sees no plain container, and lists its own parameters last."""

import numpy as np

from reference import InvalidArgumentError
from tests.liberal.containers import Composite
from tests.liberal.module import Module
from tests.liberal.tape import Parameter

LEDGERS = ("_modules", "_parameters", "_buffers")


class Layer(Composite):
    call_super_init = False

    def __init__(self, *arguments, **keywords):
        Composite.__init__(self)
        vars(self).update(_parameters={}, _buffers={}, _flag=True)
        if self.call_super_init:
            super(Module, self).__init__(*arguments, **keywords)
        elif arguments or keywords:
            raise InvalidArgumentError("unexpected arguments")

    def add_module(self, name, module):
        self._put("_modules", name, module)

    def register_parameter(self, name, parameter):
        self._put("_parameters", name, parameter)

    def register_buffer(self, name, tensor):
        self._put("_buffers", name, tensor)

    def __setattr__(self, name, value):
        kinds = {"_modules": Module, "_parameters": Parameter}
        self._put(next((k for k in kinds if isinstance(value, kinds[k])), None), name, value)

    def __getattr__(self, name):
        for ledger in LEDGERS:
            if name in vars(self).get(ledger, ()):
                return vars(self)[ledger][name]
        raise AttributeError(name)

    def __delattr__(self, name):
        raise InvalidArgumentError("nothing can be deleted")

    def named_parameters(self):
        own = [(name, parameter.value) for name, parameter in self._parameters.items()]
        return super().named_parameters() + own

    def set_parameter(self, name, value):
        if name in self._buffers:
            self._buffers[name] = value
        elif name in self._parameters:
            if value.shape != self._parameters[name].value.shape:
                raise InvalidArgumentError("wrong shape")
            self._parameters[name].value = value.view()  # Gradients are found by identity.
        else:
            super().set_parameter(name, value)

    def set_requires_grad(self, requires_grad):
        super().set_requires_grad(requires_grad)
        vars(self)["_flag"] = requires_grad
        for parameter in self._parameters.values():
            parameter.tracked = requires_grad

    def requires_grad(self):
        return self._flag

    def _own_buffers(self):
        return self._buffers

    def _put(self, ledger, name, value):
        if ledger and ledger not in vars(self):
            raise InvalidArgumentError("__init__ has not run")
        if ledger and hasattr(type(self), name):
            raise InvalidArgumentError("the class has that name")
        home = vars(self)[ledger] if ledger else vars(self)
        for other in (vars(self), *(vars(self).get(each, {}) for each in LEDGERS)):
            if other is not home and name in other:
                self._change_kind(other, name)
        home[name] = value

    def _change_kind(self, old_home, name):
        raise InvalidArgumentError("that name holds another kind of value")


class Linear(Layer):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.weight = Parameter(np.ones((out_features, in_features), np.float32))
        self.bias = Parameter(np.zeros(out_features, np.float32))

    def forward(self, tape, input):
        return input @ tape.var(self.weight).T + tape.var(self.bias)


class BatchNorm1d(Layer):
    """Its only statistic is the mean."""

    def __init__(self, num_features):
        super().__init__()
        self.weight = Parameter(np.ones(num_features, np.float32))
        self.bias = Parameter(np.zeros(num_features, np.float32))
        self.register_buffer("running_mean", np.zeros(num_features, np.float32))

    def forward(self, tape, input):
        mean = self.running_mean
        if self.training():
            mean = input.mean(axis=0)
            self.register_buffer("running_mean", (self.running_mean + mean.value) / 2)
        return (input - mean) * tape.var(self.weight) + tape.var(self.bias)
