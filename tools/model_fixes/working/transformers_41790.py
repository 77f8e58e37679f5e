"""The convolution layers of LFM2 did not mask out left padding."""

SOURCE = "https://github.com/huggingface/transformers/pull/41790"
FRAMEWORK = "torch"
BEFORE = ["transformers==4.57.6"]
AFTER = ["transformers==5.0.0"]


def make():
    from transformers import Lfm2Config, Lfm2ForCausalLM

    config = Lfm2Config(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        intermediate_size=37,
        num_attention_heads=4,
        num_key_value_heads=2,
        layer_types=["conv", "full_attention"],
    )
    return Lfm2ForCausalLM(config)


def example():
    import torch

    mask = torch.ones(2, 7, dtype=torch.long)
    mask[0, :3] = 0
    return {"input_ids": torch.randint(3, 99, (2, 7)), "attention_mask": mask}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    padded = model(**inputs).logits[0, 3:]
    alone = model(inputs["input_ids"][:1, 3:]).logits[0]
    return torch.allclose(padded, alone, atol=1e-5)
