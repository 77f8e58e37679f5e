"""Which function serves each operation, and which of the adapter's methods stand behind it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from conformance.adapters.interface import Adapter, overrides
from conformance.worker.building import Workbench

Handler = TypeVar("Handler", bound=Callable[[Workbench, Any], Any])


@dataclass(frozen=True)
class Service:
    handler: Callable[[Workbench, Any], Any]
    methods: tuple[str, ...]


SERVICES: dict[str, Service] = {}


def serves(*methods: str) -> Callable[[Handler], Handler]:
    """Serve the operation that `request` is annotated with, if the adapter has one of `methods`."""

    def register(handler: Handler) -> Handler:
        SERVICES[get_type_hints(handler)["request"].op] = Service(handler, methods)
        return handler

    return register


def native_call(
    adapter: Adapter, methods: tuple[str, ...], has_default: bool = False
) -> str | None:
    """How the adapter does an operation: "" if it makes no native call, None if it can't."""
    for name in methods:
        if overrides(adapter, name):
            docstring = getattr(adapter, name).__doc__
            return docstring.strip().splitlines()[0] if docstring else name
    return "" if has_default or not methods else None
