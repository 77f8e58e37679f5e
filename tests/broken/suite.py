"""The suite's tests as objects, for judging an implementation without a run of pytest."""

import importlib
import pkgutil
from functools import cache

from conformance import contracts
from conformance.adapters import PackageAdapter
from conformance.runner.checks import Check
from conformance.runner.judging import judge
from conformance.runner.settings import Settings


class Patched(PackageAdapter):
    package = "reference"
    version = "patched"  # Looking the real one up takes longer than judging a clause.


class PinnedCheck(Check):
    """Draws no case, so that its verdict holds on every seed."""

    def strategy(self):
        return None


@cache
def contract_tests():
    """Each test in conformance/contracts by its full name, with its Check or None."""
    found = {}
    for file in pkgutil.walk_packages(contracts.__path__, f"{contracts.__name__}."):
        for name, member in vars(importlib.import_module(file.name)).items():
            if name.startswith(("test", "Test")) and callable(member):
                found[f"{file.name}.{name}"] = getattr(member, "check", None)
    return found


def check_of(clause_id, kind=Check):
    (check,) = (each for each in contract_tests().values() if each and each.clause_id == clause_id)
    return kind(**vars(check))


def verdict_on(check, impl=f"{__name__}:Patched", seed=0):
    """Judge in this process, with a new adapter, so that it sees whatever is patched now."""
    settings = Settings(impl=impl, in_process=True, shrink=False, seed=seed)
    return judge(check, settings.open_subject(), settings)
