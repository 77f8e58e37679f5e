"""`python -m conformance run`: pytest, with none of the user's own pytest setup."""

import os
from pathlib import Path

import pytest

_PACKAGE = Path(__file__).parents[1]
_PLUGINS = ("xdist.plugin", "_hypothesis_pytestplugin", "no:cacheprovider")


def main(arguments: list[str]) -> int:
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    seal = [
        *("-c", str(Path(__file__).with_name("sealed.ini"))),
        f"--rootdir={_PACKAGE}",
        f"--confcutdir={_PACKAGE}",
        "--disable-plugin-autoload",
        *(word for plugin in _PLUGINS for word in ("-p", plugin)),
    ]
    return int(pytest.main([str(_PACKAGE / "contracts"), *seal, *_joined(arguments)]))


def _joined(arguments: list[str]) -> list[str]:
    """Write `--impl NAME` as `--impl=NAME`, or pytest would load a conftest.py in a folder NAME."""
    words = list(arguments)
    while "--impl" in words[:-1]:
        at = words.index("--impl")
        words[at : at + 2] = [f"--impl={words[at + 1]}"]
    return words
