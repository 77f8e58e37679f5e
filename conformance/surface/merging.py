"""One edit is one finding, however many names it shows under."""

import re
from collections import Counter
from dataclasses import replace

from conformance.surface.changes import TYPES, Change
from conformance.surface.model import Entries, Place, parent_of


def merged(changes: list[Change], old: Entries, new: Entries) -> list[Change]:
    """The gravest first, but types last. Of one thing's names, the first in `changes` leads."""
    changes = [replace(change, place=_place(change.name, new)) for change in changes]
    edits = {c.name: _edit(c.name, old, new) for c in changes if c.name in old and c.name in new}
    sources: dict[object, Change] = {
        (change.place, edits[change.name]): change
        for change in changes[::-1]
        if change.name in edits and new[change.name].kind == "attribute"
    }
    groups: dict[object, Change] = {}
    for change in changes:
        # What only follows from a changed alias or constant belongs to that.
        uses = (
            new[change.name].uses if change.name in edits and "` moved" not in change.what else ()
        )
        causes = (sources.get((place, edits[change.name])) for place in uses)
        cause = next(filter(None, causes), change)
        key = _subject(cause, old, new)
        first = groups.get(key, cause)
        groups[key] = replace(
            first,
            effect=min(first.effect, change.effect, key=lambda effect: effect.rank),
            also=first.also + (change.name,) * (change.name != first.name),
        )
    return sorted(
        groups.values(),
        key=lambda change: (change.effect is TYPES, change.effect.rank, change.name),
    )


def _edit(name: str, old: Entries, new: Entries) -> object:
    """The words that went and those that came. Parameters that swap places show in neither."""
    texts = ["".join([str(e), *e.overloads]) for e in (old[name], new[name])]
    before, after = (Counter(re.findall(r"[\w.]+|[-*/=]", text)) for text in texts)
    return frozenset(before - after), frozenset(after - before)


def _place(name: str, new: Entries) -> Place | None:
    """Of what is gone, the class or the module that had it."""
    place = new[name].place if name in new else None
    return place or (_place(parent_of(name), new) if "." in name else None)


def _subject(change: Change, old: Entries, new: Entries) -> object:
    """The same for each name of one thing."""
    name, last = change.name, change.name.rpartition(".")[2]
    if name in new and new[name].place:
        return change.place, change.what, last if new[name].kind != "def" else ""
    if name in new or (parent_of(name) in old and old[parent_of(name)].kind == "class"):
        return change.place, change.what, last, change.place or name
    # A pin has a function or a constant in full, also where a package above re-exports it.
    parts = name.split(".")
    above = (".".join([*parts[:depth], last]) for depth in range(1, len(parts)))
    alike = (n for n in above if n not in new and old.get(n) == old[name])
    return old[name].target or next(alike, name)
