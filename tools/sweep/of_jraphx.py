"""The graph networks of JraphX."""

from functools import partial
from typing import Any

import numpy as np
from flax import nnx
from jraphx.nn import conv, models

from tools.sweep.case import Builders, Case, drawn, noise

# Two graphs, each of three nodes in a row.
EDGES = np.array([[0, 1, 1, 2, 3, 4, 4, 5], [1, 0, 2, 1, 4, 3, 5, 4]], np.int32)


def build(cls: Any, *sizes: Any, **settings: Any) -> Case:
    def make() -> Any:
        return cls(*sizes, **settings, rngs=nnx.Rngs(drawn()))

    waive = dict.fromkeys(["author.independent", "author.batch-of-one"], "*")
    return Case(make, (noise(6, 8), EDGES), options={"waive": waive}, is_batch=False)


def builders() -> Builders:
    def deep(cls: Any, **settings: Any) -> Any:
        return partial(build, cls, 8, 16, 2, dropout_rate=0.1, **settings)

    def edge_conv(rngs: Any) -> Any:
        return conv.EdgeConv(models.MLP([16, 16, 8], rngs=rngs))

    return {
        "GCN": deep(models.GCN, norm="batch_norm"),
        "GAT": deep(models.GAT, heads=2),
        "GATv2": deep(models.GAT, heads=2, v2=True, norm="layer_norm"),
        "GraphSAGE": deep(models.GraphSAGE, jk="lstm"),
        "GIN": deep(models.GIN, jk="cat", norm="graph_norm"),
        "TransformerConv": partial(build, conv.TransformerConv, 8, 8, heads=2, beta=True),
        "EdgeConv": partial(build, edge_conv),
    }
