"""The confirmations that look at the weights and the gradients of a model of any framework."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from tools.sweep.case import Case
from tools.sweep.confirm.compare import differ, is_below, new, raises
from tools.sweep.native import is_float, weighted

STEPS = (1e-3, 3e-4, 1e-4)


def below(arrays: dict[str, Any], path: str) -> list[Any]:
    return [each for name, each in arrays.items() if is_below(name, path)]


def reached(native: Any, case: Case, path: str) -> bool:
    """These frameworks give zeros where there is no gradient."""
    model = new(native, case)
    if not path and raises(native.gradients, case, model):
        return True
    found = [each for key in range(3) for each in below(native.gradients(case, model, key), path)]
    return bool(found) and not any(each.any() for each in found)


def finite(native: Any, case: Case, path: str) -> bool:
    model = new(native, case)
    gradients = native.gradients(case, model)
    arrays = (*native.run(case, model), *native.run(case, model, True), *gradients.values())
    at_first = native.gradients(case, case.make())  # Two factors may both start at zero.
    dead = [not each.any() for found in (gradients, at_first) for each in below(found, path)]
    return any(dead) or not all(np.isfinite(each).all() for each in arrays)


def evaluation(native: Any, case: Case, path: str) -> bool:
    model = new(native, case)
    before, first = below(native.state(model), path), native.run(case, model)
    after = below(native.state(model), path)
    if len(before) != len(after) or not all(map(np.array_equal, before, after)):
        return True
    return any(differ(first, native.run(case, model, key=key)) for key in range(1, 4))


def fresh(native: Any, case: Case, path: str) -> bool:
    model = new(native, case)
    native.run(case, model, True)
    native.seed(1)
    other = native.loaded(case.make(), native.state(model))
    return any(
        differ(*(native.run(case, m, mode) for m in (model, other))) for mode in (False, True)
    )


def held(value: Any, seen: set[int]) -> Iterator[Any]:
    """Copies of the floating-point arrays in any object."""
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    if isinstance(value, Mapping | list | tuple | set):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from held(each, seen)
    elif hasattr(value, "shape") and hasattr(value, "dtype"):
        yield from [np.array(value[...])] if is_float(value) else ()
    elif hasattr(value, "__dict__"):
        yield from held(vars(value), seen)


def registered(native: Any, case: Case, path: str) -> bool:
    """An array at the path stays as it was when the whole state is replaced."""

    def child(parent: Any, name: str) -> Any:
        if isinstance(parent, Mapping) and name in parent:
            return parent[name]
        return parent[int(name)] if name.isdigit() else getattr(parent, name)

    try:
        native.parameters(case.make())
    except AttributeError:  # The framework cannot list what to train.
        return True
    model = new(native, case)
    before = list(held(reduce(child, path.split("."), model), set()))
    model = native.loaded(model, {n: x + 1 for n, x in native.state(model).items() if is_float(x)})
    return any(map(np.array_equal, before, held(reduce(child, path.split("."), model), set())))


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
    "author.reached": reached,
    "author.finite": finite,
    "author.evaluation": evaluation,
    "author.fresh": fresh,
    "author.registered": registered,
    "author.slope": slope,
}
