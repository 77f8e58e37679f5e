"""The patch merging of SwinUNETR took two of each eight voxels twice and left two out."""

SOURCE = "https://github.com/Project-MONAI/MONAI/pull/8285"
FRAMEWORK = "torch"
BEFORE = ["monai==1.4.0"]
AFTER = ["monai==1.5.0"]


def make():
    from monai.networks.nets.swin_unetr import PatchMerging

    return PatchMerging(dim=4, spatial_dims=3)


def example():
    import torch

    return torch.randn(2, 4, 4, 4, 4)


def is_sound():
    import torch

    torch.manual_seed(0)
    x = example().requires_grad_()
    make()(x).square().sum().backward()
    return x.grad.any(-1).all()
