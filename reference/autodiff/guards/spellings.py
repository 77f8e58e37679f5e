"""PyTorch's spellings, each refused with ours."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NoReturn, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_ONE_DEVICE = dict.fromkeys(
    ("to", "cpu", "cuda", "float", "half", "double"), "leave it out: all is float32, on the CPU"
)
_BY_NAME = "write tape.backward(loss).by_name(model)"
_NO_ZERO_GRAD = "leave it out: tape.backward(loss) gives new gradients each time"

MODULE = _ONE_DEVICE | {
    "parameters": "give an optimizer the model itself; named_parameters() lists the arrays",
    "zero_grad": _NO_ZERO_GRAD,
    "requires_grad_": "write freeze() or set_requires_grad(flag)",
    "modules": "write named_modules()",
    "named_children": "write children()",
    "buffers": "write named_buffers() on a Layer",
    "register_forward_hook": "wrap the module in ForwardHooked(module, hook)",
    "train": "write set_training(True)",
    "eval": "write set_training(False)",
}
VAR = _ONE_DEVICE | {
    "backward": "write grads = tape.backward(loss), then optimizer.step(grads)",
    "grad": "write tape.backward(loss).get(var)",
    "view": "write reshape(...)",
    "flatten": "write reshape(...)",
    "squeeze": "write reshape(...), or index with 0",
    "unsqueeze": "index with None, as in x[:, None]",
    "permute": "write transpose(...) with all the axes",
    "contiguous": "leave it out",
    "size": "write .shape",
    "dim": "write .ndim",
    "numpy": "write .value",
    "data": "write .value",
    "pow": "write x ** exponent",
    "t": "write .T",
    "abs": "write abs(x)",
    "matmul": "write x @ y",
    "argmax": "write .value.argmax(axis)",
    **{name: f"write functional.{name}(x)" for name in ("relu", "sigmoid", "tanh")},
    "softmax": "write functional.softmax(x, dim)",
    "masked_fill": "write functional.where(mask, value, x)",
}
PARAMETER = {
    "grad": _BY_NAME,
    "data": "read .value, and write with layer.set_parameter(name, array)",
    "requires_grad_": "write layer.freeze() or layer.set_requires_grad(flag)",
    **dict.fromkeys(("T", "t"), "write tape.var(parameter).T"),
    "view": "write tape.var(parameter).reshape(...)",
    "permute": "write tape.var(parameter).transpose(...) with all the axes",
}
OPTIMIZER = {"zero_grad": _NO_ZERO_GRAD, "param_groups": "set optimizer.lr and the like"}
_SYNONYMS = {"dim": "axis", "axis": "dim", "keepdim": "keepdims"}


def refuse_attribute(owner: object, name: str, repairs: Mapping[str, str]) -> NoReturn:
    """The body of a `__getattr__`. Python has dropped the first error by then."""
    if name in repairs and not hasattr(type(owner), name):
        raise AttributeError(f"{type(owner).__name__} has no '{name}'; {repairs[name]}")
    # For a property with a typo inside, this names the attribute that is really missing.
    object.__getattribute__(owner, name)
    raise AttributeError(name)


def keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Answer PyTorch's word for an argument with NumPy's, or the other way round."""
    taken = inspect.signature(function).parameters
    ours = {other: name for other, name in _SYNONYMS.items() if name in taken}

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Result:
        for name in options:
            if name in ours:
                raise TypeError(f"{function.__name__}() takes {ours[name]}=, not {name}=")
        return function(*arguments, **options)

    return checked
