"""The one random generator behind initial weights and dropout."""

import json

import numpy as np

from reference.autodiff.errors import InvalidArgumentError

generator = np.random.default_rng()


def manual_seed(seed: int) -> None:
    """Make the initial weights and dropout masks that follow repeatable."""
    generator.bit_generator.state = np.random.default_rng(seed).bit_generator.state


def get_rng_state() -> str:
    """Give the generator's state as text, which `save` can keep as metadata.

    For example: `save(optimizer, path, metadata={"rng": get_rng_state()})`.
    """
    return json.dumps(generator.bit_generator.state)


def set_rng_state(state: str) -> None:
    """Go on with the very numbers that followed the `get_rng_state()` that gave `state`.

    For example: `set_rng_state(read_metadata(path)["rng"])`.
    """
    # On a spare one first, so that a bad state changes nothing.
    spare = np.random.default_rng().bit_generator
    try:
        spare.state = json.loads(state)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise InvalidArgumentError(f"this is not a text from get_rng_state(): {error}") from None
    generator.bit_generator.state = spare.state
