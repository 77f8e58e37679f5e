"""A causal encoder with convolutions as its feed-forward layers padded them on both sides, and so
saw later frames.
"""

SOURCE = "https://github.com/speechbrain/speechbrain/pull/2262"
FRAMEWORK = "torch"
BEFORE = ["speechbrain==0.5.16", "huggingface-hub==0.25.2"]
AFTER = ["speechbrain==1.0.0", "huggingface-hub==0.25.2"]


def make():
    from speechbrain.lobes.models.transformer.Transformer import TransformerEncoder

    return TransformerEncoder(
        num_layers=1, nhead=2, d_ffn=32, d_model=16, causal=True, ffn_type="1dcnn"
    )


def example():
    import torch

    return torch.randn(2, 8, 16)


def is_sound():
    import torch

    torch.manual_seed(0)
    model, x = make().eval(), example()
    first = call(model, x)
    x[:, -1] = torch.randn(16)
    return torch.allclose(first[:, :-1], call(model, x)[:, :-1], atol=1e-6)


def call(model, example):
    from speechbrain.lobes.models.transformer.Transformer import get_lookahead_mask

    return model(example, src_mask=get_lookahead_mask(example))[0]


OPTIONS = {"call": call, "causal": True}
