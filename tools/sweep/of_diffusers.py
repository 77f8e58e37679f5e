"""The main kinds of model in diffusers."""

from functools import partial
from typing import Any

import diffusers
import torch

from tools.sweep.case import Builders, Case, first_that_runs


def build(name: str, settings: dict[str, Any], inputs: dict[str, Any]) -> Case:
    """An input that is given as a tuple is a shape."""
    example = {
        key: torch.randn(each) if type(each) is tuple else each for key, each in inputs.items()
    }
    return first_that_runs(partial(getattr(diffusers, name), **settings), [example])


def builders() -> Builders:
    blocks = {"block_out_channels": (8, 16), "norm_num_groups": 4, "layers_per_block": 1}
    coder = blocks | {
        "down_block_types": ("DownEncoderBlock2D",) * 2,
        "up_block_types": ("UpDecoderBlock2D",) * 2,
    }
    down = blocks | {
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "cross_attention_dim": 8,
        "attention_head_dim": 2,
    }
    heads = {"num_attention_heads": 2, "attention_head_dim": 8, "num_layers": 2, "in_channels": 4}
    joint = heads | {"joint_attention_dim": 8, "pooled_projection_dim": 8}
    image, time = {"sample": (2, 3, 16, 16)}, {"timestep": torch.tensor([3, 70])}
    text = time | {"encoder_hidden_states": (2, 5, 8)}
    latents = {"hidden_states": (2, 4, 8, 8)}
    pooled = text | {"pooled_projections": (2, 8)}
    table = {
        "UNet2DModel": (
            blocks
            | {"down_block_types": ("DownBlock2D", "AttnDownBlock2D")}
            | {"up_block_types": ("AttnUpBlock2D", "UpBlock2D")},
            image | time,
        ),
        "UNet2DConditionModel": (
            down | {"up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D")},
            text | {"sample": (2, 4, 8, 8)},
        ),
        "ControlNetModel": (
            down | {"conditioning_embedding_out_channels": (4, 8)},
            text | {"sample": (2, 4, 8, 8), "controlnet_cond": (2, 3, 16, 16)},
        ),
        "AutoencoderKL": (coder, image),
        "VQModel": (coder | {"num_vq_embeddings": 16}, image),
        "AutoencoderTiny": (
            {"encoder_block_out_channels": (8, 8), "decoder_block_out_channels": (8, 8)}
            | {"num_encoder_blocks": (1, 1), "num_decoder_blocks": (1, 1)},
            image,
        ),
        "Transformer2DModel": (heads | {"norm_num_groups": 2}, latents),
        "DiTTransformer2DModel": (
            heads | {"sample_size": 8, "num_embeds_ada_norm": 10},
            latents | time | {"class_labels": torch.tensor([1, 4])},
        ),
        "PixArtTransformer2DModel": (
            heads | {"sample_size": 8, "cross_attention_dim": 16, "caption_channels": 8},
            latents | text,
        ),
        "SD3Transformer2DModel": (
            joint | {"sample_size": 8, "caption_projection_dim": 16, "out_channels": 4},
            latents | pooled,
        ),
        "FluxTransformer2DModel": (
            joint | {"num_single_layers": 1, "axes_dims_rope": (2, 2, 4)},
            pooled | {"hidden_states": (2, 6, 4), "img_ids": (6, 3), "txt_ids": (5, 3)},
        ),
        "WanTransformer3DModel": (
            heads | {"out_channels": 4, "text_dim": 8, "freq_dim": 8, "ffn_dim": 16},
            text | {"hidden_states": (2, 4, 1, 4, 4)},
        ),
    }
    return {name: partial(build, name, *recipe) for name, recipe in table.items()}
