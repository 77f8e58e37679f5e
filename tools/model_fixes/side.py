"""Runs one fix on the release that is installed. Usage: FILE REPORT [--lines-only]"""

import json
import runpy
import sys
import traceback
from pathlib import Path


def check(fix: dict) -> dict:
    from conformance import check_module

    make, options = fix["make"], fix.get("OPTIONS", {})
    try:
        result = check_module(make(), fix["example"](), fresh=make, **options)
    except AssertionError as error:
        if (result := getattr(error, "result", None)) is None:
            raise
    report = {"text": str(result)}
    for level in "broken", "warnings":
        duties = getattr(result, level).items()
        report[level] = {f"{id} at {x.path!r}": x.problem for id, found in duties for x in found}
    return report


def main(file: str, destination: str, *flags: str) -> None:
    report = {}
    try:
        fix = runpy.run_path(file)
        report["sound"] = bool(fix["is_sound"]())
        Path(destination).write_text(json.dumps(report))  # in case the process dies below
        if "--lines-only" in flags:
            fix["make"](), fix["example"]()
        else:
            report |= check(fix)
    except Exception as error:
        report |= {"error": f"{type(error).__name__}: {error}", "text": traceback.format_exc()}
    Path(destination).write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
