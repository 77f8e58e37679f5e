"""The language models of eqx-zoo, mapped over a batch."""

from functools import partial
from typing import Any

import eqx_zoo
import jax

from tools.sweep.case import Builders, Case, drawn, real_places, words

SIZES = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 32}
SIZES |= {"num_hidden_layers": 2, "num_attention_heads": 2}


def mapped(model: Any, example: Any) -> Any:
    return jax.vmap(lambda sample: model(**sample))(example)


def step(model: Any, piece: Any, cache: Any) -> Any:
    if cache is None:
        cache = jax.vmap(lambda _: model.init_cache(12))(piece["input_ids"])
    return mapped(model, dict(piece, cache=cache))


def case(cls: Any, config: Any, **options: Any) -> Case:
    example = {"input_ids": words(), "attention_mask": real_places(2, 12)}
    return Case(lambda: cls(config, key=jax.random.key(drawn())), example, mapped, options)


def decoder(architecture: str, **own: Any) -> Case:
    settings = {"num_key_value_heads": 1, "head_dim": 8, "rms_norm_eps": 1e-6, "rope_theta": 1e4}
    settings |= dict.fromkeys(["tie_word_embeddings", "attention_bias", "qk_norm"], False)
    config = eqx_zoo.Config(architecture, **SIZES | settings | own, rope_scaling=None)
    return case(eqx_zoo.CausalLM, config, causal=True, step=step)


def encoder(architecture: str, **own: Any) -> Case:
    settings = {"max_position_embeddings": 64, "type_vocab_size": 2, "layer_norm_eps": 1e-6}
    return case(eqx_zoo.Encoder, eqx_zoo.EncoderConfig(architecture, **SIZES | settings | own))


def builders() -> Builders:
    return {
        "llama": partial(decoder, "LlamaForCausalLM"),
        "qwen2": partial(decoder, "Qwen2ForCausalLM", attention_bias=True),
        "qwen3": partial(decoder, "Qwen3ForCausalLM", qk_norm=True, tie_word_embeddings=True),
        "bert": partial(encoder, "BertModel"),
        "roberta": partial(encoder, "RobertaModel", pad_token_id=1, padding_aware_positions=True),
    }
