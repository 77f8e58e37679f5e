"""Shows an observer what PyTorch's operations mean. They are compiled, and have no frames."""

import re
from types import FrameType
from typing import Any

import torch

from conformance.model_checks.backends.base import Step

_BRANCHES = {"__bool__", "__int__", "__index__", "item", "tolist", "numpy", "nonzero", "unique"}
_DROPOUTS = ("dropout", "scaled_dot_product_attention", "bernoulli_")
_TAKES_SHAPE = re.compile("^new_|^to$|_like$|_as$")


class Visible(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._detached: Any = None

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, result = getattr(function, "__name__", ""), function(*args, **(kwargs or {}))
        if name.strip("_") == "sub" and args[1:] and args[1] is self._detached:
            _show("estimate")  # As in rounded + x - x.detach().
        tracked = [x for x in args if isinstance(x, torch.Tensor) and x.requires_grad]
        # The forward of a custom function has no graph either, and no forward-mode gradients.
        if not tracked or _TAKES_SHAPE.search(name) or not torch._C._is_fwd_grad_enabled():
            return result
        if isinstance(result, float) or (_is_real(result) and not result.requires_grad):
            # As in x + (rounded - x).detach().
            _show("estimate" if "Sub" in type(tracked[0].grad_fn).__name__ else "detach")
            self._detached = result
        return result


def _is_real(item: object) -> bool:
    return isinstance(item, torch.Tensor) and bool(item.is_floating_point())


def _show(step: Step) -> None:
    """Its frame is all that it is for."""


def step_in(frame: FrameType) -> Step | None:
    if frame.f_code is _show.__code__:
        step: Step = frame.f_locals["step"]
        return step
    if frame.f_code is not Visible.__torch_function__.__code__:
        return None
    name = getattr(frame.f_locals["function"], "__name__", "")
    if any(each in name for each in _DROPOUTS):
        return "dropout"
    return "branch" if name in _BRANCHES else None
