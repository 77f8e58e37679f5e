"""With slicing on, AutoencoderTiny encoded the whole batch once for each of its samples."""

SOURCE = "https://github.com/huggingface/diffusers/pull/6850"
FRAMEWORK = "torch"
BEFORE = ["diffusers==0.26.3", "huggingface-hub==0.25.2"]
AFTER = ["diffusers==0.27.2", "huggingface-hub==0.25.2"]


def make():
    from diffusers import AutoencoderTiny

    model = AutoencoderTiny(
        encoder_block_out_channels=(8, 8),
        decoder_block_out_channels=(8, 8),
        num_encoder_blocks=(1, 1),
        num_decoder_blocks=(1, 1),
    )
    model.enable_slicing()
    return model


def example():
    import torch

    return torch.rand(2, 3, 16, 16)


def is_sound():
    import torch

    torch.manual_seed(0)
    return len(make().encode(example()).latents) == 2
