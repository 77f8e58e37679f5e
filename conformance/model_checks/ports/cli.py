"""`nn-conformance compare ORIGINAL PORT`: two records, layer by layer."""

import argparse
import sys
import warnings
from collections import defaultdict
from pathlib import Path

from conformance.model_checks.ports.api import check_port
from conformance.model_checks.result import BrokenDuties


def main(arguments: list[str]) -> int:
    """Returns 0 if they agree, 1 if they don't, and 2 if there is no telling."""
    given, waive = _parser().parse_args(arguments), defaultdict(list)
    for duty, path in given.waive:
        waive[duty].append(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # The result has them.
            options = {"renames": dict(given.rename), "waive": waive, "strict": given.strict}
            print(check_port(given.original, given.port, **options))
    except BrokenDuties as error:
        print(error.result)
        return 1
    except ValueError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _pair(text: str) -> tuple[str, str]:
    first, sign, second = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} has no = in it")
    return first, second


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("nn-conformance compare", description=main.__doc__)
    parser.add_argument("original", type=Path, help="the record of the original model")
    parser.add_argument("port", type=Path, help="the record of its port, on the same example")
    for flag, form, purpose in (
        ("--rename", "OLD=NEW", "a path in the original, and that in the port"),
        ("--waive", "DUTY=PATH", "a finding to accept"),
    ):
        parser.add_argument(
            flag, action="append", default=[], type=_pair, metavar=form, help=purpose
        )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    return parser
