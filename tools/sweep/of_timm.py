"""One model from each of timm's families, with repeated blocks left out."""

import re
from functools import partial
from itertools import product
from typing import Any

import timm
import torch
from torch import nn

from tools.sweep.case import Builders, Case, first_that_runs, size

SMALL = "test_|atto|femto|pico|nano|xxs|tiny|_ti|_xs|18|_0[0-5]|[a-z_]0|small|_s|11"
MOST_PARAMETERS = 25_000_000


def smallest(family: str) -> str:
    """A guess from the names, since building them all would take longer than the sweep."""
    names = timm.list_models(module=family)
    return next((n for hint in SMALL.split("|") for n in names if re.search(hint, n)), names[0])


def shortened(model: Any) -> Any:
    """Drop each block that has the class and the shapes of the one before it."""
    for blocks in list(model.modules()):
        if type(blocks) in (nn.Sequential, nn.ModuleList):
            kinds = [(type(each), [p.shape for p in each.parameters()]) for each in blocks]
            for index in range(len(kinds) - 1, 0, -1):
                if kinds[index] == kinds[index - 1] and len(kinds[index][1]) > 2:
                    del blocks[index]
    return model


def build(family: str) -> Case:
    name = smallest(family)
    config = timm.get_pretrained_cfg(name)
    own_side = config.input_size[-1] if config else 224

    def make(short: bool, options: dict[str, int]) -> Any:
        model = timm.create_model(name, num_classes=5, **options)
        return shortened(model) if short else model

    failure = None
    for short, options in product((True, False), ({"img_size": 64}, {})):
        examples = [(torch.randn(2, 3, side, side),) for side in (64, 96, 126, own_side)]
        try:
            with torch.device("meta"):
                if (count := size(make(short, options))) > MOST_PARAMETERS:
                    raise ValueError(f"{name} still has {count:,} parameters")
            return first_that_runs(partial(make, short, options), examples)
        except Exception as error:
            failure = failure or error
    raise failure


def builders() -> Builders:
    return {family: partial(build, family) for family in timm.list_modules()}
