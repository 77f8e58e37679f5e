"""The classifier head of ConvNeXt never applied its dropout."""

SOURCE = (
    "https://github.com/huggingface/pytorch-image-models/commit/"
    "8db20dc2401871b206280b4fd8de0a3ac94bf93f"
)
FRAMEWORK = "torch"
BEFORE = ["timm==0.8.15.dev0"]
AFTER = ["timm==0.8.17.dev0"]


def make():
    from timm.models.convnext import ConvNeXt

    return ConvNeXt(num_classes=5, depths=(1, 1, 1, 1), dims=(8, 8, 16, 16), drop_rate=0.5)


def example():
    import torch

    return torch.randn(2, 3, 32, 32)


def is_sound():
    import torch

    torch.manual_seed(0)
    model, x = make().train(), example()
    return not torch.equal(model(x), model(x))
