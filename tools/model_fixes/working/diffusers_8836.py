"""Sliced attention left the last heads at zero when the slice size did not divide their number."""

SOURCE = "https://github.com/huggingface/diffusers/pull/8836"
FRAMEWORK = "torch"
BEFORE = ["diffusers==0.29.2", "huggingface-hub==0.25.2"]
AFTER = ["diffusers==0.30.0", "huggingface-hub==0.25.2"]


def make():
    from diffusers.models.attention_processor import Attention

    model = Attention(query_dim=16, heads=3, dim_head=8)
    model.set_attention_slice(2)
    return model


def example():
    import torch

    return torch.randn(3, 5, 16)


def is_sound():
    import torch

    torch.manual_seed(0)
    model, x = make().eval(), example()
    sliced = model(x)
    model.set_attention_slice(None)
    return torch.allclose(sliced, model(x), atol=1e-5)
