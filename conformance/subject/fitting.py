"""Fits a case to what the subject says that it can do."""

import math
from collections import Counter
from collections.abc import Iterable

import msgspec

from conformance.protocol.abilities import EVERYTHING, Abilities, Sharing
from conformance.protocol.blueprint import CONTAINERS, Blueprint, Node
from conformance.protocol.messages import Greeting
from conformance.protocol.tensor import Shape
from conformance.subject.connection import Connection
from conformance.subject.endings import Unfit

# In these, a layer in a container's place would get a verdict that is not about the container.
_ABOUT_CONTAINERS = ("container.", "param.type-name", "state.history", "smoke")
_AFTER_A_FAILURE = (
    *("load.checks-first", "load.rollback", "load.full-restore", "load.original-error"),
    *("checkpoint.load-atomic", "freeze.rollback", "freeze.original-error", "freeze.precheck"),
    *("freeze.changed-children", "freeze.recheck", "freeze.leaf-grew"),
)
_MOOT_IF_IMMUTABLE = {
    _AFTER_A_FAILURE: "a call that fails gives no new model, and cannot have changed the old one",
    ("freeze.next-forward",): "a freeze cannot reach the model that a forward has used",
    ("copy.independent",): "neither a model nor its copy can be changed",
    ("walk.cycle",): "a module cannot come to hold itself",
}
_SHARED: dict[Sharing, str] = {
    "parameters": "tied parameters",
    "modules": "shared child",
    "cycles": "cycle",
}


def why_moot(greeting: Greeting, clause_id: str) -> str | None:
    """Why no case of a clause can arise."""
    abilities, name = greeting.abilities or EVERYTHING, greeting.name
    for clauses, reason in _MOOT_IF_IMMUTABLE.items():
        if abilities.immutable and clause_id.startswith(clauses):
            return f"moot, since the modules of {name} are immutable: {reason}"
    return None


def nearest_shape(abilities: Abilities, shape: Shape) -> Shape:
    """The shape in the nearest rank that there is: with 1s in front, or its first axes merged."""
    if abilities.ranks is None or abilities.has_rank(shape):
        return shape
    rank = min(
        (r for r in abilities.ranks if r), key=lambda r: (r < len(shape), abs(r - len(shape)))
    )
    merged = len(shape) - rank + 1
    return (
        (1,) * (1 - merged) + shape if merged < 1 else (math.prod(shape[:merged]), *shape[merged:])
    )


def require_ranks(connection: Connection, shapes: Iterable[Shape]) -> None:
    for shape in shapes if connection.abilities.ranks else ():
        if not connection.abilities.has_rank(shape):
            raise Unfit(f"{connection.greeting.name} makes no tensor of rank {len(shape)}")


def buildable(connection: Connection, tree: Blueprint, clause_id: str) -> Blueprint:
    """The tree, with a layer for each probe and container that the subject doesn't build."""
    abilities, name = connection.abilities, connection.greeting.name
    require_ranks(connection, (p.value.shape for n in tree.nodes for p in n.parameters + n.buffers))
    if clause_id.startswith("container.") and set(abilities.kinds).isdisjoint(CONTAINERS):
        kind = next((node.kind for node in tree.nodes if node.kind in CONTAINERS), "sequential")
        raise Unfit(f"{name} builds no container", ("kinds", kind))
    if not abilities.buffers and any(node.buffers for node in tree.nodes):
        raise Unfit(f"{name} builds no buffer", ("abilities", "buffers"))
    for sharing, words in _SHARED.items():
        if sharing not in abilities.sharing and _shares(tree, sharing):
            raise Unfit(f"{name} builds no {words}", ("sharing", sharing))
    return Blueprint(tuple(_stand_in(connection, node, clause_id) for node in tree.nodes))


def _shares(tree: Blueprint, what: Sharing) -> bool:
    if what == "parameters":
        return any(each.tied_to for node in tree.nodes for each in node.parameters)
    if what == "cycles":
        return tree.has_cycle()
    below = Counter(c for at, node in enumerate(tree.nodes) for _, c in node.children if c > at)
    return max(below.values(), default=0) > 1


def _stand_in(connection: Connection, node: Node, clause_id: str) -> Node:
    abilities, operations = connection.abilities, connection.greeting.operations
    if node.kind in abilities.kinds:
        return node
    if "layer" in abilities.kinds:
        if node.kind == "probe" and not node.spares and node.mutable_children is None:
            is_watched = not {"set_parameter", "set_requires_grad"}.isdisjoint(abilities.log)
            own = None if node.trait == "in_place" else node.trait
            trait = own or ("overriding" if is_watched else None)
            return msgspec.structs.replace(node, kind="layer", trait=trait)
        if node.kind in CONTAINERS and not clause_id.startswith(_ABOUT_CONTAINERS):
            is_run = not operations.keys().isdisjoint(("forward", "gradients", "train"))
            return msgspec.structs.replace(node, kind="layer", trait="relaying" if is_run else None)
    raise Unfit(
        f"{connection.greeting.name} builds no node of the kind {node.kind!r}", ("kinds", node.kind)
    )
