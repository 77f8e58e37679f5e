"""LayerNorm took its variance in float16, where it overflows."""

SOURCE = "https://github.com/patrick-kidger/equinox/pull/876"
FRAMEWORK = "equinox"
BEFORE = ["equinox==0.11.7", "jax==0.4.33", "jaxlib==0.4.33"]
AFTER = ["equinox==0.11.8", "jax==0.4.33", "jaxlib==0.4.33"]


def call(model, x):
    import jax

    return jax.vmap(model)(x)


OPTIONS = {"call": call, "half": True}


def make():
    import equinox as eqx

    return eqx.nn.LayerNorm(16)


def example():
    import jax

    return jax.random.normal(jax.random.key(0), (3, 16))


def is_sound():
    import jax
    import numpy as np

    model, x = make(), 1000 * example()
    half = jax.tree.map(lambda weight: weight.astype("float16"), model)
    return np.allclose(call(half, x.astype("float16")), call(model, x), atol=0.05)
