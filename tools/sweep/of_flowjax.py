"""The normalising flows of FlowJAX, through their log-density."""

from functools import partial
from typing import Any

import jax
from flowjax import distributions, flows

from tools.sweep.case import Builders, Case, drawn, noise


def build(name: str, settings: dict[str, Any]) -> Case:
    def make() -> Any:
        key, base = jax.random.key(drawn()), distributions.StandardNormal((4,))
        return getattr(flows, f"{name}_flow")(key, base_dist=base, flow_layers=2, **settings)

    return Case(make, (noise(3, 4),), lambda flow, example: flow.log_prob(*example))


def builders() -> Builders:
    table = {"coupling": {"nn_width": 16}, "masked_autoregressive": {"nn_width": 16}, "planar": {}}
    return {name: partial(build, name, settings) for name, settings in table.items()}
