"""InstanceNorm took its statistics in float16, where they overflow."""

SOURCE = "https://github.com/ml-explore/mlx/pull/4230"
FRAMEWORK = "mlx"
BEFORE = ["mlx[cpu]==0.32.1"]
AFTER = ["mlx[cpu]==0.32.2"]
OPTIONS = {"half": True}


def make():
    import mlx.nn as nn

    return nn.InstanceNorm(4, affine=True)


def example():
    import mlx.core as mx

    return mx.random.normal((2, 8, 8, 4), key=mx.random.key(0))


def is_sound():
    import mlx.core as mx

    model, x = make(), 300 * example()
    exact = model(x)
    model.set_dtype(mx.float16)
    return mx.allclose(model(x.astype(mx.float16)), exact, atol=0.05).item()
