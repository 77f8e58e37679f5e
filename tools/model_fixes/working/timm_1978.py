"""Fused attention went on dropping attention weights in evaluation mode."""

SOURCE = "https://github.com/huggingface/pytorch-image-models/pull/1978"
FRAMEWORK = "torch"
BEFORE = ["timm==0.9.7"]
AFTER = ["timm==0.9.8"]


def make():
    from timm.models.vision_transformer import VisionTransformer

    return VisionTransformer(
        img_size=32,
        patch_size=8,
        num_classes=5,
        embed_dim=16,
        depth=2,
        num_heads=2,
        attn_drop_rate=0.1,
    )


def example():
    import torch

    return torch.randn(2, 3, 32, 32)


def is_sound():
    import torch

    torch.manual_seed(0)
    model, x = make().eval(), example()
    return torch.equal(model(x), model(x))
