"""A layer made with trainable=False still gave its weights out as trainable variables."""

SOURCE = "https://github.com/keras-team/keras/commit/471edf24d9aa769797efdcdc112de9a3e260032d"
FRAMEWORK = "keras"
BEFORE = ["keras==3.1.1", "jax==0.4.38", "jaxlib==0.4.38", "packaging==26.4"]
AFTER = ["keras==3.2.1", "jax==0.4.38", "jaxlib==0.4.38", "packaging==26.4"]


def make():
    import keras

    frozen = keras.layers.Dense(8, activation="tanh", trainable=False)
    return keras.Sequential([keras.Input((4,)), frozen, keras.layers.Dense(2)])


def example():
    import numpy as np

    return np.random.default_rng(0).normal(size=(3, 4)).astype("float32")


def is_sound():
    import numpy as np

    model = make()
    kernel = np.array(model.layers[0].kernel)
    model.compile("sgd", "mse")
    model.fit(example(), np.ones((3, 2)), verbose=0)
    return np.array_equal(model.layers[0].kernel, kernel)
