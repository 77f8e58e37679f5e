"""The language models of Tunix."""

import dataclasses
import importlib
from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import nnx
from tunix.models.gemma.model import AttentionType

from tools.sweep.case import Builders, Case, drawn, real_places, words

LENGTH = 12
# Given to each config that has a field of that name.
SIZES = {"num_layers": 2, "vocab_size": 64, "num_embed": 64, "embed_dim": 16, "hidden_dim": 32}
SIZES |= {"num_heads": 2, "head_dim": 8, "num_kv_heads": 1, "rope_theta": 10000, "norm_eps": 1e-6}
SIZES |= {"param_dtype": jnp.float32, "use_pre_ffw_norm": True}


def step(model: Any, piece: Any, cache: Any, is_kept: bool = True) -> Any:
    tokens = piece["tokens"]
    rows, count = tokens.shape
    if cache is None:
        zeros = jnp.zeros((rows, LENGTH, 1, 8))
        empty = {"k": zeros, "v": zeros, "end_index": jnp.zeros(rows, jnp.int32)}
        cache = {f"layer_{i}": dict(empty) for i in range(2)}, jnp.zeros((rows, 0), bool)
    real = jnp.concatenate([cache[1], piece["mask"] != 0], 1)
    places, keys = jnp.arange(real.shape[1])[-count:], LENGTH if is_kept else count
    seen = jnp.pad(real, ((0, 0), (0, keys - real.shape[1])))[:, None]
    seen &= jnp.arange(keys) <= places[:, None]
    logits, held = model(tokens, jnp.tile(places, (rows, 1)), cache[0] if is_kept else None, seen)
    return logits, (held, real)


def build(package: str, name: str, **own: Any) -> Case:
    module = importlib.import_module(f"tunix.models.{package}.model")
    fields = {each.name for each in dataclasses.fields(module.ModelConfig)}
    config = module.ModelConfig(**{key: x for key, x in SIZES.items() if key in fields} | own)
    return Case(
        lambda: getattr(module, name)(config, rngs=nnx.Rngs(drawn())),
        {"tokens": words(LENGTH), "mask": real_places(2, LENGTH)},
        lambda model, example: step(model, example, None, is_kept=False)[0],
        {"mask": "mask", "causal": True, "step": step},
    )


def builders() -> Builders:
    def gemma(is_second: bool, *kinds: Any, **own: Any) -> Any:
        norms = {"use_post_attn_norm": is_second, "use_post_ffw_norm": is_second}
        return partial(build, "gemma", "Transformer", attention_types=kinds, **norms, **own)

    whole, sliding = AttentionType.GLOBAL, AttentionType.LOCAL_SLIDING
    return {
        "llama3": partial(build, "llama3", "Llama3"),
        "qwen2": partial(build, "qwen2", "Qwen2"),
        "qwen3": partial(build, "qwen3", "Qwen3"),
        "qwen3-moe": partial(build, "qwen3", "Qwen3", num_experts=4, num_experts_per_tok=2),
        "gemma": gemma(False, whole, whole, final_logit_softcap=None),
        "gemma2": gemma(True, sliding, whole, final_logit_softcap=30.0, sliding_window_size=8),
        "gemma3": partial(build, "gemma3", "Gemma3", sliding_window_size=8),
    }
