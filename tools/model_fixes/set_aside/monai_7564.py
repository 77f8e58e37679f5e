"""The sine and cosine position table, which is meant to be fixed, was trained."""

SOURCE = "https://github.com/Project-MONAI/MONAI/pull/7564"
FRAMEWORK = "torch"
BEFORE = ["monai==1.3.0"]
AFTER = ["monai==1.3.1"]


def make():
    from monai.networks.blocks import PatchEmbeddingBlock

    return PatchEmbeddingBlock(
        in_channels=1,
        img_size=16,
        patch_size=4,
        hidden_size=16,
        num_heads=2,
        pos_embed_type="sincos",
        spatial_dims=2,
    )


def example():
    import torch

    return torch.randn(2, 1, 16, 16)


def is_sound():
    import torch

    torch.manual_seed(0)
    model = make()
    model(example()).square().sum().backward()
    return model.position_embeddings.grad is None
