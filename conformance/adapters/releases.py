"""What lets one adapter serve several releases of its framework."""

import inspect
from collections.abc import Callable
from typing import Any

from conformance.adapters.errors import Unsupported


def takes(function: Callable[..., Any], option: str) -> bool:
    return option in inspect.signature(function).parameters


def since_added(owner: Any, name: str) -> Any:
    """A call that older releases lack."""
    if not hasattr(owner, name):
        raise Unsupported(f"this release has no {name}", moot=True)
    return getattr(owner, name)
