"""A layer lost the padding mask of an input that it cast to its own dtype."""

SOURCE = "https://github.com/keras-team/keras/pull/21946"
FRAMEWORK = "keras"
BEFORE = ["keras==3.13.2", "jax==0.10.2", "jaxlib==0.10.2"]
AFTER = ["keras==3.14.0", "jax==0.10.2", "jaxlib==0.10.2"]
OPTIONS = {"mask": "inputs"}


def make():
    import keras

    embedding = keras.layers.Embedding(32, 8, mask_zero=True, dtype="mixed_float16")
    pool = keras.layers.GlobalAveragePooling1D()
    return keras.Sequential(
        [keras.Input((None,), dtype="int32"), embedding, keras.layers.Dense(4), pool]
    )


def example():
    import numpy as np

    return {"inputs": np.array([[5, 9, 2, 17, 30, 4], [7, 1, 28, 13, 0, 0]], "int32")}


def is_sound():
    import numpy as np

    model, tokens = make(), example()["inputs"]
    return np.allclose(model(tokens)[1], model(tokens[:, :4])[1], atol=1e-5)
