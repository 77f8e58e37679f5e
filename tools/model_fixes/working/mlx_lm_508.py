"""LongCat Flash also ran its first expert on the tokens routed to an identity expert."""

SOURCE = "https://github.com/ml-explore/mlx-lm/pull/508"
FRAMEWORK = "mlx"
BEFORE = ["mlx-lm==0.28.1", "mlx[cpu]==0.29.2", "transformers==4.57.1"]
AFTER = ["mlx-lm==0.28.2", "mlx[cpu]==0.29.2", "transformers==4.57.1"]


def make():
    from mlx_lm.models.longcat_flash import Model, ModelArgs

    return Model(
        ModelArgs(
            model_type="longcat_flash",
            attention_method="MLA",
            zero_expert_type="identity",
            hidden_size=16,
            ffn_hidden_size=32,
            moe_topk=2,
            expert_ffn_hidden_size=16,
            n_routed_experts=4,
            zero_expert_num=2,
            num_layers=2,
            vocab_size=32,
            max_position_embeddings=64,
            num_attention_heads=2,
            kv_lora_rank=8,
            q_lora_rank=8,
            qk_rope_head_dim=4,
            qk_nope_head_dim=4,
            v_head_dim=8,
            routed_scaling_factor=1.0,
            rms_norm_eps=1e-5,
            rope_theta=1e4,
            mla_scale_q_lora=True,
            mla_scale_kv_lora=True,
            attention_bias=False,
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

    experts = make().layers[0].mlp
    experts.router.e_score_correction_bias = mx.array([0.0, 0, 0, 0, 9, 9])  # only identities
    x = mx.random.normal((2, 3, 16))
    return mx.allclose(
        experts(x), x * experts.router(x)[1].sum(-1, keepdims=True), atol=1e-5
    ).item()
