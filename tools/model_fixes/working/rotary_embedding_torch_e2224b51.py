"""Angles for a call with an offset were cached as those of position zero, and served to later
calls.
"""

SOURCE = (
    "https://github.com/lucidrains/rotary-embedding-torch/commit/"
    "e2224b5102a045998b4131bcac52c9ebde779b5d"
)
FRAMEWORK = "torch"
BEFORE = ["rotary-embedding-torch==0.8.2"]
AFTER = ["rotary-embedding-torch==0.8.3"]
OPTIONS = {"call": lambda model, example: model.rotate_queries_or_keys(**example), "time_axis": 2}


def make():
    from rotary_embedding_torch import RotaryEmbedding

    return RotaryEmbedding(dim=8)


def example():
    import torch

    return {"t": torch.randn(2, 2, 6, 8), "offset": 3}


def is_sound():
    import torch

    torch.manual_seed(0)
    used, inputs = make(), example()
    used.rotate_queries_or_keys(**inputs)
    return torch.equal(*(model.rotate_queries_or_keys(inputs["t"]) for model in (used, make())))
