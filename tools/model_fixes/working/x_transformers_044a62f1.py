"""With a unit offset, the normalisation layers started at a gain of two."""

SOURCE = (
    "https://github.com/lucidrains/x-transformers/commit/044a62f10e3981d3bd600c0bbdef547b82463767"
)
FRAMEWORK = "torch"
BEFORE = ["x-transformers==1.31.0"]
AFTER = ["x-transformers==1.31.3"]


def make():
    from x_transformers import Encoder

    return Encoder(dim=16, depth=1, heads=2, attn_dim_head=8, norm_add_unit_offset=True)


def example():
    import torch

    return torch.randn(2, 6, 16)


def is_sound():
    import torch

    torch.manual_seed(0)
    deviations = make()(example()).std(-1, correction=0)
    return torch.allclose(deviations, torch.ones(()), atol=0.01)
