"""The one random generator behind initial weights and dropout."""

import numpy as np

generator = np.random.default_rng()


def manual_seed(seed: int) -> None:
    """Make the initial weights and dropout masks that follow repeatable."""
    generator.bit_generator.state = np.random.default_rng(seed).bit_generator.state
