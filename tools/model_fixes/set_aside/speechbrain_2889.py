"""Attention with rotary positions applied its dropout in evaluation mode."""

SOURCE = "https://github.com/speechbrain/speechbrain/pull/2889"
FRAMEWORK = "torch"
BEFORE = ["speechbrain==1.0.3", "huggingface-hub==0.25.2"]
AFTER = ["speechbrain==1.1.0", "huggingface-hub==0.25.2"]


def make():
    from speechbrain.nnet.attention import RoPEMHA

    return RoPEMHA(embed_dim=16, num_heads=2, dropout=0.1)


def example():
    import torch

    return {name: torch.randn(2, 6, 16) for name in ("query", "key", "value")}


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    return torch.equal(model(**inputs)[0], model(**inputs)[0])
