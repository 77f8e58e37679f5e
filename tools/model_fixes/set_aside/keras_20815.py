"""BatchNormalization counted too few real places under a mask with an axis of one."""

SOURCE = "https://github.com/keras-team/keras/pull/20815"
FRAMEWORK = "keras"
BEFORE = ["keras==3.8.0", "jax==0.6.2", "jaxlib==0.6.2"]
AFTER = ["keras==3.9.0", "jax==0.6.2", "jaxlib==0.6.2"]
OPTIONS = {"mask": "mask"}


def make():
    import keras

    layer = keras.layers.BatchNormalization()
    layer.build((2, 6, 3, 4))
    return layer


def example():
    import numpy as np

    x = np.random.default_rng(0).normal(size=(2, 6, 3, 4)).astype("float32")
    real = np.array([[True] * 6, [True] * 4 + [False] * 2])
    return {"inputs": x, "mask": real[:, :, None]}


def is_sound():
    import numpy as np

    x, mask = example().values()
    narrow = make()(x, mask=mask, training=True)
    return np.allclose(narrow, make()(x, mask=mask.repeat(3, axis=2), training=True), atol=1e-5)
