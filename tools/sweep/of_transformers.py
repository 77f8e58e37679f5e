"""Each architecture of transformers, from its default config with the sizes cut down."""

import inspect
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import transformers
import transformers.models.llama.modeling_llama  # Most of what any model imports, loaded once.
from transformers.models.auto import modeling_auto

from tools.sweep.case import Builders, Case, first_that_runs, real_places, size

VOCABULARY, LARGEST_IMAGE = 128, 1000
LAYERS = r"(num|n)_(hidden_|encoder_|decoder_)?layers?|(en|de)coder_layers|depth"
# The most that a setting may be, by a pattern for its name. The first that matches applies.
COUNTS = {
    LAYERS: 2,
    r"(?!type_).*vocab_size.*": VOCABULARY,
    r".*(intermediate_size|ffn_dim|ffn_hidden_size|mlp_dim|feedforward)(_mlp)?|d_ff|d_inner": 32,
    r"(num|n|moe_num)_(local_|routed_)?experts": 4,
    r"num_experts_per_tok(en)?|moe_top_?k|moe_k|top_k_experts": 2,
    r"n_group|topk_group|first_k_dense_replace|num_nextn_predict_layers": 1,
    r"max_position_embeddings|n_positions": 512,
    r"num_queries|(mamba_)?chunk_size|state_size|mamba_d_state": 8,
}
WIDTHS = {
    r".*(head_dim|head_size|lora_rank)|d_kv|d_head|kv_channels|rotary_dim": 16,
    r".*(hidden_size|hidden_dim|embed_dim|embedding_size|embedding_dim|projection_dim)": 32,
    r"d_model|n_embd|d_embed|dim|emb_dim|word_embed_proj_dim": 32,
    r"(.*_)?(attention|key_value|kv|num|n)_heads?": 2,
    r"image_size": 64,
}
# For what is still too large, whatever its name.
REST = {r"(?!.*(token|position|rate|window|length|theta)).*(size|dim|channels|filters|width)s?": 32}
# Heads of the usual size, for the models that cut them into sections of fixed sizes.
WIDE = {"head_dim": 128, "hidden_size": 256, r"num_(attention|key_value)_heads": 2}
ATTEMPTS = (COUNTS | WIDTHS, COUNTS | WIDTHS | REST, COUNTS, COUNTS | WIDE)
MOST_PARAMETERS = 12_000_000
MASKED = ("input_ids", "input_values", "input_features")
# A config works these out from the number of layers.
DERIVED = r"_?out_features|_?out_indices|stage_names|per_layer_config"
# What some defaults leave open, and what must agree with the widths above.
OPEN = {"vocab_size": VOCABULARY, "num_experts_per_tok": 2, "head_dim": 16, "pad_token_id": 0}
OPEN |= {"num_key_value_heads": 2, "n_routed_experts": 4, "n_shared_experts": 1, "num_experts": 4}
TIED = {"mrope_section": [2, 3, 3], "mamba_n_heads": 4, "mamba_d_head": 16, "n_groups": 1}
TIED |= {"axial_pos_shape": [3, 4], "axial_pos_embds_dim": [16, 16]}  # 12 tokens, of width 32


def shrunk(settings: dict[str, Any], limits: dict[str, int]) -> dict[str, Any]:
    layers = next((v for key, v in settings.items() if re.fullmatch(LAYERS, str(key))), None)
    small = {}
    for key, value in settings.items():
        limit = next((n for pattern, n in limits.items() if re.fullmatch(pattern, str(key))), None)
        if re.fullmatch(DERIVED, str(key)):
            continue
        if key in TIED and WIDTHS.keys() <= limits.keys():
            value = TIED[key]
        elif value is None and key in OPEN and WIDTHS.keys() <= limits.keys():
            value = OPEN[key]
        elif isinstance(value, dict):
            value = shrunk(value, limits)
        elif type(value) is int and limit:
            value = min(value, limit)
        elif type(value) is int and re.search("token_(id|index)$", str(key)):
            value = value if value < VOCABULARY else 64 + value % 64
        elif key == "depths" and value:
            value = [1] * len(value)
        elif limit and key == "image_size" and isinstance(value, list | tuple):
            value = [min(side, limit) for side in value]
        elif key == "conv_dim" and isinstance(value, list | tuple):
            value = [16] * len(value)
        elif isinstance(value, list) and len(value) == layers and len(value) > 2:
            # One layer of each of the first two kinds, in a model that has several.
            value = [value[0], next((each for each in value if each != value[0]), value[1])]
        small[key] = value
    if small.get("model_type") == "mamba2":
        small["num_heads"] = small["hidden_size"] * small["expand"] // small["head_dim"]
    return small


