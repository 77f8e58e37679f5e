"""Under autocast, Llama worked out its rotary angles in bfloat16, where neighbouring positions
above 256 coincide.
"""

SOURCE = "https://github.com/huggingface/transformers/pull/29285"
FRAMEWORK = "torch"
BEFORE = ["transformers==4.38.1"]
AFTER = ["transformers==4.38.2"]
OPTIONS = {"half": True}


def make():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        intermediate_size=37,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return LlamaForCausalLM(config)


def example():
    import torch

    return {"input_ids": torch.randint(3, 99, (2, 300))}


def is_sound():
    import torch

    torch.manual_seed(0)
    rotary = make().model.layers[0].self_attn.rotary_emb
    x, positions = torch.zeros(1, 2, 300, 8), torch.arange(300)[None]
    with torch.autocast("cpu", torch.bfloat16):
        cosines = rotary(x, positions)[0]
    return torch.allclose(cosines.float(), rotary(x, positions)[0], atol=0.02)
