"""Mamba2 without its CUDA kernels carried the state wrongly from one chunk of a sequence to the
next.
"""

SOURCE = "https://github.com/huggingface/transformers/pull/35154"
FRAMEWORK = "torch"
BEFORE = ["transformers==4.47.1"]
AFTER = ["transformers==4.48.3"]


def make():
    from transformers import Mamba2Config, Mamba2ForCausalLM

    config = Mamba2Config(
        vocab_size=99,
        hidden_size=32,
        num_hidden_layers=2,
        num_heads=8,
        head_dim=8,
        state_size=4,
        n_groups=1,
        chunk_size=8,
    )
    return Mamba2ForCausalLM(config)


def example():
    import torch

    return {"input_ids": torch.randint(3, 99, (2, 20))}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    chunked = model(**inputs).logits
    for layer in model.backbone.layers:
        layer.mixer.chunk_size = 32
    return torch.allclose(chunked, model(**inputs).logits, atol=1e-5)
