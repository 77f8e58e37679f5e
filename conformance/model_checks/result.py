"""What a call of `check_module` or `check_function` gives, and how it prints."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from conformance.model_checks.wording import counted

_NAMED = 8


@dataclass(frozen=True)
class Finding:
    """Reads as one sentence: `path` problem, so consequence; repair. The root's path is ""."""

    path: str
    problem: str
    consequence: str
    repair: str
    is_warning: bool = False
    """Whether it may be meant. If not, it is sure harm."""
    part: str = field(default="", repr=False, compare=False)
    """A layer around `path`. Findings that differ in their paths alone are reported as its."""


@dataclass(repr=False)
class Result:
    """What became of each duty, by id."""

    name: str
    held: list[str] = field(default_factory=list)
    not_applicable: dict[str, str] = field(default_factory=dict)
    not_judged: dict[str, str] = field(default_factory=dict)
    broken: dict[str, list[Finding]] = field(default_factory=dict)
    waived: dict[str, list[Finding]] = field(default_factory=dict)
    unused_waivers: list[tuple[str, str]] = field(default_factory=list)
    warnings: dict[str, list[Finding]] = field(default_factory=dict)
    not_tried: dict[str, str] = field(default_factory=dict)
    """The checks that need more from the caller, each with the argument that would try it."""
    unpaired: list[str] = field(default_factory=list)
    """Of `check_port`: the layers of the original for which the port showed no partner."""
    table: list[str] = field(default_factory=list)
    """Of `check_port`: the error layer by layer, around the place where it jumps."""

    def __repr__(self) -> str:
        broken, doubts = (
            [line for duty in table for line in sentences(self.name, duty, table[duty])]
            for table in (self.broken, self.warnings)
        )
        title = f"{self.name}: {counted(len(broken), 'finding') if broken else 'no findings'}"
        lines = [f"{title}, {counted(len(doubts), 'warning')}" if doubts else title, *broken]
        lines += [f"warning: {line}" for line in doubts]
        lines += [f"  {row}" for row in self.table]
        if self.unpaired:
            more = f" and {len(self.unpaired) - _NAMED:,} more" * (len(self.unpaired) > _NAMED)
            lines.append(
                f"not compared, for want of a partner: {', '.join(self.unpaired[:_NAMED])}{more}"
            )
        lines += [
            *_by_reason("not judged", self.not_judged),
            *_by_reason("not tried", self.not_tried),
        ]
        lines += [f"held: {', '.join(self.held)}"] * bool(self.held)
        for duty, findings in self.waived.items():
            places = dict.fromkeys(f"`{each.path or self.name}`" for each in findings)
            lines.append(f"waived: {duty} at {', '.join(places)}")
        lines += _by_reason("did not apply", self.not_applicable)
        lines += [f"unused waiver: {duty} at `{path}`" for duty, path in self.unused_waivers]
        return "\n  ".join(lines)


def _by_reason(outcome: str, reasons: dict[str, str]) -> list[str]:
    duties = defaultdict(list)
    for duty, reason in reasons.items():
        duties[reason].append(duty)
    return [f"{outcome}: {', '.join(each)}: {reason}" for reason, each in duties.items()]


def sentences(root: str, duty: str, findings: Iterable[Finding]) -> list[str]:
    """One for each cause, however many layers have it."""
    causes = defaultdict(list)
    for finding in findings:
        causes[replace(finding, path="")].append(f"`{finding.path or root}`")
    lines = []
    for cause, (first, *others) in causes.items():
        named = ", ".join(others[:3]) + (f" and {len(others) - 3:,} more" if others[3:] else "")
        place = f"{first} (like {named})" if others else first
        lines.append(f"{duty}: {place} {cause.problem}, so {cause.consequence}; {cause.repair}.")
    return lines


class BrokenDuties(AssertionError):
    """Its arguments are the result, and the line that says how to accept it."""

    @property
    def result(self) -> Result:
        result: Result = self.args[0]
        return result

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))
