"""Generated trees and graphs of modules, with the known edge cases pinned."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from hypothesis import strategies as st

from conformance.cases.sketches import Sketch, draft
from conformance.protocol.blueprint import CONTAINERS, Blueprint, Kind
from conformance.protocol.tensor import Shape
from conformance.runner.checks import Drawn

# No name is an English word or an attribute of a framework. Some are prefixes of others.
CHILD_NAMES = ("enc", "dec", "enc2", "Top", "x_10", "x_2", "mid", "aux", "en")
PARAMETER_NAMES = ("w", "beta", "w2")
SHAPES: tuple[Shape, ...] = ((2,), (), (1,), (2, 3), (3,), (1, 2), (2, 1, 2))

COMPOSITES: tuple[Kind, ...] = ("probe", "sequential", "dict", "list", "layer")
CALLABLE: tuple[Kind, ...] = ("probe", "sequential", "layer")
# Each case uses one palette, so that an implementation that lacks a kind still gets many cases.
PALETTES: tuple[tuple[Kind, ...], ...] = (
    ("probe", "sequential"),
    ("probe", "sequential", "dict", "list"),
    COMPOSITES,
    ("probe",),
)


@dataclass(frozen=True)
class Forest:
    """What kind of tree a test wants."""

    roots: Sequence[Kind] = COMPOSITES
    composites: Sequence[Kind] = COMPOSITES
    least_leaves: int = 1
    mixed_flags: bool = False
    runnable: bool = False
    """No list or dict stands directly in a Sequential, which would call its forward."""
    stateless: bool = False

    def kinds_under(self, parent: Kind | None, palette: Sequence[Kind]) -> list[Kind]:
        allowed = self.roots if parent is None else self.composites
        if self.runnable and parent == "sequential":
            allowed = [kind for kind in allowed if kind in CALLABLE]
        return [kind for kind in palette if kind in allowed] or list(allowed[:1])

    def node(self, kind: Kind, shapes: Sequence[Shape], frozen: bool) -> Sketch:
        if kind in CONTAINERS:
            return Sketch(kind)
        named = {} if self.stateless else dict(zip(PARAMETER_NAMES, shapes, strict=False))
        return Sketch(kind, shapes=named, options={"frozen": frozen and self.mixed_flags})


def trees(*pinned: Blueprint, **wishes: Any) -> Drawn:
    forest = Forest(**wishes)
    deep = [draft(_deep(forest, palette)) for palette in PALETTES[:3]]
    return Drawn(sketches(forest).map(draft), [*dict.fromkeys(deep), *pinned])


@st.composite
def sketches(
    draw: st.DrawFn, forest: Forest, palettes: Sequence[Sequence[Kind]] = PALETTES
) -> Sketch:
    def pick(choices: Sequence[Any]) -> Any:
        return choices[draw(st.integers(0, len(choices) - 1))]

    def make(kind: Kind, counts: Sequence[int]) -> Sketch:
        if kind in CONTAINERS:
            return Sketch(kind)
        shapes = [pick(SHAPES) for _ in range(0 if forest.stateless else pick(counts))]
        return forest.node(kind, shapes, forest.mixed_flags and draw(st.booleans()))

    def make_composite(parent: Kind | None) -> Sketch:
        kind = pick(forest.kinds_under(parent, palette))
        return make(kind, (1,) if kind == "layer" else (0, 1))

    def adopt(parent: Sketch, child: Sketch) -> None:
        place = len(parent.children) - draw(st.integers(0, len(parent.children)))
        parent.children.insert(place, (free_name(parent, pick(range(len(CHILD_NAMES)))), child))

    palette = pick(palettes)
    composites = [make_composite(None)]
    for _ in range(draw(st.integers(0, 4))):
        parent = pick(composites[::-1])  # The simplest choice goes deeper.
        composites.append(make_composite(parent.kind))
        adopt(parent, composites[-1])
    for index in range(draw(st.integers(forest.least_leaves, 4))):
        is_layer = "layer" in palette and index >= forest.least_leaves and draw(st.booleans())
        adopt(pick(composites[::-1]), make("layer" if is_layer else "probe", (1, 2)))
    for composite in composites if forest.runnable else ():
        if composite.kind == "sequential" and not composite.children:
            adopt(composite, make("probe", (1,)))  # Only container.sequential runs an empty one.
    return composites[0]


def free_name(parent: Sketch, start: int = 0) -> str:
    taken = {name for name, _ in parent.children}
    names = (*CHILD_NAMES[start:], *CHILD_NAMES[:start], *(f"n{n}" for n in range(len(taken))))
    return next(name for name in names if name not in taken)


def _deep(forest: Forest, palette: Sequence[Kind]) -> Sketch:
    """Four levels of composites that use the whole palette, with leaves before and after."""
    shapes, flags = cycle(SHAPES), cycle((False, True, False))
    used: list[Kind] = []

    def make(kind: Kind, parameters: int) -> Sketch:
        return forest.node(kind, [next(shapes) for _ in range(parameters)], next(flags))

    def level(parent: Kind | None, depth: int) -> Sketch:
        kind = min(reversed(forest.kinds_under(parent, palette)), key=used.count)
        used.append(kind)
        sketch = make(kind, 1)
        if depth == 3:
            sketch.children = [("x_2", make("probe", 2)), ("x_10", make("probe", 1))]
        elif depth == 1:
            sketch.children = [("mid", level(kind, depth + 1))]
        else:
            sketch.children = [("enc2", make("probe", 1)), ("enc", level(kind, depth + 1))]
            sketch.children += [("dec", make("probe", 1))] if depth == 0 else []
        return sketch

    return level(None, 0)


def family(root: Sketch) -> list[Sketch]:
    found = [root]
    for sketch in found:
        found += [child for _, child in sketch.children if child not in found]
    return found


def graphs(*, cyclic: bool, **wishes: Any) -> Drawn:
    """Trees with more edges: back to ancestors if `cyclic`, and otherwise to share a child."""
    forest = Forest(**wishes)

    def extra_edges(root: Sketch) -> list[tuple[Sketch, Sketch]]:
        below = {sketch: family(sketch) for sketch in family(root)}
        return [
            (source, target)
            for source in below
            if source.children or source is root
            for target in below
            if (source in below[target]) == cyclic
            and not (
                forest.runnable and source.kind == "sequential" and target.kind not in CALLABLE
            )
        ]

    def link(root: Sketch, choice: int, first: bool) -> Sketch:
        edges = extra_edges(root)
        source, target = edges[choice % len(edges)]
        source.children.insert(0 if first else len(source.children), (free_name(source), target))
        return root

    @st.composite
    def linked(draw: st.DrawFn) -> Blueprint:
        root = draw(sketches(forest))
        for _ in range(draw(st.integers(1, 2))):
            link(root, draw(st.integers(0, len(extra_edges(root)) - 1)), draw(st.booleans()))
        return draft(root)

    pinned = [
        draft(link(_deep(forest, palette), choice, first))
        for palette in PALETTES
        for choice, first in ((0, True), (6, False), (-1, True), (-4, False))
    ]
    return Drawn(linked(), list(dict.fromkeys(pinned)))


def either(*sources: Drawn) -> Drawn:
    strategy = st.one_of(*(source.strategy for source in sources))
    return Drawn(strategy, [value for source in sources for value in source.pinned])


def every_node(tree: Blueprint) -> list[int]:
    return tree.below()


def every_container(tree: Blueprint) -> list[int]:
    return tree.numbers(*CONTAINERS)


def every_slot(tree: Blueprint) -> list[tuple[int, str]]:
    return list(tree.values())


def words(letters: str, longest: int) -> st.SearchStrategy[str]:
    """Not st.text, which writes a cache of Unicode data into the user's folder."""
    return st.lists(st.sampled_from(letters), max_size=longest).map("".join)


names = Drawn(words("abxyz_019", 4).map("x{}".format), ["enc"])
shapes = Drawn(st.lists(st.integers(1, 3), max_size=3).map(tuple), [(), (2, 3)])
BOTH = (False, True)
