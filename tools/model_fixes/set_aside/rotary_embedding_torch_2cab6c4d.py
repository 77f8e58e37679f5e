"""Angles from learned frequencies were cached, so a change of the frequencies had no effect."""

SOURCE = (
    "https://github.com/lucidrains/rotary-embedding-torch/commit/"
    "2cab6c4d94edabcbc00e450477b88ce22ea73bf2"
)
FRAMEWORK = "torch"
BEFORE = ["rotary-embedding-torch==0.3.3"]
AFTER = ["rotary-embedding-torch==0.3.5"]
OPTIONS = {"call": lambda model, example: model.rotate_queries_or_keys(example), "time_axis": 2}


def make():
    from rotary_embedding_torch import RotaryEmbedding

    return RotaryEmbedding(dim=8, learned_freq=True)


def example():
    import torch

    return torch.randn(2, 2, 6, 8)


def is_sound():
    import torch

    torch.manual_seed(0)
    model, x = make(), example()
    first = model.rotate_queries_or_keys(x)
    with torch.no_grad():
        model.freqs += 0.1
    return not torch.equal(first, model.rotate_queries_or_keys(x))
