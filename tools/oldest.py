"""Runs each shipped adapter on the oldest release that it supports, and fails on any `error`."""

import argparse
from collections import Counter

from conformance.adapters.lookup import SHIPPED
from tools.fixes.judging import run_suite


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.oldest", description=__doc__)
    parser.add_argument("--impl", action="append", choices=SHIPPED, help="only this one")
    parser.add_argument("--clause", action="append", default=[], help="only this clause or area")
    options, errors = parser.parse_args(), 0
    for name in options.impl or SHIPPED:
        verdicts = run_suite(name, SHIPPED[name].oldest, tuple(options.clause))
        counts = Counter(each.verdict for each in verdicts.values())
        print(name, SHIPPED[name].oldest, dict(counts), flush=True)
        for clause_id, each in verdicts.items():
            if each.verdict == "error":
                print(f"    {clause_id}: {each.detail}")
        errors += counts["error"]
    return int(errors > 0)


if __name__ == "__main__":
    raise SystemExit(main())
