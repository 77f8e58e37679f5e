"""The outcome of a check: as text, as GitHub's annotations, and as JSON."""

import json
import os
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

    @property
    def report(self) -> str:
        lines = []
        for change in self.changes:
            place = f" [{_shown(change.place[0])}:{change.place[1]}]" if change.place else ""
            reason = self.reasons.get(str(change))
            lines.append(f"{'accepted' if reason else change.effect.value}: {change}{place}")
            lines += [f"    {reason}"] if reason else []
        lines += [*(f"note: {note}" for note in self.notes), *[""] * bool(lines)]
        return "\n".join(map(printable, [*lines, f"Read from {self.location}", *self.summary]))

    def for_github(self) -> str:
        lines = [f"::warning::{_escaped(note)}" for note in self.notes]
        for change in self.changes:
            reason = self.reasons.get(str(change))
            level = "notice" if reason else _LEVELS.get(change.effect, "error")
            options = f"title={'accepted' if reason else change.effect.value}"
            if change.place:
                file = _shown(change.place[0], os.environ.get("GITHUB_WORKSPACE", "."))
                file = _escaped(file).replace(":", "%3A").replace(",", "%2C")
                options += f",file={file},line={change.place[1]}"
            lines.append(f"::{level} {options}::{_escaped(str(change))}")
        # GitHub shows only the first few annotations, so the log has the whole report.
        return "\n".join([*lines, self.report])

    def as_json(self) -> str:
        findings = [
            {
                "verdict": change.effect.value,
                "name": change.name,
                "also": change.also,
                "what": change.what,
                "file": _shown(change.place[0]) if change.place else None,
                "line": change.place[1] if change.place else None,
                "accepted": self.reasons.get(str(change)),
            }
            for change in self.changes
        ]
        head = {"format": 1, "holds": self.holds, "read_from": self.location}
        return json.dumps(head | {"findings": findings, "notes": self.notes}, indent=1)


def _shown(path: str, root: str = ".") -> str:
    return path.removeprefix(os.path.realpath(root) + os.sep).replace(os.sep, "/")


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25")
