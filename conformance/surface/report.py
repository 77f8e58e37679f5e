"""The outcome of a check: as text, as GitHub's annotations, and as JSON."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from conformance.surface.changes import ADDITION, TYPES, Change
from conformance.surface.model import printable

_LEVELS = {ADDITION: "notice", TYPES: "warning"}


@dataclass(frozen=True)
class PinResult:
    holds: bool
    location: str
    notes: list[str]
    summary: list[str]
    changes: list[Change] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # of the accepted breaks
    checkout: str = ""  # where the places in `location` are shown

    def _findings(
        self, root: str = "."
    ) -> Iterator[tuple[Change, str | None, str | None, int | None]]:
        """Each with the reason to accept it, and its file from `root` and its line."""
        for change in self.changes:
            file, line = change.place or ("", None)
            file = file.replace(self.location, self.checkout, 1)
            file = file.removeprefix(os.path.realpath(root) + os.sep).replace(os.sep, "/")
            yield change, self.reasons.get(str(change)), file or None, line

    @property
    def report(self) -> str:
        lines = []
        for change, reason, file, line in self._findings():
            place = f" [{file}:{line}]" if file else ""
            lines.append(f"{'accepted' if reason else change.effect.value}: {change}{place}")
            lines += [f"    {reason}"] if reason else []
        lines += [*(f"note: {note}" for note in self.notes), *[""] * bool(lines)]
        return "\n".join(map(printable, [*lines, f"Read from {self.location}", *self.summary]))

    def for_github(self) -> str:
        lines = [f"::warning::{_escaped(note)}" for note in self.notes]
        for change, reason, file, line in self._findings(os.environ.get("GITHUB_WORKSPACE", ".")):
            level = "notice" if reason else _LEVELS.get(change.effect, "error")
            file = _escaped(file or "").replace(":", "%3A").replace(",", "%2C")
            options = f"title={'accepted' if reason else change.effect.value}"
            options += f",file={file},line={line}" if file else ""
            lines.append(f"::{level} {options}::{_escaped(str(change))}")
        # GitHub shows only the first few annotations, so the log has the whole report.
        return "\n".join([*lines, self.report])

    def as_json(self) -> str:
        findings = [
            {"verdict": c.effect.value, "name": c.name, "also": c.also, "what": c.what}
            | {"file": file, "line": line, "accepted": reason}
            for c, reason, file, line in self._findings()
        ]
        head = {"format": 1, "holds": self.holds, "read_from": self.location}
        return json.dumps(head | {"findings": findings, "notes": self.notes}, indent=1)


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
