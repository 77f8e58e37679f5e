"""The confirmations that are written in plain PyTorch.

Each function gets the case, a new model and the path that was named.
"""

import copy
from dataclasses import replace
from functools import reduce
from typing import Any

import torch
from torch import nn

from tools.sweep.case import Case
from tools.sweep.confirm import weights
from tools.sweep.confirm.compare import is_below, raises
from tools.sweep.native import pytorch as native
from tools.sweep.native.pytorch import tensors


def outputs(case: Case, model: Any, seed: int = 0) -> list[Any]:
    torch.manual_seed(seed)
    given = replace(case, example=copy.deepcopy(case.example))
    return [each.detach().clone() for each in tensors(given.run(model))]


def differ(first: list[Any], second: list[Any]) -> bool:
    return len(first) != len(second) or any(
        a.shape != b.shape or not torch.allclose(a, b, 1e-5, 1e-7, equal_nan=True)
        for a, b in zip(first, second, strict=True)
    )


def train_step(case: Case, model: Any) -> None:
    tracked = [each for each in tensors(case.run(model.train())) if each.requires_grad]
    if tracked:
        sum((each * torch.randn_like(each)).nan_to_num().sum() for each in tracked).backward()


def shaken(model: Any) -> Any:
    """As after some training, when no weight is zero any more."""
    with torch.no_grad():
        for each in model.parameters():
            if each.is_floating_point():
                each.add_(torch.randn_like(each) * 0.02)
    return model


def state(model: Any) -> dict[str, Any]:
    return copy.deepcopy(model.state_dict())


def changes_state(case: Case, model: Any, part: Any) -> bool:
    before = state(part)
    case.run(model)
    return any(not torch.equal(before[key], each) for key, each in part.state_dict().items())


def paired(case: Case, model: Any, path: str) -> bool:
    model.train()
    model.eval()
    return any(each.training for each in model.get_submodule(path).modules())


def stable_children(case: Case, model: Any, path: str) -> bool:
    before = list(model.get_submodule(path).children())
    for training in (True, False):
        case.run(model.train(training))
    return before != list(model.get_submodule(path).children())


def registered(case: Case, model: Any, path: str) -> bool:
    held = reduce(getattr, path.split("."), model)
    held = held.values() if isinstance(held, dict) else held if type(held) is list else [held]
    found = [
        p
        for each in held
        for p in (each.parameters() if isinstance(each, nn.Module) else tensors(each))
    ]
    listed = set(model.parameters())
    return any(each.requires_grad and each not in listed for each in found)


def reached(case: Case, model: Any, path: str) -> bool:
    if not path:
        return raises(train_step, case, model)
    if not hasattr(model, "has_trained"):
        for _ in range(8):
            train_step(case, model)
        model.has_trained = True
    below = [x for name, x in model.named_parameters() if is_below(name, path)]
    return bool(live := [x for x in below if x.requires_grad]) and all(x.grad is None for x in live)


def round_trip(case: Case, model: Any, path: str) -> bool:
    if raises(lambda: model.load_state_dict(state(model))):
        return True
    with torch.no_grad():
        shaken(model).train()
        for _ in range(40):  # Until the norms' running statistics fit the example.
            case.run(model)
    saved, before = state(model.eval()), outputs(case, model)
    case.run(shaken(model).train())
    case.run(model.eval())
    model.load_state_dict(saved)
    return differ(before, outputs(case, model))


def fresh(case: Case, model: Any, path: str) -> bool:
    case.run(model.train())
    case.run(shaken(model))
    new = case.make()
    return raises(new.load_state_dict, state(model)) or any(
        differ(outputs(case, model.train(mode)), outputs(case, new.train(mode)))
        for mode in (False, True)
    )


def modes(case: Case, model: Any, path: str) -> bool:
    return any(raises(case.run, model.train(mode)) for mode in (True, False))


def evaluation(case: Case, model: Any, path: str) -> bool:
    if changes_state(case, shaken(model).eval(), model.get_submodule(path)):
        return True
    return any(differ(outputs(case, model), outputs(case, model, seed)) for seed in range(1, 8))


def finite(case: Case, model: Any, path: str) -> bool:
    if any(not each.isfinite().all() for each in (*model.parameters(), *outputs(case, model))):
        return True
    train_step(case, shaken(model))
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    return any(not each.any() or not each.isfinite().all() for each in gradients)


