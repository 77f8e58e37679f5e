"""Chains of built-in layers, in the containers and Layers that users put them in."""

from collections.abc import Sequence

import msgspec
from hypothesis import strategies as st

from conformance.cases.builders import Sketch, builtin, draft, module
from conformance.cases.fills import noise
from conformance.protocol.blueprint import BUILTIN, Blueprint, Kind
from conformance.protocol.tensor import Shape, Tensor
from conformance.runner.clause_tests import Drawn, pick


class Network(msgspec.Struct, frozen=True):
    tree: Blueprint
    batch: Shape = (5,)

    def layers(self) -> list[int]:
        return self.tree.numbers(*BUILTIN)

    def input(self) -> Tensor:
        return Tensor.of(noise((*self.batch, self.tree.nodes[self.layers()[0]].features[0]), 1))

    def weights(self) -> Tensor:
        """For the loss. A plain sum has no gradient through a batch norm."""
        return Tensor.of(noise((*self.batch, self.tree.nodes[self.layers()[-1]].features[-1]), 2))

    def __str__(self) -> str:
        return f"{self.tree}\non an input of shape {self.input().shape}"


def _linear(inputs: int, outputs: int) -> Sketch:
    return builtin("linear", inputs, outputs)


def _norm(features: int) -> Sketch:
    return builtin("batchnorm", features)


def _group(kind: Kind, *members: Sketch) -> Sketch:
    """A module that applies its members in turn."""
    if kind == "sequential":
        return module(kind, *members)
    named = [(f"n{at}", member) for at, member in enumerate(members)]
    children = named if kind == "layer" else [("enc", Sketch(kind, named))]
    return Sketch("layer", children, options={"trait": "relaying"})


@st.composite
def _networks(draw: st.DrawFn) -> Network:
    # Few sizes, since a library may compile each of its kernels for each shape.
    width, members = pick(draw, range(2, 5)), list[Sketch]()
    for _ in range(pick(draw, range(1, 4))):
        is_linear, inputs = pick(draw, (True, False)), width
        width = pick(draw, range(2, 5)) if is_linear else width
        members.append(_linear(inputs, width) if is_linear else _norm(width))
        if pick(draw, (False, False, True)):
            members = [_group(pick(draw, _GROUPS), *members)]
    return Network(draft(_group(pick(draw, _GROUPS), *members)), (pick(draw, (5, 6)),))


_GROUPS: Sequence[Kind] = ("sequential", "layer", "list", "dict")
_TWO = draft(module("sequential", _linear(3, 4), _linear(4, 2)))
_MLP = draft(module("sequential", _linear(3, 4), _norm(4), _linear(4, 2)))
_TWICE = _linear(3, 3)
_NESTED = _group("layer", _linear(3, 3), _group("list", _norm(3), _linear(3, 2)), _norm(2))
NORMED = [Network(draft(_norm(3))), Network(_MLP), Network(draft(_NESTED), (6,))]
networks = Drawn(
    _networks(),
    [
        Network(_TWO),
        Network(draft(_linear(3, 3)), (3,)),  # where a transposition fits
        *NORMED,
        Network(draft(module("sequential", _TWICE, _TWICE))),
        Network(draft(_group("layer", _linear(3, 4), _linear(4, 2)))),
    ],
)
unusual_batches = [
    *(Network(_TWO, batch) for batch in ((1,), (), (2, 3), (2, 1, 2))),
    Network(draft(_linear(1, 1))),
    Network(_MLP, (301,)),
    Network(draft(_norm(3)), (4, 3)),  # Its features may be on either of the last two axes.
    Network(draft(module("sequential", _linear(131, 67), _norm(67))), (4,)),
]
