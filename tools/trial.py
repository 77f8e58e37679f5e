"""Counts how many faults of a set in tests/unseen a default run catches."""

import argparse
import importlib
import warnings

import pytest

from conformance import spec
from conformance.runner.settings import Settings
from tests.broken.suite import judge


def first_failure(likeliest: str) -> str | None:
    judging = judge(seed=Settings().seed)
    area = spec.area_of(likeliest)
    clause_ids = sorted(spec.suite_clauses(), key=lambda id: (id != likeliest, area not in id))
    return next((id for id in clause_ids if judging.verdict(id).verdict == "fail"), None)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.trial", description=__doc__)
    parser.add_argument("set", choices=["first", "second", "third"])
    faults = importlib.import_module(f"tests.unseen.{parser.parse_args().set}").FAULTS
    caught = 0
    for fault in faults:
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            fault().install(patch)
            failed = first_failure(fault.clause)
        caught += failed is not None
        print(f"{fault.clause:28} {fault.__name__:56} {failed or 'MISSED'}", flush=True)
    print(f"{caught} of {len(faults)} caught")


if __name__ == "__main__":
    main()
