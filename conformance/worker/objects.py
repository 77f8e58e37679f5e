"""The operations on Python's object model."""

from collections import OrderedDict, namedtuple
from typing import Any, NoReturn

import numpy as np
from msgspec.structs import replace

from conformance.adapters.errors import ProbeError, Unsupported
from conformance.adapters.interface import Adapter
from conformance.protocol import operations as ops
from conformance.protocol.attributes import Item, Whereabouts
from conformance.protocol.blueprint import fault_message
from conformance.protocol.messages import Members
from conformance.worker.building import Workbench
from conformance.worker.outcomes import outcome_of
from conformance.worker.serving import serves
from conformance.worker.tensors import native

_LEDGERS = ("_modules", "_parameters", "_buffers")
_ABSENT = object()


@serves("class_named")
def interface(bench: Workbench, request: ops.Interface) -> Members:
    adapter, required = bench.adapter, request.required
    base = adapter.class_named(request.of)
    spec_names = {adapter.native_name(name): name for name in required + request.provided}
    public = [spec_names.get(name, name) for name in dir(base) if not name.startswith("_")]
    abstract = {spec_names.get(name, name) for name in getattr(base, "__abstractmethods__", ())}
    # A class with other methods than these would only be misused by the calls below.
    tried = required if set(required) <= set(public) else []
    unavoidable = {name for name in tried if _needs(adapter, request.of, name, required)}
    return Members(public, sorted(abstract | unavoidable))


@serves("class_named")
def is_module(bench: Workbench, request: ops.IsModule) -> bool:
    return issubclass(bench.adapter.class_named(request.name), bench.adapter.class_named("Module"))


@serves("parameter")
def assign(bench: Workbench, request: ops.Assign) -> None:
    setattr(_module(bench, request.node), request.name, made := _make(bench, request.item))
    bench.assigned[request.node, request.name] = request.item, made


@serves("register")
def register(bench: Workbench, request: ops.Register) -> None:
    made = _make(bench, request.item)
    layer, kind = bench.modules[request.node], request.item.kind
    own = bench.adapter.register(layer, kind, request.name, made)
    is_remade = own is not None and type(own) is type(made)
    bench.assigned[request.node, request.name] = request.item, own if is_remade else made


@serves()
def declare(bench: Workbench, request: ops.Declare) -> None:
    members = {bench.adapter.native_name(request.name): _identity if request.method else None}
    layer = bench.modules[request.node]
    object.__setattr__(layer, "__class__", _subclass(members, type(layer)))


@serves()
def override(bench: Workbench, request: ops.Override) -> None:
    layer, members = (
        _module(bench, request.node),
        {bench.adapter.native_name(request.method): _fail},
    )
    base, mixin = type(layer), type("Mixin", (), members)
    try:
        made = _subclass({}, mixin, base) if request.home == "mixin" else _subclass(members, base)
        if request.home != "class":  # The first base gives it the layout that the instance has.
            made = _subclass({}, _subclass({}, base), made)
        object.__setattr__(layer, "__class__", made)
    except TypeError:
        raise Unsupported("a module that is made cannot be given a subclass") from None


def _module(bench: Workbench, node: int) -> Any:
    if type(bench.modules[node]) in (list, dict):
        raise Unsupported("Python's own lists and dicts are no modules", moot=True)
    return bench.modules[node]


def _subclass(members: dict[str, Any], *bases: Any) -> Any:
    return type(bases[-1])(bases[-1].__name__, bases, members)


@serves()
def delete(bench: Workbench, request: ops.Delete) -> None:
    delattr(bench.modules[request.node], request.name)


@serves()
def add_to_attribute(bench: Workbench, request: ops.AddToAttribute) -> None:
    container = getattr(bench.modules[request.node], request.name)
    shape, made = bench.assigned[request.node, request.name][0], _make(bench, request.item)
    while shape.items and shape.items[0].kind in ("list", "tuple", "dict"):
        container, shape = container["k0" if shape.kind == "dict" else 0], shape.items[0]
    if shape.kind == "dict":
        container["k0" if request.item.variant else "late"] = made
    elif request.item.variant:
        container[0] = made
    else:
        container.append(made)


@serves("collection")
def edit_attribute(bench: Workbench, request: ops.EditAttribute) -> None:
    collection = getattr(bench.modules[request.node], request.name)
    bench.adapter.edit(collection, request.action, request.key, _make(bench, request.item))


@serves()
def attribute(bench: Workbench, request: ops.Attribute) -> Whereabouts:
    layer, name = bench.modules[request.node], request.name
    found = getattr(layer, name, _ABSENT)
    fields = vars(layer)
    homes = [ledger for ledger in _LEDGERS if name in fields.get(ledger, ())]
    present = found is not _ABSENT
    same = present and _is_same(bench.adapter, found, *bench.assigned[request.node, name])
    return Whereabouts(present, same, homes + ["__dict__"] * (name in fields))


@serves("class_named")
def construct(bench: Workbench, request: ops.Construct) -> tuple[list[int], dict[str, int]] | None:
    adapter = bench.adapter
    base: Any = adapter.class_named("Layer")
    early = None if request.early is None else _make(bench, request.early)
    received = []

    class Mixin:
        def __init__(self, *arguments: int, **keywords: int) -> None:
            received.append((list(arguments), keywords))

    def initialize(layer: Any) -> None:
        if request.early is not None:
            layer.early = early
        base.__init__(layer, *request.arguments, **request.keywords)

    members: dict[str, Any] = {"__init__": initialize, adapter.native_name("forward"): _nothing}
    if request.cooperative:
        members[adapter.native_name("call_super_init")] = True
    type(base)("Constructed", (base, Mixin), members)()
    return received[0] if received else None


def _needs(adapter: Adapter, of: str, missing: str, required: list[str]) -> bool:
    """Whether a subclass that leaves out one method is refused, when made or when called."""
    base = adapter.class_named(of)
    members = {adapter.native_name(name): _nothing for name in required if name != missing}
    try:
        method = getattr(type(base)("Incomplete", (base,), members)(), adapter.native_name(missing))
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


def _make(bench: Workbench, item: Item) -> Any:
    if item.collected:
        return bench.adapter.collection(_make(bench, replace(item, collected=False)))
    if item.tensor is not None:
        tensor = native(bench.adapter, item.tensor)
        return bench.adapter.parameter(tensor) if item.kind == "parameter" else tensor
    keys = item.keys or [f"k{at}" for at in range(len(item.items))]
    members = {key: _make(bench, member) for key, member in zip(keys, item.items, strict=True)}
    match item.kind:
        case "module":
            return bench.modules[item.node]
        case "list":
            return list(members.values())
        case "tuple" if item.variant:
            return namedtuple("Parts", members)(**members)
        case "tuple":
            return tuple(members.values())
        case "dict" if item.numbered:
            return dict(enumerate(members.values()))
        case "dict":
            return OrderedDict(members) if item.variant else members
    return item.plain


def _is_same(adapter: Adapter, found: Any, item: Item, made: Any) -> bool:
    if found is made or found is None or item.kind in ("module", "parameter"):
        return found is made
    if item.tensor is not None:
        return np.array_equal(adapter.to_numpy(found), item.tensor.array())
    return bool(found == made)


def _nothing(*arguments: Any) -> None:
    return None


def _fail(*arguments: Any, **keywords: Any) -> NoReturn:
    raise ProbeError(fault_message(0))


def _identity(*arguments: Any) -> Any:
    return arguments[-1]
