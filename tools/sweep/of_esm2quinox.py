"""The protein language model ESM-2 in Equinox, on one sequence."""

from typing import Any

import esm2quinox
import jax

from tools.sweep.case import Builders, Case, drawn, words


def make() -> Any:
    return esm2quinox.ESM2(2, 16, 2, token_dropout=False, key=jax.random.key(drawn()))


def builders() -> Builders:
    return {"ESM2": lambda: Case(make, (words()[0],), is_batch=False)}
