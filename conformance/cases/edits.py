"""Edits of a container, and what Python's own list or dict holds after them."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from hypothesis import strategies as st

from conformance.adapters.editing import edit_in_place
from conformance.protocol.operations import Action
from conformance.runner.clause_tests import Drawn

ADDING = ("append", "insert", "put")
KEYS = ("enc", "dec", "aux")
"""A dict starts with these, and a list with as many members."""


class Change(msgspec.Struct, frozen=True):
    action: Action
    key: int | str = 0

    def __str__(self) -> str:
        return self.action if self.action == "append" else f"{self.action} {self.key!r}"


def is_keyed(script: Sequence[Change]) -> bool:
    return isinstance(script[0].key, str)


def stages(script: Sequence[Change]) -> Iterator[tuple[Change, int, dict[str, int] | None]]:
    """Each change, the number of the member that it may add, and then the members by name.

    The first members are 0, 1 and 2. None stands for a change that is refused.
    """
    first = range(len(KEYS))
    members: Any = OrderedDict(zip(KEYS, first, strict=True)) if is_keyed(script) else [*first]
    for new, change in enumerate(script, start=len(KEYS)):
        after = None
        with suppress(LookupError):
            edit_in_place(members, change.action, change.key, new)
            pairs = members.items() if is_keyed(script) else enumerate(members)
            after = {str(name): member for name, member in pairs}
        yield change, new, after


def _script(text: str) -> list[Change]:
    steps = [each.split() for each in text.split(", ")]
    return [
        msgspec.convert({"action": a, "key": k if k.isalpha() else int(k)}, Change)
        for a, k in ([*words, "0"][:2] for words in steps)
    ]


def _scripts(actions: Sequence[Action], keys: Sequence[int | str]) -> st.SearchStrategy[Any]:
    changes = st.builds(Change, st.sampled_from(actions), st.sampled_from(keys))
    return st.lists(changes, min_size=1, max_size=3)  # So a list is never empty before the last.


# Each action stands alone too, since a container may have only some of them.
OF_LISTS = [
    *map(_script, ("append", "insert 0", "insert 2", "insert -1", "put 1", "put -1")),
    *map(_script, ("delete 1", "pop 0", "pop -1", "delete 3", "put 3", "delete 0, append")),
    *map(_script, ("pop -1, append", "pop 1, insert 1", "insert 1, delete -2, put 2, append")),
    _script(", ".join(["insert 1"] * 9 + ["delete 2", "append"])),  # "10" sorts before "2".
]
BEYOND = [_script("insert -5"), _script("insert 7")]
OF_DICTS = [
    *map(_script, ("put dec", "put mid", "delete enc", "pop dec", "delete mid", "pop mid")),
    *map(_script, ("discard mid", "discard aux", "delete enc, put enc", "pop dec, put mid")),
]
REORDERING = _script("move_to_end enc")
scripts = Drawn(
    _scripts(("append", "insert", "put", "delete", "pop"), (0, -1))
    | _scripts(("put", "delete", "discard", "pop"), (*KEYS, "mid")),
    [*OF_LISTS, *OF_DICTS],
)
