"""The loss of an activity regularizer grew with the size of the batch."""

SOURCE = "https://github.com/keras-team/keras/pull/22021"
FRAMEWORK = "keras"
BEFORE = ["keras==3.13.2", "jax==0.10.2", "jaxlib==0.10.2"]
AFTER = ["keras==3.14.0", "jax==0.10.2", "jaxlib==0.10.2"]


def make():
    import keras

    layer = keras.layers.Dense(5, activity_regularizer="l2")
    layer.build((3, 4))
    return layer


def example():
    import numpy as np

    return np.random.default_rng(0).normal(size=(3, 4)).astype("float32")


def is_sound():
    import numpy as np

    layer, x = make(), example()
    layer(x)
    once = sum(layer.losses)
    layer(np.concatenate([x, x]))
    return np.allclose(sum(layer.losses), once)
