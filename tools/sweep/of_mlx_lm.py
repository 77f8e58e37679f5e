"""The language models of mlx-lm."""

import dataclasses
import importlib
from functools import partial
from typing import Any

from mlx_lm.models.cache import make_prompt_cache

from tools.sweep.case import Builders, Case, words

# Given to each config that has a field of one of these names.
SIZES = {
    "vocab_size": 64,
    "hidden_size n_embd intermediate_size n_inner moe_intermediate_size block_dim": 32,
    "shared_expert_intermediate_size": 32,
    "num_hidden_layers n_layer num_attention_heads n_head num_heads num_experts_per_tok": 2,
    "num_key_value_heads sliding_window_pattern mamba_expand": 2,
    "head_dim kv_lora_rank q_lora_rank v_head_dim query_pre_attn_scalar": 16,
    "qk_rope_head_dim qk_nope_head_dim state_size mamba_d_state sliding_window": 8,
    "num_experts num_local_experts n_routed_experts conv_kernel mamba_d_conv time_step_rank": 4,
    "n_shared_experts first_k_dense_replace n_group topk_group decoder_sparse_step n_groups": 1,
    "max_position_embeddings n_positions n_ctx": 1024,
    "rms_norm_eps layer_norm_eps layer_norm_epsilon norm_eps": 1e-5,
    "rope_theta rotary_emb_base": 10000.0,
    "partial_rotary_factor rotary_pct": 0.5,
    "routed_scaling_factor logits_scaling attention_multiplier": 1.0,
    "embedding_multiplier residual_multiplier": 1.0,
    "norm_topk_prob use_conv_bias": True,
}
# Given only to one that has no default for it.
REQUIRED = {"mlp_only_layers": [], "rope_scaling": None}
PLAIN = (
    "llama qwen2 qwen3 qwen2_moe qwen3_moe gemma gemma2 gemma3_text mixtral phi phi3 gpt2 gpt_neox "
    "gpt_bigcode starcoder2 stablelm olmo2 olmoe cohere cohere2 granite glm4 deepseek_v3 gpt_oss "
    "smollm3 mamba"
)
OWN = {
    "mamba2": {"num_heads": 4, "intermediate_size": 64, "time_step_limit": (0.0, 100.0)},
    "jamba": {"attn_layer_offset": 1, "attn_layer_period": 2}
    | {"expert_layer_offset": 1, "expert_layer_period": 2},
    "lfm2": {"conv_L_cache": 3, "block_ff_dim": 32, "block_multiple_of": 8}
    | {"block_ffn_dim_multiplier": 1.0, "full_attn_idxs": [1]},
    "recurrent_gemma": {"conv1d_width": 4, "logits_soft_cap": 30.0, "attention_window_size": 8}
    | {"block_types": ["recurrent", "attention"], "num_key_value_heads": 1},
}


def step(model: Any, piece: Any, cache: Any) -> Any:
    cache = make_prompt_cache(model) if cache is None else cache
    return model(*piece, cache=cache), cache


def build(name: str) -> Case:
    module = importlib.import_module(f"mlx_lm.models.{name}")
    settings = {key: value for keys, value in SIZES.items() for key in keys.split()}
    for each in dataclasses.fields(module.ModelArgs):
        if each.default is each.default_factory:  # It has neither.
            settings.setdefault(each.name, REQUIRED.get(each.name, False))
    settings |= {"model_type": name} | OWN.get(name, {})

    def make() -> Any:
        return module.Model(module.ModelArgs.from_dict(settings))

    return Case(make, (words(),), options={"causal": True, "step": step})


def builders() -> Builders:
    return {name: partial(build, name) for name in (*PLAIN.split(), *OWN)}
