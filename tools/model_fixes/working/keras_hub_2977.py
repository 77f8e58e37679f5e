"""Falcon lost its ALiBi bias when it decoded a single token with a cache."""

SOURCE = "https://github.com/keras-team/keras-hub/pull/2977"
FRAMEWORK = "keras"
# --no-deps, since keras-hub asks for TensorFlow, which only its preprocessing uses.
REST = [
    "--no-deps",
    "keras==3.15.1",
    "jax==0.10.2",
    "jaxlib==0.10.2",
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
    "tokenizers==0.22.1",
]
BEFORE = ["keras-hub==0.31.1", *REST]
AFTER = ["keras-hub==0.32.0", *REST]


def skip_public_names():
    """The package's __init__ imports every preprocessor, and some of those TensorFlow."""
    import sys
    from importlib.util import find_spec, module_from_spec

    if "keras_hub" not in sys.modules:
        sys.modules["keras_hub"] = module_from_spec(find_spec("keras_hub"))


def make():
    skip_public_names()
    from keras_hub.src.models.falcon.falcon_backbone import FalconBackbone
    from keras_hub.src.models.falcon.falcon_causal_lm import FalconCausalLM

    backbone = FalconBackbone(
        vocabulary_size=32, num_layers=2, num_attention_heads=2, hidden_dim=16, intermediate_dim=32
    )
    return FalconCausalLM(backbone, preprocessor=None)


def example():
    import numpy as np

    tokens = np.array([[5, 9, 2, 17, 30, 4, 11, 23], [7, 1, 28, 13, 6, 19, 3, 10]], "int32")
    return {"token_ids": tokens, "padding_mask": np.ones_like(tokens)}


def step(model, piece, cache):
    """Token by token, as generate() decodes."""
    from keras import ops

    tokens, outputs = piece["token_ids"], []
    room = ops.zeros((tokens.shape[0], 2, 2, 1, 2, 8), model.compute_dtype)
    for i in range(tokens.shape[1]):
        cache = room if cache is None else ops.concatenate([cache, room], axis=3)
        logits, _, cache = model.call_with_cache(tokens[:, i : i + 1], cache, cache.shape[3] - 1)
        outputs.append(logits)
    return ops.concatenate(outputs, axis=1), cache


OPTIONS = {"mask": "padding_mask", "causal": True, "step": step}


def is_sound():
    import numpy as np

    model, inputs = make(), example()
    _, cache = step(model, {"token_ids": inputs["token_ids"][:, :-1]}, None)
    last, _ = step(model, {"token_ids": inputs["token_ids"][:, -1:]}, cache)
    return np.allclose(last, model(inputs)[:, -1:], atol=1e-5)
