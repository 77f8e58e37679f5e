"""The emulators of differential equations in PDEquinox, mapped over a batch."""

from functools import partial
from typing import Any

import jax
from pdequinox import arch

from tools.sweep.case import Builders, Case, drawn, noise


def build(name: str, settings: dict[str, Any]) -> Case:
    def make() -> Any:
        key = jax.random.key(drawn())
        return getattr(arch, name)(1, 3, 3, hidden_channels=8, **settings, key=key)

    return Case(make, (noise(2, 3, 16),), lambda model, example: jax.vmap(model)(*example))


def builders() -> Builders:
    table = {
        "ClassicFNO": {"num_blocks": 2, "num_modes": 4},
        "ClassicResNet": {"num_blocks": 2},
        "ModernResNet": {"num_blocks": 2},
        "DilatedResNet": {"num_blocks": 1, "dilation_rates": (1, 2, 1)},
        "ClassicUNet": {"num_levels": 1},
        "ModernUNet": {"num_levels": 1, "num_blocks": 1},
    }
    return {name: partial(build, name, settings) for name, settings in table.items()}
