"""The distillation head of PiT was fed the class token in place of the distillation token."""

SOURCE = (
    "https://github.com/huggingface/pytorch-image-models/commit/"
    "836dd99075a13c4b45808d2c917f66162d28a067"
)
FRAMEWORK = "torch"
BEFORE = ["timm==1.0.24"]
AFTER = ["timm==1.0.25"]


def make():
    from timm.models.pit import PoolingVisionTransformer

    return PoolingVisionTransformer(
        img_size=32,
        patch_size=8,
        stride=4,
        base_dims=(8, 8),
        depth=(1, 1),
        heads=(1, 2),
        num_classes=5,
        distilled=True,
    )


def example():
    import torch

    return torch.randn(2, 3, 32, 32)


def is_sound():
    import torch

    torch.manual_seed(0)
    model = make().eval()
    tokens = model.forward_features(example()).detach().requires_grad_()
    model.forward_head(tokens).square().sum().backward()
    return tokens.grad[:, 1].any()
