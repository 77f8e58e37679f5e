"""`nn-conformance surface pin|check`."""

import argparse
import sys
import traceback
from functools import partial
from pathlib import Path
from typing import TextIO

from conformance.files import UserFileError
from conformance.surface.check import check, pin
from conformance.surface.launch import TIMEOUT


def main(arguments: list[str]) -> int:
    """Returns 0 if the pin holds, 1 if it doesn't, and 2 if there is no telling."""
    try:
        given = vars(_parser().parse_args(arguments))
    except SystemExit as stop:
        return 2 if stop.code else 0
    command, form = given.pop("command"), given.pop("format", "text")
    try:
        outcome = pin(**given) if command == "pin" else check(**given)
    except UserFileError as error:
        _say(f"error: {error}", sys.stderr)
        return 2
    except Exception:  # left to Python, this would be status 1, which means a changed API
        traceback.print_exc()
        return 2
    formats = {"github": outcome.for_github, "json": outcome.as_json}
    _say(formats[form]() if form in formats else outcome.report, sys.stdout)
    return 0 if outcome.holds else 1


def _say(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("package", metavar="PACKAGE", help="the name that `import` takes")
    shared.add_argument("file", metavar="FILE", type=Path, help="the pin")
    text = "how long reading the package may take (default: %(default)g)"
    shared.add_argument("--timeout", metavar="SECONDS", type=float, default=TIMEOUT, help=text)
    parser = argparse.ArgumentParser(
        prog="nn-conformance surface",
        description="Pin a package's public API in a text file, and check the package against it.",
        epilog="Exit status: 0 if the pin holds, 1 if it doesn't, 2 if the check can't be made.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    text = "--only and --exclude may be repeated. The pin keeps each until it is given again."
    writer = commands.add_parser("pin", parents=[shared], help="write the pin", epilog=text)
    option = partial(writer.add_argument, action="append", default=[])
    option("--only", metavar="MODULE", help="pin just this module, and those that it exports")
    option("--exclude", metavar="PATTERN", help="leave out these dotted names, and all beneath")
    checker = commands.add_parser("check", parents=[shared], help="list the changes since the pin")
    flag = checker.add_argument
    flag("--allow-additions", action="store_true", help="fail on breaks only")
    flag("--allow-type-changes", action="store_true", help="pass what only a type checker sees")
    flag("--base", metavar="GIT_REF", help="use the pin at this commit, and pass additions")
    flag("--accept", metavar="FILE", type=Path, help="the breaks made on purpose, with reasons")
    flag("--format", choices=("text", "github", "json"), default="text")
    return parser
