"""Llama lost its causal mask under SDPA when it was asked for the attention weights."""

SOURCE = "https://github.com/huggingface/transformers/pull/30652"
FRAMEWORK = "torch"
BEFORE = ["transformers==4.40.2"]
AFTER = ["transformers==4.41.2"]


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

    return {"input_ids": torch.randint(3, 99, (2, 7)), "output_attentions": True}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    first = model(**inputs).logits
    inputs["input_ids"][:, -1] = 1
    return torch.allclose(first[:, :-1], model(**inputs).logits[:, :-1], atol=1e-6)
