"""The networks and the bijections of bijx's normalising flows."""

from functools import partial
from typing import Any

import bijx
from bijx.nn import nets
from flax import nnx

from tools.sweep.case import Builders, Case, drawn, noise


def build(make: Any, *shapes: tuple[int, ...]) -> Case:
    return Case(lambda: make(rngs=nnx.Rngs(drawn())), tuple(noise(*shape) for shape in shapes))


def builders() -> Builders:
    return {
        "MLP": partial(build, partial(nets.MLP, 8, 4, width=16), (3, 8)),
        "ResNet": partial(build, partial(nets.ResNet, 8, 4, 16, 2, dropout=0.1), (3, 8)),
        "ConvNet": partial(build, partial(nets.ConvNet, 3, 2), (2, 8, 8, 3)),
        "MonotoneRQSpline": partial(build, partial(bijx.MonotoneRQSpline, 4, (8,)), (3, 8), (3,)),
    }
