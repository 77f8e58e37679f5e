"""A vision transformer without position embeddings left out its class token, and classified from
the first patch.
"""

SOURCE = (
    "https://github.com/huggingface/pytorch-image-models/commit/"
    "fa0d31e88ce62e7c467ce89e6b4bb80dd191e8c8"
)
FRAMEWORK = "torch"
BEFORE = ["timm==1.0.25"]
AFTER = ["timm==1.0.26"]


def make():
    from timm.models.vision_transformer import VisionTransformer

    return VisionTransformer(
        img_size=32,
        patch_size=8,
        num_classes=5,
        embed_dim=16,
        depth=2,
        num_heads=2,
        pos_embed="none",
    )


def example():
    import torch

    return torch.randn(2, 3, 32, 32)


def is_sound():
    import torch

    torch.manual_seed(0)
    model = make()
    model(example()).square().sum().backward()
    return model.cls_token.grad is not None
