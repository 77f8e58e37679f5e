"""Walks over a graph of modules: without recursion, and with identity as the only test."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from reference.modules.module import Module

Listing: TypeAlias = list[tuple[str, "Module"]]
ChildrenOf: TypeAlias = Callable[["Module"], Sequence[tuple[str, "Module"]]]


def walk(root: Module, children_of: ChildrenOf) -> Iterator[tuple[str, Module]]:
    """Give each module once, depth first, with the prefix of its names: "" or "a.b."."""
    # The values keep modules alive, so that a temporary one's id is not reused.
    seen: dict[int, Module] = {}
    stack = [("", root)]
    while stack:
        prefix, module = stack.pop()
        if id(module) in seen:
            continue
        seen[id(module)] = module
        yield prefix, module
        for name, child in reversed(children_of(module)):
            stack.append((f"{prefix}{name}.", child))


def children(module: Module) -> Listing:
    """Ask a module for its children."""
    return list(module.children())


def named_modules(root: Module) -> Listing:
    """List the descendants of `root` under their paths."""
    return [(prefix[:-1], module) for prefix, module in walk(root, children)][1:]


def parents_first(root: Module, children_of: ChildrenOf) -> list[Module]:
    """List each module once, after every parent of it that is not also its descendant."""
    seen = {id(root)}
    finished = []
    stack = [(root, reversed(children_of(root)))]
    while stack:
        for _, child in stack[-1][1]:
            if id(child) not in seen:
                seen.add(id(child))
                stack.append((child, reversed(children_of(child))))
                break
        else:
            finished.append(stack.pop()[0])
    return finished[::-1]
