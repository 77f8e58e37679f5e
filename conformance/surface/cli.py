"""`nn-conformance surface pin|check`."""

import argparse
import sys
import traceback
from pathlib import Path
from typing import TextIO

from conformance.surface.check import check, pin
from conformance.surface.launch import DEFAULT_TIMEOUT
from conformance.surface.model import SurfaceError


def main(arguments: list[str]) -> int:
    """Returns 0 if the pin holds, 1 if it doesn't, and 2 if there is no telling."""
    try:
        given = _parser().parse_args(arguments)
    except SystemExit as stop:
        return 2 if stop.code else 0
    try:
        if given.command == "pin":
            outcome = pin(given.package, given.file, given.only, given.exclude, given.timeout)
        else:
            names = ("allow_additions", "allow_type_changes", "base", "accept", "timeout")
            outcome = check(given.package, given.file, **{n: getattr(given, n) for n in names})
    except SurfaceError as error:
        _say(f"error: {error}", sys.stderr)
        return 2
    except Exception:  # left to Python, this would be status 1, which means a changed API
        traceback.print_exc()
        return 2
    formats = {"github": outcome.for_github, "json": outcome.as_json}
    _say(formats[given.format]() if given.format in formats else outcome.report, sys.stdout)
    return 0 if outcome.holds else 1


def _say(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("package", metavar="PACKAGE", help="the name that `import` takes")
    shared.add_argument("file", metavar="FILE", type=Path, help="the pin")
    shared.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=DEFAULT_TIMEOUT,
        help="how long reading the package may take (default: %(default)g)",
    )
    parser = argparse.ArgumentParser(
        prog="nn-conformance surface",
        description="Pin a package's public API in a text file, and check the package against it.",
        epilog="Exit status: 0 if the pin holds, 1 if it doesn't, 2 if the check can't be made.",
    )
    parser.set_defaults(format="text")
    commands = parser.add_subparsers(dest="command", required=True)
    writer = commands.add_parser(
        "pin",
        parents=[shared],
        help="write the pin",
        epilog="The pin records --only and --exclude. Both stay as they are unless given again.",
    )
    writer.add_argument(
        "--only",
        metavar="MODULE",
        action="append",
        default=[],
        help="pin just this module, and the modules that it exports; may be repeated",
    )
    writer.add_argument(
        "--exclude",
        metavar="PATTERN",
        action="append",
        default=[],
        help="leave out the dotted names that match, and all beneath them; may be repeated",
    )
    checker = commands.add_parser("check", parents=[shared], help="list the changes since the pin")
    checker.add_argument("--allow-additions", action="store_true", help="fail on breaks only")
    checker.add_argument(
        "--allow-type-changes", action="store_true", help="pass what only a type checker sees"
    )
    checker.add_argument(
        "--base", metavar="GIT_REF", help="use the pin at this commit, and fail on breaks only"
    )
    checker.add_argument(
        "--accept", metavar="FILE", type=Path, help="the breaks made on purpose, with their reasons"
    )
    checker.add_argument("--format", choices=("text", "github", "json"), default="text")
    return parser
