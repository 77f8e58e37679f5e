"""Gemma 4's layers that share keys and values had projections for them that nothing used."""

SOURCE = "https://github.com/ml-explore/mlx-lm/pull/1158"
FRAMEWORK = "mlx"
BEFORE = ["mlx-lm==0.31.2", "mlx[cpu]==0.31.2", "transformers==5.7.0"]
AFTER = ["mlx-lm==0.31.3", "mlx[cpu]==0.31.2", "transformers==5.7.0"]


def make():
    from mlx_lm.models.gemma4_text import Model, ModelArgs

    return Model(
        ModelArgs(
            model_type="gemma4_text",
            hidden_size=16,
            num_hidden_layers=4,
            intermediate_size=32,
            num_attention_heads=2,
            head_dim=8,
            global_head_dim=16,
            vocab_size=32,
            vocab_size_per_layer_input=32,
            num_kv_shared_layers=2,
            hidden_size_per_layer_input=8,
            sliding_window=4,
            sliding_window_pattern=2,
        )
    )


def example():
    import mlx.core as mx

    return mx.array([[5, 9, 2, 17, 30, 4, 11, 23], [7, 1, 28, 13, 6, 19, 3, 10]])


def step(model, piece, cache):
    from mlx_lm.models.cache import make_prompt_cache

    cache = make_prompt_cache(model) if cache is None else cache
    return model(piece, cache=cache), cache


OPTIONS = {"causal": True, "step": step}


def is_sound():
    import mlx.core as mx
    import mlx.nn as nn
    from mlx.utils import tree_flatten

    model = make()
    gradients = nn.value_and_grad(model, lambda: model(example()).square().mean())()[1]
    return all(mx.any(gradient != 0).item() for _, gradient in tree_flatten(gradients))
