"""The vision models of Equimo, on one image."""

from functools import partial
from typing import Any

import jax
from equimo.vision import models

from tools.sweep.case import Builders, Case, drawn, noise


def build(name: str, settings: dict[str, Any]) -> Case:
    def make() -> Any:
        # Some take items out of the lists that they are given.
        own = {key: list(x) if isinstance(x, list) else x for key, x in settings.items()}
        common = {"in_channels": 3, "num_classes": 4, "drop_path_rate": 0.1}
        return getattr(models, name)(**common, **own, key=jax.random.key(drawn()))

    return Case(make, (noise(3, 32, 32),), is_batch=False)


def builders() -> Builders:
    stages = {"dims": [16, 32], "depths": [1, 1]}
    tokens = {"img_size": 32, "dim": 16, "num_heads": [2, 2], "depths": [1, 1]}
    mixed = {"widths": [8, 16, 32], "depths": [1] * 3, "block_types": ["conv", "conv", "attention"]}
    table = {
        "VisionTransformer": tokens | {"patch_size": 8, "num_heads": [2], "depths": [2]},
        "ConvNeXt": stages | {"layer_scale_init_value": 0.1},
        "AttNet": stages
        | {"exp_rates": [2, 2], "kernel_sizes": [3, 3]}
        | {"glu_dwconv": [True, True], "glu_norm": [True, True]},
        "Mlla": tokens,
        "Vssd": tokens | {"attentions_layers": ("mamba2mixer", "attention")},
        "PartialFormer": tokens | {"foreground_ratios": 0.5, "patch_size": 2},
        "ReduceFormer": mixed | {"head_dim": 8},
    }
    return {name: partial(build, name, settings) for name, settings in table.items()}
