"""Recurrent cells dropped their state at the rate of dropout, not of recurrent_dropout."""

SOURCE = "https://github.com/keras-team/keras/pull/19397"
FRAMEWORK = "keras"
BEFORE = ["keras==3.1.1", "jax==0.4.38", "jaxlib==0.4.38", "packaging==26.4"]
AFTER = ["keras==3.2.1", "jax==0.4.38", "jaxlib==0.4.38", "packaging==26.4"]


def make():
    import keras

    layer = keras.layers.LSTM(8, recurrent_dropout=0.5, return_sequences=True)
    layer.build((3, 6, 4))
    return layer


def example():
    import numpy as np

    return np.random.default_rng(0).normal(size=(3, 6, 4)).astype("float32")


def is_sound():
    import numpy as np

    layer, x = make(), example()
    return not np.allclose(layer(x, training=True), layer(x, training=False), atol=1e-5)
