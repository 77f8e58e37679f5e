"""Walks over a graph of modules: without recursion, and with identity as the only test."""

from collections.abc import Callable
from typing import Any, TypeAlias

from reference.modules.kinds import Listing, Node

ChildrenOf: TypeAlias = Callable[[Any], Listing]


def walk(
    root: Node, children_of: ChildrenOf | None = None, end: str = "."
) -> list[tuple[str, Any]]:
    """List each module once, depth first, under its path and `end`. The root comes first, as "".

    The edges are those of `children()`, unless `children_of` gives others.
    """
    found = [("", root)]
    seen = {id(root)}
    stack = [("", iter(children_of(root) if children_of else root.children()))]
    while stack:
        prefix, siblings = stack[-1]
        for name, child in siblings:
            if (key := id(child)) not in seen:
                seen.add(key)
                found.append((f"{prefix}{name}{end}", child))
                if below := children_of(child) if children_of else child.children():
                    stack.append((f"{prefix}{name}.", iter(below)))
                    break
        else:
            stack.pop()
    return found


def named_modules(root: Node) -> list[tuple[str, Any]]:
    """List the descendants of `root` under their paths."""
    listing = walk(root, end="")
    del listing[0]
    return listing


def parents_first(root: Node, children_of: ChildrenOf) -> list[Node]:
    """List each module once, after every parent of it that is not also its descendant."""
    finished = []
    seen = {id(root)}
    stack = [(root, reversed(children_of(root)))]
    while stack:
        for _, child in stack[-1][1]:
            if (key := id(child)) not in seen:
                seen.add(key)
                if below := children_of(child):
                    stack.append((child, reversed(below)))
                    break
                finished.append(child)
        else:
            finished.append(stack.pop()[0])
    return finished[::-1]
