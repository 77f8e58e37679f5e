"""Gemma ignored its sliding window wherever it took the fused attention."""

SOURCE = "https://github.com/keras-team/keras-hub/pull/2187"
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
BEFORE = ["keras-hub==0.19.3", *REST]
AFTER = ["keras-hub==0.20.0", *REST]
OPTIONS = {"mask": "padding_mask", "causal": True}


def skip_public_names():
    """The package's __init__ imports every preprocessor, and some of those TensorFlow."""
    import sys
    from importlib.util import find_spec, module_from_spec

    if "keras_hub" not in sys.modules:
        sys.modules["keras_hub"] = module_from_spec(find_spec("keras_hub"))


def make():
    skip_public_names()
    from keras_hub.src.models.gemma.gemma_backbone import GemmaBackbone

    return GemmaBackbone(
        vocabulary_size=32,
        num_layers=2,
        num_query_heads=4,
        num_key_value_heads=2,
        head_dim=4,
        hidden_dim=16,
        intermediate_dim=32,
        use_sliding_window_attention=True,
        sliding_window_size=3,
    )


def example():
    import numpy as np

    tokens = np.array([[5, 9, 2, 17, 30, 4, 11, 23], [7, 1, 28, 13, 6, 19, 3, 10]], "int32")
    real = np.array([[1] * 8, [1] * 6 + [0] * 2], "int32")
    return {"token_ids": tokens * real, "padding_mask": real}


def is_sound():
    import numpy as np

    block = make().transformer_layers[0]  # every other block has the window
    x = np.random.default_rng(0).normal(size=(2, 8, 16)).astype("float32")
    changed = np.concatenate([-x[:, :1], x[:, 1:]], axis=1)
    return np.allclose(block(x)[:, 3:], block(changed)[:, 3:], atol=1e-5)
