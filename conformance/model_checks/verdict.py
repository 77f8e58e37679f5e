"""Runs the checks, applies the waivers, and raises unless all is well."""

import json
import re
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeAlias, TypeVar

import numpy as np

from conformance.model_checks.errors import NotApplicable, NotJudged, NotTried, release
from conformance.model_checks.result import BrokenDuties, Finding, Result, sentences

Checked = TypeVar("Checked")
Check: TypeAlias = Callable[[Checked], Iterator[Finding]]
Waive: TypeAlias = Mapping[str, str | Iterable[str]]
Waivers: TypeAlias = dict[str, list[str]]
_PATIENCE = 2.0  # Seconds.


def read_waivers(waive: Waive | None, duties: Collection[str]) -> Waivers:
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
    result: Result,
    subject: Checked,
    checks: Mapping[str, Check[Checked]],
    waivers: Waivers,
    strict: bool = False,
    causes: Mapping[str, Collection[str]] | None = None,
    demanded: Collection[str] = (),
) -> Result:
    """`causes` has, for a duty, the earlier ones whose faults would break it too.

    A duty that the caller has `demanded` must get a verdict.
    """
    __tracebackhide__ = True
    name, obstacles, faulty = result.name, {}, set[str]()
    for duty, check in _with_progress(name, checks):
        findings, ending = _attempt(check, subject)
        earlier = sorted(faulty.intersection((causes or {}).get(duty, ())))
        if earlier and (findings or isinstance(ending, NotJudged)):
            findings, ending = [], NotTried(f"see to {earlier[0]} first")
        elif ending and duty in demanded:
            cause, ending = ending.__cause__, NotJudged(str(ending), blocking=True)
            ending.__cause__ = cause
        # A warning excuses nothing, but for an estimator: its gradient is meant to be off.
        if any(not each.is_warning or duty == "author.functions" for each in findings):
            faulty.add(duty)
        patterns = waivers.get(duty, [])
        excused = {f for f in findings if any(_covers(each, f, name) for each in patterns)}
        left = [each for each in findings if each not in excused]
        for table, chosen in (
            (result.broken, [each for each in left if not each.is_warning]),
            (result.warnings, [each for each in left if each.is_warning]),
            (result.waived, [each for each in findings if each in excused]),
        ):
            table |= {duty: _by_part(chosen)} if chosen else {}
        if isinstance(ending, NotJudged):
            result.not_judged[duty] = str(ending)
            if "*" not in patterns and (strict or ending.blocking):
                obstacles[duty] = ending
            continue
        if isinstance(ending, NotTried):
            result.not_tried[duty] = str(ending)
        elif ending:
            result.not_applicable[duty] = str(ending)
        elif not findings:
            result.held.append(duty)
        unused = [each for each in patterns if not any(_covers(each, f, name) for f in excused)]
        result.unused_waivers += [(duty, pattern) for pattern in unused]
    cause = next((each.__cause__ for each in obstacles.values() if each.__cause__), None)
    accept = f"To accept this, pass waive={_accepting(result, waivers, obstacles, strict)}"
    if result.broken or (strict and result.warnings):
        raise BrokenDuties(result, accept) from cause
    if obstacles:
        raise ValueError(f"{name} could not be checked in full.\n{result}\n{accept}") from cause
    for duty, findings in result.warnings.items():
        warnings.warn("\n".join(sentences(name, duty, findings)), stacklevel=3)
    return result


def _with_progress(name: str, checks: Mapping[str, Checked]) -> Iterator[tuple[str, Checked]]:
    """On a terminal, a check that takes long shows on one line which duty it is at."""
    start, is_shown = time.monotonic(), False
    try:
        for number, (duty, check) in enumerate(checks.items(), 1):
            if time.monotonic() - start > _PATIENCE and sys.stderr and sys.stderr.isatty():
                is_shown = True
                line = f"{name}: {number}/{len(checks)} {duty}"
                print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            yield duty, check
    finally:
        if is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _attempt(check: Check[Checked], subject: Checked) -> tuple[list[Finding], Exception | None]:
    """A check's findings, and why it ended early."""
    findings: dict[Finding, None] = {}
    try:
        # What a library warns of here comes of the check's own odd inputs and freezes.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for finding in check(subject):
                findings[finding] = None
    except (NotApplicable, NotTried, NotJudged) as ending:
        release(ending)
        return list(findings), ending
    return list(findings), None


def _by_part(findings: list[Finding]) -> list[Finding]:
    merged = [replace(each, path=each.part or each.path) for each in findings]
    counts = Counter(merged)
    pairs = zip(merged, findings, strict=True)
    return list(dict.fromkeys(whole if counts[whole] > 1 else each for whole, each in pairs))


def _covers(pattern: str, finding: Finding, root: str) -> bool:
    if not finding.path:
        return pattern in ("", "*", root)
    # Only * is special: paths have brackets in them.
    glob = pattern.replace("[", "[[]").replace("?", "[?]")
    return any(fnmatchcase(finding.path, glob + below) for below in ("", ".*", "[[]*"))


def _accepting(result: Result, waivers: Waivers, unjudged: Iterable[str], strict: bool) -> str:
    """The waivers under which the same call would pass, as Python."""
    wanted = {duty: list(patterns) for duty, patterns in waivers.items()}
    for duty, findings in (*result.broken.items(), *(result.warnings.items() if strict else ())):
        paths = [each.path or result.name for each in findings]
        globs = [re.sub(r"(?<=\.)\d+(?=\.|$)", "*", path) for path in paths]
        counts = Counter(globs)
        short = [glob if counts[glob] > 3 else p for glob, p in zip(globs, paths, strict=True)]
        wanted[duty] = list(dict.fromkeys([*wanted.get(duty, ()), *short]))
    return json.dumps(wanted | {duty: ["*"] for duty in unjudged}, ensure_ascii=False)
