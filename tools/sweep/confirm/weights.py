"""The confirmations that look at the weights and the gradients of a model of any framework."""

from typing import Any

import numpy as np

from tools.sweep.case import Case
from tools.sweep.confirm.compare import is_below, new
from tools.sweep.native import is_float, weighted

STEPS = (1e-3, 3e-4, 1e-4)


def slope(native: Any, case: Case, path: str) -> bool:
    """Along some direction, three finite differences agree, and the gradient is 3% off."""
    model, draw = new(native, case), np.random.default_rng(1).standard_normal
    gradients, values = native.gradients(case, model), native.parameters(model)
    saved = native.state(model)

    def outputs(change: dict[str, Any]) -> list[Any]:
        found = native.run(case, native.loaded(model, saved | change), True)
        return [each.astype(float) for each in found if is_float(each)]

    rounding = 1e-7 * np.sqrt(sum(np.square(each).sum() for each in outputs({}))) / STEPS[0]
    for name in sorted(gradients, key=lambda name: not is_below(name, path)):
        value, gradient = values[name], gradients[name]
        # An embedding's row for the pad id is meant to get no gradient.
        moves = gradient.any(-1, keepdims=True) if gradient.ndim == 2 and gradient.any() else True
        for direction in (draw(value.shape) * moves, np.sign(gradient) / np.sqrt(value.size)):
            slopes = []
            for step in STEPS:
                up, down = ((value + s * direction).astype(value.dtype) for s in (step, -step))
                rise = weighted(outputs({name: up})) - weighted(outputs({name: down}))
                slopes.append(rise / (2 * step))
            gap = abs(np.median(slopes) - (gradient * direction).sum())
            scale = max(np.linalg.norm(gradient), abs(slopes[0]))
            if gap > max(0.03 * scale, 10 * np.ptp(slopes), 30 * rounding):
                return True
    return False


BY_DUTY = {
    "author.slope": slope,
}
