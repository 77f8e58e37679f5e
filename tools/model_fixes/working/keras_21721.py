"""MultiHeadAttention counted negative attention_axes on a tensor with one axis more."""

SOURCE = "https://github.com/keras-team/keras/pull/21721"
FRAMEWORK = "keras"
BEFORE = ["keras==3.11.3", "jax==0.6.2", "jaxlib==0.6.2"]
AFTER = ["keras==3.12.0", "jax==0.6.2", "jaxlib==0.6.2"]


def make(axis=-2):
    import keras

    layer = keras.layers.MultiHeadAttention(num_heads=2, key_dim=4, attention_axes=axis)
    layer.build((2, 3, 5, 4), (2, 3, 5, 4))
    return layer


def example():
    import numpy as np

    x = np.random.default_rng(0).normal(size=(2, 3, 5, 4)).astype("float32")
    return {"query": x, "value": x.copy()}


def is_sound():
    import numpy as np

    negative, positive = make(), make(axis=2)
    positive.set_weights(negative.get_weights())
    return np.allclose(negative(**example()), positive(**example()), atol=1e-5)
