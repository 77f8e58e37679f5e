"""`python -m conformance needs`: what each clause needs, found by running it on the reference.

The reference is given another's greeting. Whenever a case stops for lack of something, that is
granted and the case is run again, so no list has to be kept in step with the tests.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby, islice

import msgspec

from conformance import spec
from conformance.protocol import codec
from conformance.protocol.abilities import EVERYTHING, Abilities
from conformance.protocol.blueprint import Blueprint, Kind, Node, Parameter
from conformance.protocol.messages import PROTOCOL_VERSION, Greeting
from conformance.protocol.tensor import Tensor
from conformance.reporting.console import say
from conformance.reporting.wording import inert
from conformance.runner.checks import Case, Check, checks_of
from conformance.runner.settings import Settings
from conformance.subject.endings import (
    AdapterError,
    CannotStart,
    Need,
    SetAside,
    Unfit,
    Unjudged,
    Violation,
)
from conformance.subject.fitting import why_moot
from conformance.subject.graphs import STEPS
from conformance.subject.subject import Subject

_LEAST = Greeting(PROTOCOL_VERSION, "", "", {"build": ""}, abilities=Abilities(("layer",)))
_CASES_TRIED = 8
_SMALL_BYTES = 2000


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m conformance needs",
        description="List what each clause needs, and what would unlock the most clauses.",
    )
    parser.add_argument("--impl", metavar="NAME", help="list only what this one lacks")
    impl, greeting = parser.parse_args(arguments).impl, _LEAST
    if impl is not None:
        try:
            subject = Settings(impl).open_subject()
        except CannotStart as error:
            say(f"error: --impl: {inert(str(error))}\n", sys.stderr)
            return 2
        with closing(subject.connection):
            greeting = _true_greeting(subject)
    reference = Settings(in_process=True).open_subject()
    alone, in_all = Counter[str](), Counter[str]()
    for clause_id in spec.suite_clauses():
        moot = why_moot(greeting, clause_id)
        routes = [] if moot else _routes(reference, greeting, clause_id)
        shortest = min(routes, key=len, default=[])
        text = (", ".join(shortest) or "-") if routes else (moot or "no addition lets it pass")
        say(f"{clause_id:<28}{inert(text)}\n", sys.stdout)
        wanted = {need for route in routes if len(route) == len(shortest) for need in route}
        in_all.update(wanted)
        alone.update(wanted if len(shortest) == 1 else ())
    if in_all:
        say(f"\n{'to add':<28}{'unlocks':>8}{'needed by':>11}\n", sys.stdout)
    for need in sorted(in_all, key=lambda need: (-alone[need], -in_all[need], need))[:10]:
        say(f"{need:<28}{alone[need]:>8}{in_all[need]:>11}\n", sys.stdout)
    return 0


def _true_greeting(subject: Subject) -> Greeting:
    """Every adapter lists `build`, even one that has no `module` yet."""
    greeting = subject.connection.greeting
    if _builds(subject, "layer") or _builds(subject, "probe"):
        return greeting
    rest = {name: call for name, call in greeting.operations.items() if name != "build"}
    return msgspec.structs.replace(greeting, operations=rest)


def _builds(subject: Subject, kind: Kind) -> bool:
    node = Node(kind, parameters=(Parameter("w", Tensor.of([1, 2])),))
    try:
        subject.build(Blueprint((node,)))
    except (Unfit, Violation, SetAside, AdapterError):
        return True  # It has the call. What went wrong in it is for `smoke` to show.
    except Unjudged:
        return False
    return True


def _routes(reference: Subject, greeting: Greeting, clause_id: str) -> list[list[str]]:
    """For some cases that would each give a verdict, what the greeting lacks."""
    subject = Subject(reference.connection, reference.tolerance, clause_id)
    routes: list[list[str]] = []
    for check, case in _telling_cases(clause_id):
        if routes and len(codec.encode(case, 0)) > _SMALL_BYTES:
            continue
        if (route := _lacking(subject, greeting, check, case)) is not None:
            routes.append(route)
            if not route:
                break
    return routes


def _telling_cases(clause_id: str) -> Iterator[tuple[Check, Case]]:
    main, *others = checks_of(clause_id)
    for check in (main, *(each for each in others if each.suffices)):
        alike = groupby(check.pinned(), lambda case: id(next(iter(case.values()), None)))
        for _, cases in islice(alike, _CASES_TRIED):
            yield from ((check, case) for case in islice(cases, 2))


def _lacking(subject: Subject, greeting: Greeting, check: Check, case: Case) -> list[str] | None:
    granted: list[Need] = []
    while True:
        subject.connection.greeting = _with(greeting, granted)
        try:
            with suppress(Violation):  # That is a verdict too.
                check.run(subject, case)
        except Unjudged as reason:
            if reason.need is None or reason.need in granted:
                return None
            granted.append(reason.need)
        except SetAside:
            return None
        else:
            return [name if field == "operations" else f"{field}:{name}" for field, name in granted]


def _with(greeting: Greeting, needs: list[Need]) -> Greeting:
    """As far as the reference can stand in: it has a tape, and every rank."""
    abilities = msgspec.structs.asdict(greeting.abilities or EVERYTHING)
    abilities["ranks"] = None
    operations, features = dict(greeting.operations), list(greeting.features)
    if operations.pop("run_graph", None) is not None:
        operations |= dict.fromkeys({"run", *STEPS} - {"custom"}, "")
    for field, name in needs:
        if field == "operations":
            operations[name] = ""
        elif field == "features":
            features.append(name)
        elif field == "abilities":
            abilities[name] = True
        else:
            abilities[field] += (name,)
            abilities["log"] += (name,) * (field == "faults" and name != "function")
    changes = {"operations": operations, "features": features, "abilities": Abilities(**abilities)}
    return msgspec.structs.replace(greeting, **changes)
