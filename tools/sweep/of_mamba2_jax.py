"""Mamba 2 in Flax NNX, for text and for forecasts."""

from typing import Any

import mamba2_jax
from flax import nnx

from tools.sweep.case import Builders, Case, drawn, noise, words


def step(model: Any, piece: Any, cache: Any) -> Any:
    output = model(*piece, cache=cache)
    return output["logits"], output["cache"]


def builders() -> Builders:
    def language() -> Any:
        sizes = {"vocab_size": 64, "hidden_size": 16, "state_size": 8, "head_dim": 8}
        config = mamba2_jax.Mamba2Config(**sizes, chunk_size=4, num_hidden_layers=2)
        return mamba2_jax.Mamba2ForCausalLM(config, rngs=nnx.Rngs(drawn()))

    def forecaster() -> Any:
        sizes = {"forecast_horizon": 3, "d_state": 8, "headdim": 8, "chunk_size": 4}
        return mamba2_jax.Mamba2Forecaster(3, 16, 2, **sizes, rngs=nnx.Rngs(drawn()))

    def logits(model: Any, example: Any) -> Any:
        return step(model, example, None)[0]

    options = {"causal": True, "step": step}
    return {
        "Mamba2ForCausalLM": lambda: Case(language, (words(),), logits, options),
        "Mamba2Forecaster": lambda: Case(forecaster, (noise(2, 12, 3),)),
    }
