"""Mamba ignored the attention mask, so left padding ran into the state of the real tokens."""

SOURCE = "https://github.com/huggingface/transformers/pull/32677"
FRAMEWORK = "torch"
BEFORE = ["transformers==4.44.2"]
AFTER = ["transformers==4.45.2"]


def make():
    from transformers import MambaConfig, MambaForCausalLM

    config = MambaConfig(vocab_size=99, hidden_size=32, num_hidden_layers=2, state_size=8)
    return MambaForCausalLM(config)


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
