"""The temporal blocks of Stable Video Diffusion attended to the conditioning of other videos in the
batch.
"""

SOURCE = "https://github.com/huggingface/diffusers/pull/7268"
FRAMEWORK = "torch"
BEFORE = ["diffusers==0.27.2", "huggingface-hub==0.25.2"]
AFTER = ["diffusers==0.28.0", "huggingface-hub==0.25.2"]


def make():
    from diffusers import UNetSpatioTemporalConditionModel

    return UNetSpatioTemporalConditionModel(
        in_channels=4,
        block_out_channels=(32, 32),
        down_block_types=("CrossAttnDownBlockSpatioTemporal", "DownBlockSpatioTemporal"),
        up_block_types=("UpBlockSpatioTemporal", "CrossAttnUpBlockSpatioTemporal"),
        cross_attention_dim=16,
        num_attention_heads=4,
        layers_per_block=1,
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=24,
    )


def example():
    import torch

    return {
        "sample": torch.randn(2, 3, 4, 8, 8),
        "timestep": torch.tensor([10, 20]),
        "encoder_hidden_states": torch.randn(2, 1, 16),
        "added_time_ids": torch.rand(2, 3),
    }


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().eval(), example()
    first = model(**inputs).sample[0]
    inputs["encoder_hidden_states"][1] += 1
    return torch.allclose(first, model(**inputs).sample[0], atol=1e-5)
