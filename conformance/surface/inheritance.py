"""A pin lists a member once, at the public base that has it. A comparison needs it everywhere."""

from conformance.surface.model import Entries, parse_class

# A member's entry and those beneath it, by what follows the name of the class.
_Member = Entries


def without_inherited(entries: Entries) -> Entries:
    members = _members_by_class(entries)
    kept = dict(entries)
    bases = {name: list(parse_class(entries[name].detail)[1]) for name in members}
    # A class lists all its public ancestors, so each of those has fewer and comes first.
    for name in sorted(members, key=lambda name: len(bases[name])):
        for member, group in _inherited(bases[name], members).items():
            if members[name].get(member) == group:
                del members[name][member]
                for suffix in group:
                    del kept[name + suffix]
    return kept


def with_inherited(entries: Entries) -> Entries:
    members = _members_by_class(entries)
    complete = dict(entries)
    for name in members:
        bases = list(parse_class(entries[name].detail)[1])
        for member, group in _inherited(bases, members).items():
            if f"{name}.{member}" not in entries:
                complete.update({name + suffix: entry for suffix, entry in group.items()})
    return complete


def _inherited(bases: list[str], members: dict[str, dict[str, _Member]]) -> dict[str, _Member]:
    return {name: group for base in bases[::-1] for name, group in members.get(base, {}).items()}


def _members_by_class(entries: Entries) -> dict[str, dict[str, _Member]]:
    members: dict[str, dict[str, _Member]] = {
        name: {} for name, entry in entries.items() if entry.kind == "class" and "<" not in name
    }
    for name, entry in entries.items():
        owner, _, member = name.partition(".<")[0].rpartition(".")
        if owner in members and name not in members:
            members[owner].setdefault(member, {})[name.removeprefix(owner)] = entry
    return members
