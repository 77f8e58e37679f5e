"""The file of breaks that are made on purpose: each finding, with its reason indented below."""

import re
from pathlib import Path

from conformance import files
from conformance.surface.model import SurfaceError
from conformance.surface.storage import LARGEST

# A line may be pasted whole from a report, with its verdict and its place.
_FINDING = re.compile(r"(?:breaks [\w ]+: )?(\S+: .+?)(?: \[[^\[\]]+:\d+\])?")


def read_accepted(file: Path) -> dict[str, str]:
    """The reason for each finding."""
    lines = re.split(r"\r\n?|\n", files.read_text(file, LARGEST))
    reasons: dict[str, str] = {}
    finding = None
    for number, line in enumerate(map(str.rstrip, lines), start=1):
        if not line or line.startswith("#"):
            continue
        if finding and line[0].isspace():
            reasons[finding] = f"{reasons[finding]} {line.strip()}".strip()
        elif match := _FINDING.fullmatch(line):
            reasons[finding := match[1]] = ""
        else:
            raise SurfaceError(
                f"Line {number} of {file} is not a finding: {line[:80]!r}. "
                "Paste a line of the report, and indent its reason below it."
            )
    if bare := [finding for finding, reason in reasons.items() if not reason]:
        raise SurfaceError(f"{file} gives no reason for {bare[0]!r}. Indent one below that line.")
    return reasons
