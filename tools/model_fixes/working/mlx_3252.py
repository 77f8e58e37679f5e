"""GRU left out the bias bhn in its first step if it was given no hidden state."""

SOURCE = "https://github.com/ml-explore/mlx/pull/3252"
FRAMEWORK = "mlx"
BEFORE = ["mlx[cpu]==0.31.1"]
AFTER = ["mlx[cpu]==0.31.2"]


def step(model, piece, cache):
    outputs = model(piece, cache)
    return outputs, outputs[:, -1]


OPTIONS = {"causal": True, "step": step}


def make():
    import mlx.nn as nn

    return nn.GRU(4, 8)


def example():
    import mlx.core as mx

    return mx.random.normal((3, 6, 4), key=mx.random.key(0))


def is_sound():
    import mlx.core as mx

    model, x = make(), example()
    return mx.allclose(model(x), model(x, mx.zeros((3, 8))), atol=1e-5).item()
