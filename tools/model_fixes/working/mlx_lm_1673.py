"""Llama 4's chunked cache trimmed away real tokens and kept its unused room."""

SOURCE = "https://github.com/ml-explore/mlx-lm/pull/1673"
FRAMEWORK = "mlx"
BEFORE = ["mlx-lm==0.31.3", "mlx[cpu]==0.32.2", "transformers==5.7.0"]
AFTER = ["mlx-lm==0.32.0", "mlx[cpu]==0.32.2", "transformers==5.7.0"]


def make():
    from mlx_lm.models.llama4 import Model, ModelArgs

    text = {
        "model_type": "llama4_text",
        "attention_bias": False,
        "attention_chunk_size": 4,
        "head_dim": 8,
        "hidden_size": 16,
        "interleave_moe_layer_step": 2,
        "intermediate_size": 16,
        "intermediate_size_mlp": 32,
        "max_position_embeddings": 64,
        "num_attention_heads": 2,
        "num_experts_per_tok": 1,
        "num_hidden_layers": 4,
        "num_key_value_heads": 1,
        "num_local_experts": 2,
        "rms_norm_eps": 1e-5,
        "rope_scaling": None,
        "rope_theta": 1e4,
        "use_qk_norm": True,
        "vocab_size": 32,
    }
    return Model(ModelArgs(model_type="llama4", text_config=text))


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
