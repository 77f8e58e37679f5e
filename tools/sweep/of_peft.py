"""Each of peft's methods, on a small Llama."""

import copy
from functools import partial
from typing import Any

import peft
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from tools.sweep.case import Builders, Case, first_that_runs, real_places

# Given to each config that has a field of that name.
SETTINGS = {
    "task_type": "CAUSAL_LM",
    "target_modules": ["q_proj", "v_proj"],
    "feedforward_modules": [],
    "r": 4,
    "num_virtual_tokens": 3,
    "encoder_hidden_size": 16,
    "total_step": 10,
    "block_size": 8,
    "oft_block_size": 0,
    "n_frequency": 16,
    "vector_length": 8,
    "group_size": 8,
    "adapter_len": 2,
    "adapter_layers": 1,
}


def build(config: Any, **more: Any) -> Case:
    settings = {key: each for key, each in SETTINGS.items() if key in config.__dataclass_fields__}
    settings |= more
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32}

    # Each instance starts from the same weights, as it would from pretrained ones.
    base = LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=2, num_attention_heads=2))

    def make() -> Any:
        return peft.get_peft_model(copy.deepcopy(base), config(**settings))

    words = {"input_ids": torch.randint(3, 60, (2, 6))}
    mask = {"attention_mask": torch.from_numpy(real_places(2, 6)).long()}
    tasks = {"task_ids": torch.zeros(2, dtype=torch.long)}
    return first_that_runs(make, [words | mask, words | mask | tasks, words, words | tasks])


def builders() -> Builders:
    methods = peft.PEFT_TYPE_TO_CONFIG_MAPPING.items()
    return {kind.value.lower(): partial(build, config) for kind, config in methods} | {
        "adaption_prompt": partial(build, peft.AdaptionPromptConfig, target_modules="self_attn"),
        "trainable_tokens": partial(
            build, peft.TrainableTokensConfig, target_modules=None, token_indices=[3, 4]
        ),
        "dora": partial(build, peft.LoraConfig, use_dora=True, lora_dropout=0.1),
        "lora-with-head": partial(build, peft.LoraConfig, modules_to_save=["lm_head"]),
    }
