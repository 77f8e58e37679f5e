"""The protocol's operations on Python's object model. Each public method is one."""

from typing import Any

import numpy as np

from conformance.protocol.attributes import Attribute, Item
from conformance.protocol.messages import Interface
from conformance.worker.building import Workbench
from conformance.worker.outcomes import outcome_of

_LEDGERS = ("_modules", "_parameters", "_buffers")
_ABSENT = object()


class ObjectOperations:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._adapter = bench.adapter
        self._assigned: dict[tuple[int, str], tuple[Item, Any]] = {}

    def interface(self, of: str, required: list[str], provided: list[str]) -> Interface:
        adapter, base = self._adapter, self._adapter.class_named(of)
        spec_names = {adapter.native_name(name): name for name in required + provided}
        public = [spec_names.get(name, name) for name in dir(base) if not name.startswith("_")]
        abstract = {spec_names.get(name, name) for name in getattr(base, "__abstractmethods__", ())}
        # A class with other methods than these would only be misused by the calls below.
        tried = required if set(required) <= set(public) else []
        unavoidable = {name for name in tried if self._needs(of, name, required)}
        return Interface(public, sorted(abstract | unavoidable))

    def is_module(self, name: str) -> bool:
        return issubclass(self._adapter.class_named(name), self._adapter.class_named("Module"))

    def assign(self, node: int, name: str, item: Item) -> None:
        setattr(self._bench.modules[node], name, made := self._make(item))
        self._assigned[node, name] = item, made

    def register(self, node: int, name: str, item: Item) -> None:
        self._adapter.register(self._bench.modules[node], item.kind, name, made := self._make(item))
        self._assigned[node, name] = item, made

    def delete(self, node: int, name: str) -> None:
        delattr(self._bench.modules[node], name)

    def add_to_attribute(self, node: int, name: str, item: Item) -> None:
        """Put an item in the innermost plain container under a layer's attribute."""
        container = getattr(self._bench.modules[node], name)
        shape = self._assigned[node, name][0]
        while shape.items and shape.items[0].kind in ("list", "tuple", "dict"):
            container, shape = container["k0" if shape.kind == "dict" else 0], shape.items[0]
        if shape.kind == "dict":
            container["late"] = self._make(item)
        else:
            container.append(self._make(item))

    def attribute(self, node: int, name: str) -> Attribute:
        layer = self._bench.modules[node]
        found = getattr(layer, name, _ABSENT)
        fields = vars(layer)
        homes = [ledger for ledger in _LEDGERS if name in fields.get(ledger, ())]
        present = found is not _ABSENT
        same = present and self._is_same(found, *self._assigned[node, name])
        return Attribute(present, same, homes + ["__dict__"] * (name in fields))

    def construct(
        self, cooperative: bool, arguments: list[int], keywords: dict[str, int], early: Item | None
    ) -> tuple[list[int], dict[str, int]] | None:
        """Make a layer with a mixin after it, and give what the mixin's __init__ got, if called."""
        base: Any = self._adapter.class_named("Layer")
        item = None if early is None else self._make(early)
        received = []

        class Mixin:
            def __init__(self, *arguments: int, **keywords: int) -> None:
                received.append((list(arguments), keywords))

        def initialize(layer: Any) -> None:
            if early is not None:
                layer.early = item
            base.__init__(layer, *arguments, **keywords)

        members = {"__init__": initialize, self._adapter.native_name("forward"): _does_nothing}
        if cooperative:
            members[self._adapter.native_name("call_super_init")] = True  # type: ignore[assignment]
        type(base)("Constructed", (base, Mixin), members)()
        return received[0] if received else None

    def _needs(self, of: str, missing: str, required: list[str]) -> bool:
        """Whether a subclass that leaves out one method is refused, when made or when called."""
        adapter, base = self._adapter, self._adapter.class_named(of)
        members = {adapter.native_name(name): _does_nothing for name in required if name != missing}
        try:
            method = getattr(
                type(base)("Incomplete", (base,), members)(), adapter.native_name(missing)
            )
        except (TypeError, AttributeError):
            return True
        one = adapter.from_numpy(np.ones(1, dtype=np.float32))
        tape = adapter.new_tape()
        arguments = {
            ("Module", "forward"): (tape, adapter.leaf(tape, one, True)),
            ("CustomFunction", "output_shape"): ([(1,)],),
            ("CustomFunction", "forward"): ([one],),
            ("CustomFunction", "backward"): ([one], one, one, [True]),
        }.get((of, missing), ())
        return outcome_of(adapter, lambda: method(*arguments)).status not in ("ok", "crashed")

    def _make(self, item: Item) -> Any:
        if item.tensor is not None:
            tensor = self._adapter.from_numpy(item.tensor.array())
            return self._adapter.parameter(tensor) if item.kind == "parameter" else tensor
        members = [self._make(member) for member in item.items]
        match item.kind:
            case "module":
                return self._bench.modules[item.node]
            case "list":
                return members
            case "tuple":
                return tuple(members)
            case "dict":
                return {f"k{position}": member for position, member in enumerate(members)}
        return item.plain

    def _is_same(self, found: Any, item: Item, made: Any) -> bool:
        if found is made or item.kind in ("module", "parameter"):
            return found is made
        if item.tensor is not None:
            return np.array_equal(self._adapter.to_numpy(found), item.tensor.array())
        return bool(found == made)


def _does_nothing(*arguments: Any) -> None:
    return None
