"""The backbones of KerasHub, and a few of its language models with their caches."""

import inspect
from functools import partial
from typing import Any

import keras
import keras.src.backend.common.masking
import numpy as np

from tools.sweep.case import Builders, Case, noise, real_places, words

# KerasHub 0.32 imports these from where they were before Keras 3.16.
for moved in ("get_keras_mask", "set_keras_mask"):
    setattr(keras.src.backend, moved, getattr(keras.src.backend.common.masking, moved))

from keras_hub import models  # noqa: E402

# Given to each backbone that has an argument of one of these names.
SIZES = {
    "vocabulary_size vocab_size max_sequence_length": 64,
    "hidden_dim intermediate_dim embedding_dim mlp_dim moe_intermediate_dim embed_dim": 16,
    "num_layers num_heads num_query_heads num_attention_heads top_k": 2,
    "num_key_value_heads": 1,
    "head_dim head_size patch_size bucket_size sliding_window sliding_window_size": 8,
    "num_experts": 4,
    "image_shape": (32, 32, 3),
    "dropout": 0.1,
}
ENCODERS = "Albert Bert DebertaV3 DistilBert Electra FNet Roberta RoformerV2"
DECODERS = "Bloom Falcon Gemma GPT2 GPTNeoX Llama Mistral Mixtral OPT Phi3 Qwen Qwen3 Qwen3Moe"
OTHERS = {
    "Bart": {},
    "T5": {},
    "ViT": {},
    "DeiT": {},
    "DINOV2": {},
    "DenseNet": {"stackwise_num_repeats": [1, 1], "growth_rate": 8},
    "ResNet": {"input_conv_filters": [64], "input_conv_kernel_sizes": [3]}
    | {"stackwise_num_filters": [64, 16], "stackwise_num_blocks": [1, 1]}
    | {"stackwise_num_strides": [1, 2], "block_type": "basic_block"},
}


def backbone(name: str) -> Any:
    cls = getattr(models, f"{name}Backbone")
    taken = inspect.signature(cls.__init__).parameters
    sizes = {key: size for keys, size in SIZES.items() for key in keys.split() if key in taken}
    return cls(**sizes | OTHERS.get(name, {}))


def build(name: str) -> Case:
    inputs = backbone(name).input
    if not isinstance(inputs, dict):
        return Case(partial(backbone, name), (noise(2, 32, 32, 3),))

    def fitting(key: str) -> Any:
        length = 9 if key.startswith("decoder") else 12
        if key.endswith("mask"):
            return real_places(2, length).astype(np.int32)
        if key in ("images", "pixel_values"):
            return noise(2, 32, 32, 3)
        return words(length) * (key != "segment_ids")

    options = {"causal": True} if name in DECODERS.split() else {}
    return Case(partial(backbone, name), ({key: fitting(key) for key in inputs},), options=options)


def step(model: Any, piece: Any, cache: Any) -> Any:
    ids, heads = piece[0]["token_ids"], getattr(model.backbone, "num_key_value_heads", 2)
    held, index = cache or (keras.ops.zeros((len(ids), 2, 2, 12, heads, 8)), 0)
    logits, _, held = model.call_with_cache(ids, held, index)
    return logits, (held, index + ids.shape[1])


def with_cache(name: str) -> Case:
    """Without padding, since `call_with_cache` takes no mask."""
    cls = getattr(models, f"{name}CausalLM")
    return Case(
        lambda: cls(backbone=backbone(name), preprocessor=None),
        ({"token_ids": words(), "padding_mask": np.ones((2, 12), np.int32)},),
        options={"causal": True, "step": step},
    )


def builders() -> Builders:
    names = (*ENCODERS.split(), *DECODERS.split(), *OTHERS)
    return {name: partial(build, name) for name in names} | {
        f"{name}CausalLM": partial(with_cache, name) for name in ("GPT2", "Gemma", "Llama")
    }
