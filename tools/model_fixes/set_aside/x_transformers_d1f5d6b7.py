"""Sparse top-k attention threw away the k best keys and kept the rest."""

SOURCE = (
    "https://github.com/lucidrains/x-transformers/commit/d1f5d6b7d2f05e48077c5047a259fc532a3a03a0"
)
FRAMEWORK = "torch"
BEFORE = ["x-transformers==1.37.9"]
AFTER = ["x-transformers==1.37.10"]
OPTIONS = {"causal": True}


def make():
    from x_transformers import Decoder

    return Decoder(dim=16, depth=1, heads=2, attn_dim_head=8, attn_sparse_topk=2)


def example():
    import torch

    return torch.randn(2, 8, 16)


def is_sound():
    import torch

    torch.manual_seed(0)
    _, inner = make().eval()(example(), return_hiddens=True)
    weights = inner.attn_intermediates[0].post_softmax_attn
    return (weights > 0).sum(-1).max() <= 2
