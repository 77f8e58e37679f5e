"""Dynamic RoPE kept the frequencies of a long sequence for the short ones that came after it."""

SOURCE = "https://github.com/huggingface/transformers/pull/46624"
FRAMEWORK = "torch"
BEFORE = ["transformers==5.12.1"]
AFTER = ["transformers==5.13.1"]


def make():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        intermediate_size=37,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=16,
        rope_parameters={"rope_type": "dynamic", "factor": 4.0, "rope_theta": 10000.0},
    )
    return LlamaForCausalLM(config)


def example():
    import torch

    return {"input_ids": torch.randint(3, 99, (2, 7))}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    first = model(**inputs).logits
    model(torch.randint(3, 99, (2, 40)))
    return torch.equal(first, model(**inputs).logits)
