"""RotaryPositionalEmbedding turned a half-precision input into float32."""

SOURCE = "https://github.com/patrick-kidger/equinox/pull/836"
FRAMEWORK = "equinox"
BEFORE = ["equinox==0.11.5", "jax==0.4.33", "jaxlib==0.4.33"]
AFTER = ["equinox==0.11.6", "jax==0.4.33", "jaxlib==0.4.33"]


def call(model, x):
    import jax

    return jax.vmap(model)(x)


OPTIONS = {"call": call, "half": True}


def make():
    import equinox as eqx

    return eqx.nn.RotaryPositionalEmbedding(8)


def example():
    import jax

    return jax.random.normal(jax.random.key(0), (3, 6, 8))


def is_sound():
    return call(make(), example().astype("float16")).dtype == "float16"
