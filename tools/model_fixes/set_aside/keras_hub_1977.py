"""TransformerEncoder skipped its residuals, norms and MLP when asked for attention scores."""

SOURCE = "https://github.com/keras-team/keras-hub/pull/1977"
FRAMEWORK = "keras"
# --no-deps, since keras-hub asks for TensorFlow, which only its preprocessing uses.
REST = [
    "--no-deps",
    "keras==3.10.0",
    "jax==0.6.2",
    "jaxlib==0.6.2",
    "absl-py==2.5.1",
    "h5py==3.16.0",
    "markdown-it-py==4.4.0",
    "mdurl==0.1.2",
    "ml-dtypes==0.7.0",
    "namex==0.1.0",
    "opt-einsum==3.4.0",
    "optree==0.20.0",
    "packaging==26.4",
    "pygments==2.21.1",
    "regex==2026.12.32",
    "rich==15.0.0",
    "scipy==1.17.1",
    "typing-extensions==4.16.0",
]
BEFORE = ["keras-hub==0.17.0", *REST]
AFTER = ["keras-hub==0.18.1", *REST]
OPTIONS = {"mask": "padding_mask"}


def skip_public_names():
    """The package's __init__ imports every preprocessor, and some of those TensorFlow."""
    import sys
    from importlib.util import find_spec, module_from_spec

    if "keras_hub" not in sys.modules:
        sys.modules["keras_hub"] = module_from_spec(find_spec("keras_hub"))


def make():
    skip_public_names()
    from keras_hub.src.layers.modeling.transformer_encoder import TransformerEncoder

    layer = TransformerEncoder(intermediate_dim=16, num_heads=2)
    layer.build((2, 6, 8))
    return layer


def example():
    import numpy as np

    x = np.random.default_rng(0).normal(size=(2, 6, 8)).astype("float32")
    real = np.array([[1] * 6, [1] * 4 + [0] * 2], "int32")
    return {"inputs": x, "padding_mask": real, "return_attention_scores": True}


def is_sound():
    import numpy as np

    layer, inputs = make(), example()
    plain = layer(**inputs | {"return_attention_scores": False})
    return np.allclose(layer(**inputs)[0], plain, atol=1e-5)
