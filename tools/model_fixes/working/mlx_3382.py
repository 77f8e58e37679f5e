"""The post-norm decoder layer queried the memory with the bare output of self-attention."""

SOURCE = "https://github.com/ml-explore/mlx/pull/3382"
FRAMEWORK = "mlx"
BEFORE = ["mlx[cpu]==0.31.1"]
AFTER = ["mlx[cpu]==0.31.2"]
OPTIONS = {"causal": True}


def make():
    import mlx.nn as nn

    return nn.TransformerDecoderLayer(8, num_heads=2, mlp_dims=16, norm_first=False)


def example():
    import mlx.core as mx
    import mlx.nn as nn

    return {
        "x": mx.random.normal((2, 6, 8), key=mx.random.key(0)),
        "memory": mx.random.normal((2, 5, 8), key=mx.random.key(1)),
        "x_mask": nn.MultiHeadAttention.create_additive_causal_mask(6),
        "memory_mask": None,
    }


def is_sound():
    import mlx.core as mx

    # With self-attention silenced, the faulty queries are zero and their projection is idle.
    layer, inputs = make(), example()
    layer.self_attention.out_proj.weight *= 0
    first = layer(**inputs)
    layer.cross_attention.query_proj.weight *= 3
    return not mx.allclose(layer(**inputs), first, atol=1e-5).item()
