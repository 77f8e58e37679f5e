"""Checkpoints: no report and no renaming, unused tensors pass, and suggestions are guesses."""

import numpy as np
from safetensors.numpy import load_file, save_file

from reference import InvalidArgumentError


def save(module, path):
    save_file({key: np.array(value, order="C") for key, value in module.state_dict().items()}, path)


def load(module, path, rename=None, ignore=()):
    stored, own = load_file(path), module.state_dict()
    if missing := sorted(own.keys() - stored):
        guess = min(stored.keys() - own, default="nothing")
        raise InvalidArgumentError("\n".join(f"{key}: did you mean {guess}?" for key in missing))
    module.load_state_dict({key: stored[key] for key in own})
