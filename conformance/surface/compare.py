"""Every change between a pin and a package. Each pinned name is looked up as Python would."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from conformance.surface.changes import ADDITION, CALLERS, IMPLEMENTERS, Change, Context, Finding
from conformance.surface.compare_entries import compare_entries, is_served_by
from conformance.surface.inheritance import with_inherited, without_inherited
from conformance.surface.merging import merged
from conformance.surface.model import DUTIES, PRIVATE, Entries, Entry, Surface, parent_of


class Comparison:
    """Findings go by the pin's names, which may be aliases by now."""

    def __init__(self, pin: Surface, package: Surface) -> None:
        self.pin, self.package, self.homes = pin, package, package.homes
        self.old = with_inherited(pin.entries)
        self.new = with_inherited(without_inherited(package.entries)) | package.entries
        self.in_full = self.new | package.unpinned
        self.old_children, self.new_children = _children(self.old), _children(self.new)
        # Where the name that a class was listed under is gone, one that remains leads to it.
        self.heirs: dict[str, str] = {}
        for name, entry in self.old.items():
            if entry.target in self.old and self._find(name) and not self._find(entry.target):
                self.heirs[entry.target] = self._resolved(name)
        homes = (name for name, each in self.old.items() if not each.target and "<" not in name)
        self.pinned_as = {self._resolved(name): name for name in homes}
        self.current: Entries = {}
        self.found: dict[str, list[Finding]] = {}

    def changes(self) -> list[Change]:
        for side in self.old, self.new:
            for name in side:
                if name not in self.found and (not (up := side.get(parent_of(name))) or up.target):
                    self._walk(name)
        changes = []
        for name in sorted(self.found, key=lambda name: (name.count("."), name)):
            if own := [one for one in self.found[name] if not self._is_inherited(name, one)]:
                own.sort(key=lambda finding: finding[0].rank)
                what = "; ".join(dict.fromkeys(what for _, what in own))
                changes.append(Change(own[0][0], name, what))
        return merged(changes, self.old, self.current)

    def _located(self, name: str) -> str:
        parent, _, last = name.rpartition(".")
        return f"{self._resolved(parent)}.{last}" if parent else name

    def _resolved(self, name: str) -> str:
        """What the package's entries call the thing that this name leads to."""
        located = self._located(name)
        return self.heirs.get(name) or self.homes.get(located, located)

    def _find(self, name: str) -> Entry | None:
        before, located = self.old.get(name), self._located(name)
        table = self.in_full if before and before.kind != "import" else self.new
        home = self.in_full.get(self.homes.get(located, ""))
        entry = table.get(name) or table.get(located) or self.in_full.get(located) or home
        if not entry or not before:
            return entry
        if before.target and self._resolved(before.target) == self._resolved(name):
            return replace(before.renamed(self._resolved), flags=entry.flags & {"unimportable"})
        if entry.target and not before.target and home:
            return replace(home, flags=home.flags - {"unimportable"} | entry.flags)
        return entry

    def _from_foreign_base(self, name: str) -> Entry | None:
        owner, _, member = self._located(name).rpartition(".")
        paths = (f"{base}.{member}" for base in self.package.lineage.get(owner, []))
        entry = next(filter(None, map(self.package.unpinned.get, paths)), None)
        return entry if entry and entry.kind else None

    def _walk(self, name: str) -> None:
        before, after = self.old.get(name), self._find(name)
        if before and before != after and (not after or "inherited" in after.flags):
            spare = self._from_foreign_base(name)
            after = before if spare and is_served_by(name, before, spare) else spare or after
        if after:
            self.current[name] = after
        self.found[name] = list(dict.fromkeys(self._compare(name, before, after)))
        # A class that came or went is one change, not one for each member.
        is_kept = before and after and _are_alike(before, after) and before.kind != "alias"
        if is_kept or name in self.heirs:
            for child in self.old_children[name] | self.new_children[self._resolved(name)]:
                self._walk(f"{name}.{child}")

    def _unrecorded(self, entry: Entry) -> set[str]:
        return {part for m in ("", *entry.marks) for part in self.pin.unrecorded.get(m, ())}

    def _compare(self, name: str, before: Entry | None, after: Entry | None) -> Iterator[Finding]:
        if before is None and after:
            yield from self._added(name, after)
        elif before and after is None:
            yield from self._removed(name, before)
        elif not before or not after or "detail" in self._unrecorded(after):
            return
        elif before.kind == "import":
            if after.kind != "import" and self._located(name) in self.new:
                yield ADDITION, f"is now `{after}`"
        elif not _are_alike(before, after):
            yield CALLERS, f"was `{before}` and is now `{after}`"
        elif (before := before.renamed(self._resolved)) != after:
            had_private = PRIVATE in "".join([before.detail, *before.overloads])
            after = after.renamed(lambda mention: self._as_pinned(mention, had_private))
            context = self._context(name, before, after)
            yield from compare_entries(self._resolved(name), before, after, context, self.in_full)

    def _as_pinned(self, mention: str, had_private: bool) -> str:
        """Giving a private class a public name does not change what mentions it."""
        parts = mention.split(".")
        for name in (".".join(parts[:count]) for count in range(2, len(parts) + 1)):
            entry = self.new.get(name) if name not in self.pinned_as else None
            is_hidden = entry and (had_private or "name" in self._unrecorded(entry))
            if entry and is_hidden and entry.kind != "module":
                return PRIVATE + mention.removeprefix(name)
        return mention

    def _context(self, name: str, before: Entry, after: Entry) -> Context:
        owner, lineage = parent_of(name), self.package.lineage
        was, now = (len(side.get(owner, Entry("")).variables) for side in (self.old, self.current))
        is_required = bool(before.flags & DUTIES and after.flags & DUTIES)
        return Context(
            ChainMap({"Self": lineage.get(self._resolved(owner), [])}, lineage),
            after.seen,
            self._unrecorded(after),
            is_duty=is_required and before.kind not in ("key", "class"),
            is_enforced="enforced" in after.marks,
            class_variables=was * (was == now),
        )

    def _added(self, name: str, entry: Entry) -> Iterator[Finding]:
        if name.endswith((">", ">.__init__")) or "name" in self._unrecorded(entry):
            return
        if entry.kind in ("class", "module") and self._resolved(name) in self.pinned_as:
            entry = Entry("alias", f" = {self.pinned_as[self._resolved(name)]}")
        if entry.kind == "class" or not entry.flags & DUTIES:
            yield ADDITION, f"new {entry}"
        else:
            yield CALLERS if entry.kind == "key" else IMPLEMENTERS, f"new {entry}"

    def _removed(self, name: str, entry: Entry) -> Iterator[Finding]:
        owner, _, member = name.rpartition(".")
        if member.startswith("<"):
            # A private class may go, as a sentinel's does, unless callers lose a member by it.
            members = (self.old[f"{name}.{m}"] for m in self.old_children[name] if m[-2:] != "__")
            is_told = self.found[owner] or "classes" in self._unrecorded(self.current[owner])
            if is_told or all(each.kind == "member" for each in members):
                return
        if member.startswith("_") and not member.endswith("__") and entry.flags & DUTIES:
            yield ADDITION, "is no longer required"
        elif entry.kind == "import":
            yield CALLERS, "import was removed (list the module's API in `__all__` if it was none)"
        else:
            is_unlisted = self._located(name) in self.package.unlisted
            yield CALLERS, f"{entry.kind} was removed" + " from `__all__`" * is_unlisted

    def _is_inherited(self, name: str, finding: Finding) -> bool:
        """A change to a base is one change, not one for each subclass."""
        is_about_bases = finding[1].startswith(("new base", "is no longer a sub", "is still a sub"))
        owner = name if is_about_bases else parent_of(name.partition(".<")[0])
        bases = (self.pinned_as.get(b, b) for b in self.current.get(owner, Entry("")).bases)
        names = [base + name.removeprefix(owner) for base in bases]
        if not is_about_bases and finding[0] is not ADDITION and name in self.current:
            place = self.current[name].place  # An override that changes alike is another edit.
            names = [n for n in names if not place or self.current.get(n, Entry("")).place == place]
        return any(finding in self.found.get(each, ()) for each in names)


def _children(entries: Entries) -> dict[str, set[str]]:
    children = defaultdict(set)
    for name in entries:
        children[parent_of(name)].add(name.rpartition(".")[2])
    return children


def _are_alike(before: Entry, after: Entry) -> bool:
    return before.kind == after.kind or {before.kind, after.kind} == {"attribute", "property"}
