"""Findings, warnings, waivers, and the verdict that they add up to."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Protocol, TypeAlias, TypeVar

import numpy as np


@dataclass(frozen=True)
class Finding:
    """Reads as one sentence: `path` problem, so consequence; repair. The root's path is ""."""

    path: str
    problem: str
    consequence: str
    repair: str
    is_warning: bool = False
    """Whether it may be meant. If not, it is sure harm."""


class NotApplicable(Exception):
    """The duty has nothing to bind in this object. The message says why."""


class NotJudged(Exception):
    """The duty applies, but something kept it from being tested. The message says what."""


class Inconclusive(NotJudged):
    """As NotJudged, but for a cause that is only a warning."""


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
    warnings: dict[str, list[Finding]] = field(default_factory=dict)

    def __repr__(self) -> str:
        count, doubts = (sum(map(len, each.values())) for each in (self.broken, self.warnings))
        title = f"{self.name}: {counted(count, 'finding') if count else 'no findings'}"
        lines = [f"{title}, {counted(doubts, 'warning')}" if doubts else title]
        for label, table in (("", self.broken), ("warning: ", self.warnings)):
            lines += [f"{label}{line}" for duty in table for line in self._lines(duty, table)]
        lines += [f"not judged: {duty}: {why}" for duty, why in self.not_judged.items()]
        if self.held:
            lines.append(f"held: {', '.join(self.held)}")
        for duty, findings in self.waived.items():
            places = dict.fromkeys(map(self._place, findings))
            lines.append(f"waived: {duty} at {', '.join(places)}")
        lines += [f"did not apply: {duty}: {why}" for duty, why in self.not_applicable.items()]
        lines += [f"unused waiver: {duty} at `{path}`" for duty, path in self.unused_waivers]
        return "\n  ".join(lines)

    def _lines(self, duty: str, table: dict[str, list[Finding]]) -> list[str]:
        return [
            f"{duty}: {self._place(each)} {each.problem}, so {each.consequence}; {each.repair}."
            for each in table[duty]
        ]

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
    name: str,
    trial: Trial,
    duties: Mapping[str, Duty[Trial]],
    waivers: dict[str, list[str]],
    strict: bool,
    advisory: Collection[str] = (),
) -> Result:
    """Test each duty, and raise unless all is well. An `advisory` duty can only warn."""
    __tracebackhide__ = True
    result = Result(name)
    obstacles = []
    for duty, test in duties.items():
        findings, ending = _attempt(test, trial)
        patterns = waivers.get(duty, [])
        for finding in findings:
            if duty in advisory:
                finding = replace(finding, is_warning=True)
            table = result.warnings if finding.is_warning else result.broken
            excused = any(_covers(pattern, finding, name) for pattern in patterns)
            (result.waived if excused else table).setdefault(duty, []).append(finding)
        if isinstance(ending, NotJudged):
            result.not_judged[duty] = str(ending)
            is_mild = duty in advisory or isinstance(ending, Inconclusive)
            if "*" not in patterns and (strict or not is_mild):
                obstacles.append(ending)
            continue
        if ending:
            result.not_applicable[duty] = str(ending)
        elif not findings:
            result.held.append(duty)
        result.unused_waivers += [
            (duty, pattern)
            for pattern in patterns
            if not any(_covers(pattern, finding, name) for finding in findings)
        ]
    cause = next((each.__cause__ for each in obstacles if each.__cause__), None)
    if result.broken or (strict and result.warnings):
        raise BrokenDuties(result) from cause
    if obstacles:
        raise ValueError(
            f"{name} could not be checked in full. Mend the cause, or waive the duty with "
            f'"*".\n{result}'
        ) from cause
    for duty in result.warnings:
        warnings.warn("\n".join(result._lines(duty, result.warnings)), stacklevel=3)
    return result


def _attempt(
    test: Duty[Trial], trial: Trial
) -> tuple[list[Finding], NotApplicable | NotJudged | None]:
    """A duty's findings, and why it ended early. The trial is reset afterwards."""
    findings: dict[Finding, None] = {}
    ending: NotApplicable | NotJudged | None = None
    try:
        # What a library warns of here comes of the check's own odd inputs and freezes.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for finding in test(trial):
                findings[finding] = None
    except (NotApplicable, NotJudged) as reason:
        # Its frames would keep their copies of the weights alive.
        ending = reason.with_traceback(None)
    except Exception as error:
        ending = NotJudged(f"the check itself raised {quoted(error)}")
        ending.__cause__ = error
    finally:
        trial.reset()
    return list(findings), ending


def _covers(pattern: str, finding: Finding, root: str) -> bool:
    if not finding.path:
        return pattern in ("", "*", root)
    # Only * is special: paths have brackets in them.
    glob = pattern.replace("[", "[[]").replace("?", "[?]")
    return any(fnmatchcase(finding.path, glob + below) for below in ("", ".*", "[[]*"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Collection[str]) -> str:
    """The first name, and how many follow."""
    return f"`{next(iter(names))}`" + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


def mode_name(training: bool) -> str:
    return "training mode" if training else "evaluation mode"


def quoted(error: BaseException) -> str:
    """An error on one line."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__} ({text if len(text) <= 400 else text[:400] + '…'})"


def joined(prefix: str, name: object) -> str:
    return f"{prefix}.{name}" if prefix and name != "" else f"{prefix}{name}"
