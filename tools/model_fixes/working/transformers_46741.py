"""Bamba dropped its recurrent state when several tokens at once followed a filled cache."""

SOURCE = "https://github.com/huggingface/transformers/pull/46741"
FRAMEWORK = "torch"
BEFORE = ["transformers==5.12.1"]
AFTER = ["transformers==5.13.1"]


def make():
    from transformers import BambaConfig, BambaForCausalLM

    config = BambaConfig(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        intermediate_size=37,
        num_attention_heads=4,
        num_key_value_heads=2,
        attn_layer_indices=[1],
        mamba_n_heads=8,
        mamba_d_state=8,
        mamba_chunk_size=16,
    )
    return BambaForCausalLM(config)


def example():
    import torch

    return {"input_ids": torch.randint(3, 99, (2, 7))}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, tokens = make().eval(), example()["input_ids"]
    with torch.no_grad():
        whole = model(tokens).logits
        cache = model(tokens[:, :4], use_cache=True).past_key_values
        positions = torch.arange(4, 7).expand(2, -1)
        rest = model(tokens[:, 4:], position_ids=positions, past_key_values=cache, use_cache=True)
    return torch.allclose(whole[:, 4:], rest.logits, atol=1e-5)
