"""Cross attention without a context mask applied the mask of the queries to the context."""

SOURCE = (
    "https://github.com/lucidrains/x-transformers/commit/b0715f2ef394a1b107b98755fd1d964a2755def9"
)
FRAMEWORK = "torch"
BEFORE = ["x-transformers==1.17.1"]
AFTER = ["x-transformers==1.17.2"]
OPTIONS = {"mask": "mask"}


def make():
    from x_transformers import Encoder

    return Encoder(dim=16, depth=1, heads=2, attn_dim_head=8, cross_attend=True)


def example():
    import torch

    mask = torch.ones(2, 6, dtype=torch.bool)
    mask[0, 4:] = False
    return {"x": torch.randn(2, 6, 16), "context": torch.randn(2, 6, 16), "mask": mask}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    unmasked = model(**inputs, context_mask=torch.ones(2, 6, dtype=torch.bool))
    return torch.allclose(model(**inputs), unmasked, atol=1e-5)
