"""Findings, waivers, and the verdict that they add up to."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Protocol, TypeAlias, TypeVar


@dataclass(frozen=True)
class Finding:
    """Reads as one sentence: `path` problem, so consequence; repair. The root's path is ""."""

    path: str
    problem: str
    consequence: str
    repair: str


class NotApplicable(Exception):
    """The duty has nothing to bind in this object. The message says why."""


class NotJudged(Exception):
    """The duty applies, but something kept it from being tested. The message says what."""


class Resettable(Protocol):
    def reset(self) -> None: ...


Trial = TypeVar("Trial", bound=Resettable)
Duty: TypeAlias = Callable[[Trial], Iterator[Finding]]
Waive: TypeAlias = Mapping[str, str | Iterable[str]]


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

    def __repr__(self) -> str:
        count = sum(map(len, self.broken.values()))
        lines = [f"{self.name}: {counted(count, 'finding') if count else 'no findings'}"]
        for duty, findings in self.broken.items():
            lines += [
                f"{duty}: {self._place(each)} {each.problem}, so {each.consequence}; {each.repair}."
                for each in findings
            ]
        lines += [f"not judged: {duty}: {why}" for duty, why in self.not_judged.items()]
        if self.held:
            lines.append(f"held: {', '.join(self.held)}")
        for duty, findings in self.waived.items():
            places = dict.fromkeys(map(self._place, findings))
            lines.append(f"waived: {duty} at {', '.join(places)}")
        lines += [f"did not apply: {duty}: {why}" for duty, why in self.not_applicable.items()]
        lines += [f"unused waiver: {duty} at `{path}`" for duty, path in self.unused_waivers]
        return "\n  ".join(lines)

    def _place(self, finding: Finding) -> str:
        return f"`{finding.path or self.name}`"


class BrokenDuties(AssertionError):
    """Its one argument is the result, which prints as every finding."""

    @property
    def result(self) -> Result:
        result: Result = self.args[0]
        return result


def read_waivers(waive: Waive | None, duties: Collection[str]) -> dict[str, list[str]]:
    form = 'waive maps a duty\'s id to paths, as in {"author.reached": ["pooler"]}; "*" is all'
    if not isinstance(waive, Mapping | None):
        raise TypeError(form)
    waivers = {}
    for duty, paths in (waive or {}).items():
        if duty not in duties:
            raise ValueError(f"cannot waive {duty!r}: the duties here are {', '.join(duties)}")
        several = isinstance(paths, Iterable) and not isinstance(paths, str)
        listed = list(paths) if several else [paths]
        waivers[duty] = [path for path in listed if isinstance(path, str)]
        if len(waivers[duty]) != len(listed):
            raise TypeError(form)
    return waivers


def judge(
    name: str, trial: Trial, duties: Mapping[str, Duty[Trial]], waivers: dict[str, list[str]]
) -> Result:
    """Test each duty, from the same starting state, and raise unless all is well."""
    __tracebackhide__ = True
    result = Result(name)
    cause = None
    for duty, test in duties.items():
        findings: list[Finding] = []
        patterns = waivers.get(duty, [])
        try:
            for finding in test(trial):
                if finding not in findings:
                    findings.append(finding)
            if not findings:
                result.held.append(duty)
        except NotApplicable as reason:
            result.not_applicable[duty] = str(reason)
        except NotJudged as reason:
            result.not_judged[duty] = str(reason)
            cause = cause or reason.__cause__
        finally:
            trial.reset()
        for finding in findings:
            excused = any(_covers(pattern, finding, name) for pattern in patterns)
            (result.waived if excused else result.broken).setdefault(duty, []).append(finding)
        if duty not in result.not_judged:
            result.unused_waivers += [
                (duty, pattern)
                for pattern in patterns
                if not any(_covers(pattern, finding, name) for finding in findings)
            ]
    if result.broken:
        raise BrokenDuties(result) from cause
    if any("*" not in waivers.get(duty, ()) for duty in result.not_judged):
        raise ValueError(
            f"{name} could not be checked in full. Mend the cause, or waive the duty with "
            f'"*".\n{result}'
        ) from cause
    return result


def _covers(pattern: str, finding: Finding, root: str) -> bool:
    if not finding.path:
        return pattern in ("", "*", root)
    # Only * is special: paths have brackets in them.
    glob = pattern.replace("[", "[[]").replace("?", "[?]")
    return any(fnmatchcase(finding.path, glob + below) for below in ("", ".*", "[[]*"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(error: BaseException) -> str:
    """An error on one line."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__} ({text if len(text) <= 400 else text[:400] + '…'})"


def joined(prefix: str, name: object) -> str:
    return f"{prefix}.{name}" if prefix and name != "" else f"{prefix}{name}"
