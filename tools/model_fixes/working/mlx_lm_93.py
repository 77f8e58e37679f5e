"""GPT-2 added no position embedding to a token that it decoded with a cache."""

SOURCE = "https://github.com/ml-explore/mlx-lm/pull/93"
FRAMEWORK = "mlx"
BEFORE = ["mlx-lm==0.22.5", "mlx[cpu]==0.29.2", "transformers==4.57.1"]
AFTER = ["mlx-lm==0.23.0", "mlx[cpu]==0.29.2", "transformers==4.57.1"]


def make():
    from mlx_lm.models.gpt2 import Model, ModelArgs

    return Model(
        ModelArgs(
            model_type="gpt2",
            n_ctx=64,
            n_embd=16,
            n_head=2,
            n_layer=2,
            n_positions=64,
            layer_norm_epsilon=1e-5,
            vocab_size=32,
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

    model, tokens = make(), example()
    _, cache = step(model, tokens[:, :-1], None)
    last, _ = step(model, tokens[:, -1:], cache)
    return mx.allclose(last, model(tokens)[:, -1:], atol=1e-4).item()
