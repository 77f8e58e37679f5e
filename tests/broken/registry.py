"""How a broken implementation says which clause it breaks, and where it goes."""

import pkgutil
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import pytest

from conformance import spec


@dataclass(frozen=True)
class Break:
    clause_id: str
    name: str
    install: Callable[[pytest.MonkeyPatch], object]
    silent: bool

    def __str__(self):
        return f"{self.clause_id}:{self.name}"

    @contextmanager
    def installed(self):
        with pytest.MonkeyPatch.context() as patch:
            self.install(patch)
            yield


BREAKS: list[Break] = []


def breaks(clause_id, target=None, *, harmless=False):
    """Register a bug, which a report must call silent if its clause is, unless it is `harmless`.

    With a `target` in the reference, such as "Module.freeze", the function takes its place and gets
    the original first. Without one, the function or class is called with a MonkeyPatch.
    `harmless` means that the clause's own test can show no wrong value, lost update or crash.
    """

    def register(bug):
        install = bug if target is None else partial(replace, target=target, replacement=bug)
        silent = spec.suite_clauses()[clause_id].risk == "silent" and not harmless
        BREAKS.append(Break(clause_id, bug.__name__, install, silent))
        return bug

    return register


def replace(patch, target, replacement):
    path, _, name = f"reference.{target}".rpartition(".")
    owner = pkgutil.resolve_name(path)
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))
