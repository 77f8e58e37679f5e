"""Linear and Embedding."""

import math

from reference import arguments
from reference.autodiff.parameter import Parameter
from reference.autodiff.tape import Tape
from reference.autodiff.tensors import Shape
from reference.autodiff.var import Var
from reference.functional.dense import linear
from reference.modules.layer import Layer
from reference.randomness import generator


def initial(shape: Shape, fan_in: int) -> Parameter:
    """Draw a parameter uniformly from within 1 / sqrt(fan_in) of 0."""
    bound = 1 / math.sqrt(fan_in) if fan_in else 0
    return Parameter(generator.uniform(-bound, bound, shape))


class Linear(Layer):
    """(..., in_features) to (..., out_features): `input @ weight.T + bias`."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        super().__init__()
        self.in_features = arguments.whole(in_features, "in_features")
        self.out_features = arguments.whole(out_features, "out_features")
        self.weight = initial((out_features, in_features), in_features)
        self.bias = initial((out_features,), in_features) if bias else None

    def forward(self, tape: Tape, input: Var) -> Var:
        return linear(input, tape.var(self.weight), self.bias)