def examples(cls: Any, config: Any) -> Iterator[dict[str, Any]]:
    """Inputs for the forward, the fullest first."""
    taken = inspect.signature(cls.forward).parameters
    vision = getattr(config, "vision_config", None) or config
    side = getattr(vision, "image_size", None) or 64
    sides = (side, side) if isinstance(side, int) else tuple(side)[-2:]
    channels, ids = getattr(vision, "num_channels", 3), torch.randint(3, 20, (2, 12))
    bins = getattr(config, "num_mel_bins", getattr(config, "feature_size", 80))
    frames = 2 * getattr(config, "max_source_positions", 32)
    text = {"input_ids": ids} if "input_ids" in taken else {}
    decoder = {"decoder_input_ids": ids.flip(1)[:, :9]} if "decoder_input_ids" in taken else {}
    shapes = {
        "pixel_values": [
            (2, channels, *sides),
            (2, getattr(vision, "num_frames", 2), channels, *sides),
        ],
        "input_values": [(2, 4000), (2, 1, 4000), (2, getattr(config, "max_length", 64), bins)],
        "input_features": [(2, bins, frames), (2, 64, bins), (2, 64, 128), (2, 64, 160)],
    }
    if max(sides) > LARGEST_IMAGE:
        del shapes["pixel_values"]
    if "past_values" in taken:
        length = getattr(config, "context_length", 64)
        shapes["past_values"] = [(2, length, 1), (2, length)]
    if grid := next((name for name in taken if name.endswith("grid_thw") and not text), None):
        patch = vision.patch_size**2 * channels * getattr(vision, "temporal_patch_size", 1)
        yield {list(taken)[1]: torch.randn(32, patch), grid: torch.tensor([[1, 4, 4]] * 2)}
    if "bbox" in taken:
        text["bbox"] = torch.randint(0, 50, (2, 12, 4)).sort().values
    for name in filter(taken.__contains__, shapes):
        for shape in shapes[name]:
            yield {name: torch.randn(shape)} | text | decoder
    if text:
        yield text | decoder
        yield text | decoder | {"use_cache": False}


def padded_first(cls: Any, config: Any) -> Iterator[dict[str, Any]]:
    """Each example with a mask for its text or its sound, and then without."""
    takes_mask = "attention_mask" in inspect.signature(cls.forward).parameters
    for example in examples(cls, config):
        names = [name for name in MASKED if name in example]
        if takes_mask and names:
            values = example[names[0]]
            # A spectrogram may have its frames last, where the mask would cover its bins.
            is_bins = values.shape[1] in (1, getattr(config, "num_mel_bins", None))
            if not (values.ndim == 3 and is_bins):
                mask = torch.from_numpy(real_places(*values.shape[:2]))
                pad = getattr(getattr(config, "text_config", None) or config, "pad_token_id", None)
                pad = pad if names[0] == "input_ids" else 0
                values = values.clone()
                if isinstance(pad, int) and pad >= 0:
                    values[~mask] = pad
                yield example | {names[0]: values, "attention_mask": mask.long()}
        yield example


def build(kind: str, name: str) -> Case:
    cls, default = getattr(transformers, name), transformers.CONFIG_MAPPING[kind]()

    def attempt(limits: dict[str, int]) -> Case:
        def make() -> Any:
            return cls(type(default).from_dict(shrunk(default.to_dict(), limits)))

        with torch.device("meta"):
            outline = make()
        if size(outline) > MOST_PARAMETERS:
            raise ValueError(f"it still has {size(outline):,} parameters")
        return first_that_runs(make, padded_first(cls, outline.config))

    failures = []
    for limits in ATTEMPTS:
        try:
            return attempt(limits)
        except Exception as error:
            failures.append(error)
    raise failures[0]


def builders() -> Builders:
    names = {
        **modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
        **modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
        **modeling_auto.MODEL_MAPPING_NAMES,
    }
    return {
        kind: partial(build, kind, name if isinstance(name, str) else name[0])
        for kind, name in sorted(names.items())
    }
