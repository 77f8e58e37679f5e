"""A pin lists a member once, at the public base that has it. A comparison needs it everywhere."""

from conformance.surface.model import Entries, Entry

_Members = dict[str, Entries]  # each member's entry and those beneath it, by what follows the class


def without_inherited(entries: Entries) -> Entries:
    members, kept = _members_by_class(entries), dict(entries)
    # A class lists all its public ancestors, so each of those has fewer and comes first.
    for name in sorted(members, key=lambda name: len(entries[name].bases)):
        for member, group in _inherited(entries[name], members).items():
            if members[name].get(member) == group:
                for suffix in members[name].pop(member):
                    del kept[name + suffix]
    return kept


def with_inherited(entries: Entries) -> Entries:
    members = _members_by_class(entries)
    return entries | {
        name + suffix: entry
        for name in members
        for member, group in _inherited(entries[name], members).items()
        for suffix, entry in group.items()
        if f"{name}.{member}" not in entries
    }


def _inherited(cls: Entry, members: dict[str, _Members]) -> _Members:
    return {n: group for base in reversed(cls.bases) for n, group in members.get(base, {}).items()}


def _members_by_class(entries: Entries) -> dict[str, _Members]:
    members = {n: _Members() for n, e in entries.items() if e.kind == "class" and "<" not in n}
    for name, entry in entries.items():
        owner, _, member = name.partition(".<")[0].rpartition(".")
        if owner in members and name not in members:
            members[owner].setdefault(member, {})[name.removeprefix(owner)] = entry
    return members
