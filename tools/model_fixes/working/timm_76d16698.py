"""Mlp built the normalisation layer that it was given and never called it."""

SOURCE = (
    "https://github.com/huggingface/pytorch-image-models/commit/"
    "76d166981d523acfaacd2203a399062b12bb958b"
)
FRAMEWORK = "torch"
BEFORE = ["timm==0.9.2"]
AFTER = ["timm==0.9.5"]


def make():
    import torch
    from timm.layers import Mlp

    return Mlp(8, 16, norm_layer=torch.nn.LayerNorm)


def example():
    import torch

    return torch.randn(2, 5, 8)


def is_sound():
    import torch

    torch.manual_seed(0)
    model = make()
    model(example()).square().sum().backward()
    return model.norm.weight.grad is not None