def independent(case: Case, model: Any, path: str) -> bool:
    example = copy.deepcopy(case.example)
    size = len(next(tensors(example)))
    for each in (each for each in tensors(example) if len(each) == size):
        each[-1] = torch.randn_like(each[0]) if each.is_floating_point() else each[0]
    before, after = (
        outputs(case, shaken(model).eval()),
        outputs(replace(case, example=example), model),
    )
    pairs = zip(before, after, strict=True)
    return any(differ([a[:-1]], [b[:-1]]) for a, b in pairs if a.shape[:1] == (size,))


def second_step(case: Case, model: Any, path: str) -> bool:
    before = copy.deepcopy(list(tensors(case.example)))
    train_step(case, model)
    return raises(train_step, case, model) or differ(before, list(tensors(case.example)))


def frozen(case: Case, model: Any, path: str) -> bool:
    part = model.get_submodule(path)
    if any(each.requires_grad for each in part.parameters()):
        return False in (vars(part).get(name) for name in ("requires_grad", "trainable"))
    return changes_state(case, model.train(), part)


def deep_copy(case: Case, model: Any, path: str) -> bool:
    if raises(copy.deepcopy, model):
        return True
    twin = copy.deepcopy(model).eval()
    before = outputs(case, twin)
    shaken(model).train()
    return differ(before, outputs(case, twin))


def functions(case: Case, model: Any, path: str) -> bool:
    """PyTorch's gradcheck, on the layer that applies the function."""
    layer, seen = shaken(model).train().get_submodule(path), []
    layer.register_forward_pre_hook(lambda _, *given: seen.append(given), with_kwargs=True)
    case.run(model)
    (first, *others), keywords = seen[0]
    layer.double()

    def forward(x: Any) -> Any:
        torch.manual_seed(0)
        return next(tensors(layer(x, *others, **keywords)))

    x = first.detach().double().requires_grad_()
    return not torch.autograd.gradcheck(forward, x, raise_exception=False)


def initialised(case: Case, model: Any, path: str) -> bool:
    """In deterministic mode, PyTorch fills new memory with NaN, or with the largest integer."""

    def is_unset(model: Any) -> bool:
        return any(
            each.isnan().any() or (each == torch.iinfo(torch.long).max).any()
            for name, each in (*model.named_parameters(), *model.named_buffers())
            if is_below(name, path)
        )

    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        if is_unset(case.make()):
            return True
        with torch.device("meta"):
            model = case.make()
        if sum(2 * each.is_meta - 1 for each in model.parameters()) < 0:
            return False  # It starts from weights that exist, as an adapter does.
        model.to_empty(device="cpu")
        if hasattr(model, "init_weights"):
            model.init_weights()
        else:
            for each in model.modules():
                for name in ("reset_parameters", "_reset_parameters"):
                    getattr(each, name, lambda: None)()
        return is_unset(model)
    finally:
        torch.use_deterministic_algorithms(False)


def moves(case: Case, model: Any, path: str) -> bool:
    """A forward computes with the tensor and another one, and `to` leaves it behind."""
    held, used = list(tensors(reduce(getattr, path.split("."), model))), []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None):
            given, result = list(tensors([args, kwargs])), function(*args, **kwargs or {})
            mine = [any(each is other for other in held) for each in given]
            if any(mine) and function.__name__ in ("to", "type_as"):
                return result.clone()
            if any(mine):
                used.append(not all(mine))
                held.extend(tensors(result) if all(mine) else ())  # Such as a slice of it.
            return result

    with Watch():
        for training in (False, True):
            case.run(model.train(training))
    left = tensors(reduce(getattr, path.split("."), model.to("meta")))
    return any(used) and any(not each.is_meta for each in left)


def slope(case: Case, model: Any, path: str) -> bool:
    """Checkpointing changes the output, or else the gradient is not the slope."""
    switches = "gradient_checkpointing_enable enable_gradient_checkpointing set_grad_checkpointing"
    before = outputs(case, shaken(model).train())[:1]
    for switch in (getattr(model, name, None) for name in switches.split()):
        if switch and not raises(switch) and differ(before, outputs(case, model)[:1]):
            return True
    return weights.slope(native, case, path)


BY_DUTY = {
    "author.slope": slope,
    "author.paired": paired,
    "author.stable-children": stable_children,
    "author.registered": registered,
    "author.reached": reached,
    "author.round-trip": round_trip,
    "author.fresh": fresh,
    "author.modes": modes,
    "author.evaluation": evaluation,
    "author.finite": finite,
    "author.independent": independent,
    "author.second-step": second_step,
    "author.frozen": frozen,
    "author.copy": deep_copy,
    "author.functions": functions,
    "author.initialised": initialised,
    "author.moves": moves,
}
