"""Flax NNX's own composite layers."""

from functools import partial
from typing import Any

from flax import nnx

from tools.sweep.case import Builders, Case, drawn, noise


def attention(rngs: Any) -> Any:
    return nnx.MultiHeadAttention(2, 16, dropout_rate=0.1, decode=False, rngs=rngs)


def recurrent(rngs: Any) -> Any:
    cells = nnx.LSTMCell(16, 8, rngs=rngs), nnx.GRUCell(16, 8, rngs=rngs)
    return nnx.Bidirectional(*map(nnx.RNN, cells))


def adapted(rngs: Any) -> Any:
    return nnx.LoRALinear(16, 8, lora_rank=2, rngs=rngs)


def builders() -> Builders:
    def build(make: Any) -> Case:
        return Case(lambda: make(nnx.Rngs(drawn())), (noise(2, 12, 16),))

    table = {"MultiHeadAttention": attention, "Bidirectional": recurrent, "LoRALinear": adapted}
    return {name: partial(build, make) for name, make in table.items()}
