"""Mixtral's loss for balancing its experts counted padding tokens."""

SOURCE = "https://github.com/huggingface/transformers/pull/28517"
FRAMEWORK = "torch"
BEFORE = ["transformers==4.37.2"]
AFTER = ["transformers==4.38.1"]


def make():
    from transformers import MixtralConfig, MixtralForCausalLM

    config = MixtralConfig(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        intermediate_size=37,
        num_attention_heads=4,
        num_key_value_heads=2,
        num_local_experts=4,
        output_router_logits=True,
    )
    return MixtralForCausalLM(config)


def example():
    import torch

    input_ids, mask = torch.randint(3, 99, (2, 7)), torch.ones(2, 7, dtype=torch.long)
    mask[0, 4:] = 0
    labels = input_ids.masked_fill(mask == 0, -100)
    return {"input_ids": input_ids, "attention_mask": mask, "labels": labels}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    first = model(**inputs).aux_loss
    inputs["input_ids"][0, 4:] = 1
    return torch.allclose(first, model(**inputs).aux_loss, atol=1e-6)
