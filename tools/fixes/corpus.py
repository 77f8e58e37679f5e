"""The fixes, as the files in `working` and `set_aside` give them."""

import re
import tomllib
from pathlib import Path
from typing import Literal

import msgspec

from tools.fixes.releases import releases

WORKING = Path(__file__).with_name("working")
SET_ASIDE = Path(__file__).with_name("set_aside")


class Fix(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    link: str
    kind: Literal["register", "save", "load", "freeze", "mode", "copy", "dtype", "gradient"]
    bug: str
    framework: str
    before: str
    after: str
    lines: str
    """Native code that fails on the release before, and passes on the one after."""
    error: str
    """A part of the exception with which the lines fail, so that no other failure counts."""
    clauses: tuple[str, ...] = ()
    """Those that are about the bug, whether or not a case of theirs reaches it."""
    sign: str = ""
    """A regular expression that tells this bug's failure of those clauses from any other."""

    def __post_init__(self) -> None:
        for version in self.before, self.after:
            if version not in releases().get(self.framework, ()):
                raise ValueError(f"Add {self.framework} {version} to releases.toml")
        if not self.error:
            raise ValueError("Give the `error` with which the lines fail")
        if self.clauses and re.search(self.sign, ""):
            raise ValueError("Give a `sign`, so that a failure for another reason doesn't count")

    @property
    def name(self) -> str:
        """Such as `mlx#3214`, or `flax@ebc81850` for a commit."""
        *_, repository, sort, number = self.link.split("/")
        return f"{repository}@{number[:8]}" if sort == "commit" else f"{repository}#{number}"


class _File(msgspec.Struct, forbid_unknown_fields=True):
    fix: list[Fix]


def read_fixes(folder: Path) -> list[Fix]:
    fixes = []
    for path in sorted(folder.glob("*.toml")):
        with path.open("rb") as file:
            try:
                fixes += msgspec.convert(tomllib.load(file), _File).fix
            except (ValueError, re.error) as error:
                raise SystemExit(f"{path}: {error}") from None
    return fixes
