"""With gradient checkpointing on, UNetMotionModel skipped its motion modules."""

SOURCE = "https://github.com/huggingface/diffusers/pull/6744"
FRAMEWORK = "torch"
BEFORE = ["diffusers==0.26.3", "huggingface-hub==0.25.2"]
AFTER = ["diffusers==0.27.2", "huggingface-hub==0.25.2"]


def make():
    from diffusers import UNetMotionModel

    return UNetMotionModel(
        block_out_channels=(16, 16),
        norm_num_groups=4,
        down_block_types=("CrossAttnDownBlockMotion", "CrossAttnDownBlockMotion"),
        up_block_types=("CrossAttnUpBlockMotion", "CrossAttnUpBlockMotion"),
        cross_attention_dim=16,
        num_attention_heads=2,
        motion_num_attention_heads=2,
        layers_per_block=1,
    )


def example():
    import torch

    return {
        "sample": torch.randn(2, 4, 3, 8, 8),
        "timestep": torch.tensor([10, 20]),
        "encoder_hidden_states": torch.randn(2, 5, 16),
    }


def is_sound():
    import torch

    torch.manual_seed(0)
    model, inputs = make().train(), example()
    plain = model(**inputs).sample
    model.enable_gradient_checkpointing()
    return torch.allclose(plain, model(**inputs).sample, atol=1e-5)
