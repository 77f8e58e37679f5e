"""Doge attended to later tokens under SDPA when the batch had no padding."""

SOURCE = "https://github.com/huggingface/transformers/pull/48821"
FRAMEWORK = "torch"
BEFORE = ["transformers==5.17.0"]
AFTER = ["transformers==5.18.0"]


def make():
    from transformers import DogeConfig, DogeForCausalLM

    config = DogeConfig(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        intermediate_size=37,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return DogeForCausalLM(config)


def example():
    import torch

    return {"input_ids": torch.randint(3, 99, (2, 7))}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    first = model(**inputs).logits
    inputs["input_ids"][:, -1] = 1
    return torch.allclose(first[:, :-1], model(**inputs).logits[:, :-1], atol=1e-6)
