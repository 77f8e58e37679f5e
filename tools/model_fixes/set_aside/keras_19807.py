"""LayerNormalization left rms_scaling out of its config, so it came back as another norm."""

SOURCE = "https://github.com/keras-team/keras/pull/19807"
FRAMEWORK = "keras"
BEFORE = ["keras==3.3.3", "jax==0.4.38", "jaxlib==0.4.38", "packaging==26.4"]
AFTER = ["keras==3.4.1", "jax==0.4.38", "jaxlib==0.4.38", "packaging==26.4"]


def make():
    import keras

    layer = keras.layers.LayerNormalization(rms_scaling=True)
    layer.build((3, 5, 8))
    return layer


def example():
    import numpy as np

    return np.random.default_rng(0).normal(size=(3, 5, 8)).astype("float32")


def is_sound():
    import numpy as np

    layer, x = make(), example()
    return np.allclose(type(layer).from_config(layer.get_config())(x), layer(x), atol=1e-5)
