"""A quantizer with affine parameters updated the running statistics of its codebook in evaluation
mode.
"""

SOURCE = (
    "https://github.com/lucidrains/vector-quantize-pytorch/commit/"
    "6d415ef0a532674077efd3fc530ef4a395faba34"
)
FRAMEWORK = "torch"
BEFORE = ["vector-quantize-pytorch==1.6.23"]
AFTER = ["vector-quantize-pytorch==1.6.24"]


def make():
    from vector_quantize_pytorch import VectorQuantize

    return VectorQuantize(dim=8, codebook_size=16, affine_param=True)


def example():
    import torch

    return torch.randn(2, 6, 8)


def is_sound():
    import torch

    torch.manual_seed(0)
    model = make()
    model(example())
    mean = model._codebook.codebook_mean.clone()
    model.eval()(example())
    return torch.equal(mean, model._codebook.codebook_mean)
