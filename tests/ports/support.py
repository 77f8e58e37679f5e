"""A small network in the reference, and ports of it with one mistake each."""

import numpy as np

import reference as nn
from reference import functional as F
from tests.model_checks.models import layer

X = np.random.default_rng(0).standard_normal((3, 8)).astype(np.float32)
SHAPES = {"stem": (8, 8), "up": (8, 16), "down": (16, 8), "head": (8, 2)}


def linear(name, change=lambda weight: weight):
    made = nn.Linear(*SHAPES[name])
    random = np.random.default_rng(list(name.encode()))
    weight, bias = (random.normal(0, 0.4, x.shape) for x in made.state_dict().values())
    made.load_state_dict({"weight": np.float32(change(weight)), "bias": np.float32(bias)})
    return made


def network(epsilon=1e-12, gelu="none", names=None, skip=1, **layers):
    """`names` renames attributes, and `layers` replaces some."""

    def name(own):
        return (names or {}).get(own, own)

    def mix(self, tape, x):
        up, down = getattr(self, name("up")), getattr(self, name("down"))
        return x * skip + down(F.gelu(up(x), gelu))

    def forward(self, tape, x):
        for each in ("stem", "norm", "mlp", "head"):
            x = getattr(self, name(each))(x)
        return x

    parts = {each: linear(each) for each in SHAPES} | {"norm": nn.LayerNorm(8, epsilon)} | layers
    mlp = layer(mix, **{name(each): parts.pop(each) for each in ("up", "down")})
    return layer(forward, **{name(key): each for key, each in (parts | {"mlp": mlp}).items()})
