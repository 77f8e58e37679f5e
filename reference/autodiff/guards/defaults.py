"""A guard: PyTorch's default of `training=True` would make `predict` random."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Dropout = TypeVar("Dropout", bound=Callable[..., Any])


def off_under_predict(dropout: Dropout) -> Dropout:
    """Pass `training=False` under `predict`, where the caller left that argument out."""

    @wraps(dropout)
    def guarded(input: Any, *arguments: Any, **options: Any) -> Any:
        if len(arguments) < 2 and hasattr(input, "_tape") and input._tape._predicting:
            options.setdefault("training", False)
        return dropout(input, *arguments, **options)

    return cast(Dropout, guarded)
