"""How a contract test says which clause it is about, and what its cases are."""

import importlib
import inspect
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count, product
from typing import Any, get_type_hints

import pytest
from hypothesis import assume
from hypothesis import strategies as st

from conformance.client.subject import Subject
from conformance.protocol import codec
from conformance.protocol.tensor import Shape

JUDGING = "conformance-judging"
"""The name under which pytest knows the plugin that judges clauses."""
Case = dict[str, Any]
Body = Callable[..., None]


Choices = Sequence[Any] | Callable[[Any], Sequence[Any]]
"""A list, or a function that works one out from the test's first argument."""


@dataclass(frozen=True)
class Drawn:
    """An argument that Hypothesis draws. The pinned values are tried in every run too."""

    strategy: st.SearchStrategy[Any]
    pinned: Choices = ()

    @property
    def examples(self) -> Sequence[Any]:
        return _listed(self, None)

    def __add__(self, other: "Drawn") -> "Drawn":
        return Drawn(self.strategy | other.strategy, [*self.examples, *other.examples])

    def also(self, *pinned: Any) -> "Drawn":
        return Drawn(self.strategy, [*self.examples, *pinned])


@dataclass(frozen=True)
class InTurn:
    """An argument whose choices take turns among the pinned cases, and so don't multiply them."""

    choices: Sequence[Any]


Source = Drawn | InTurn | Choices


@dataclass(frozen=True)
class Tags:
    """What the runner must know about a clause. Its first test gives them."""

    moot_if_immutable: str = ""
    """Why no case can arise where every change gives a new model."""
    real_containers: bool = False
    """It is about the library's own containers, so no layer may stand in for one."""
    file_clause: str = ""
    """The clause that asks the same of a file. Where a library's guide loads from files of its own,
    a failure in memory is not called silent if that clause passes or warns."""
    ordinary_use: bool = False
    """Its first case deserves no warning, so any that it brings excuses no failure elsewhere."""


AFTER_A_FAILURE = "a call that fails gives no new model, and cannot have changed the old one"


@dataclass(frozen=True)
class ClauseTest:
    clause_id: str
    body: Body
    arguments: dict[str, Source] = field(default_factory=dict)
    suffices: bool = False
    tags: Tags = Tags()
    on_each_route: bool = False

    @property
    def name(self) -> str:
        return self.body.__name__

    def run(self, subject: Subject, case: Case) -> None:
        self.body(subject, **case)

    def reshaped(self, fit: Callable[[Shape], Shape]) -> "ClauseTest":
        """With other shapes in each argument that has a `reshaped`, and in those that follow."""

        def one(value: Any) -> Any:
            return value.reshaped(fit) if hasattr(value, "reshaped") else value

        def every(source: Any) -> Any:
            if isinstance(source, Drawn):
                return Drawn(source.strategy.map(one), every(source.pinned))
            return list(map(one, source)) if isinstance(source, Sequence) else source

        return replace(self, arguments={name: every(s) for name, s in self.arguments.items()})

    def strategy(self) -> st.SearchStrategy[Case] | None:
        """None if the pinned cases are all that there are."""
        if not any(isinstance(source, Drawn) for source in self.arguments.values()):
            return None

        @st.composite
        def cases(draw: st.DrawFn) -> Case:
            case: Case = {}
            for name, source in self.arguments.items():
                if isinstance(source, Drawn):
                    case[name] = draw(source.strategy)
                else:
                    choices = _listed(source, next(iter(case.values()), None))
                    assume(len(choices) > 0)
                    case[name] = pick(draw, choices)
            return case

        return cases()

    def pinned(self) -> Iterator[Case]:
        """Every combination of the pinned and the listed values."""
        in_turn = {n: s.choices for n, s in self.arguments.items() if isinstance(s, InTurn)}
        combined = {n: s for n, s in self.arguments.items() if n not in in_turn}
        head, *tail = combined.values() or [[None]]
        turns = count()
        for first in _listed(head, None):
            for rest in product(*(_listed(source, first) for source in tail)):
                turn = next(turns)
                case = dict(zip(combined, (first, *rest), strict=False))
                case |= {name: each[turn % len(each)] for name, each in in_turn.items()}
                yield {name: case[name] for name in self.arguments}

    def decode(self, stored: dict[str, Any]) -> Case:
        """A case from its JSON. Raises ValueError if it doesn't fit this test.

        So that stored cases still fit, an argument that a test gains has a default, and a test that
        loses one tries all of its values.
        """
        case = {name: value for name, value in stored.items() if name in self.arguments}
        try:
            inspect.signature(self.body).bind(None, **case)
        except TypeError:
            raise ValueError(
                f"its arguments are not {', '.join(self.arguments) or 'empty'}"
            ) from None
        types = get_type_hints(self.body)
        return {name: codec.convert(value, types[name]) for name, value in case.items()}


def pick(draw: st.DrawFn, choices: Sequence[Any]) -> Any:
    """As st.sampled_from, which takes far longer to make anew for each draw."""
    return choices[draw(_indices(len(choices)))]


@cache
def _indices(length: int) -> st.SearchStrategy[int]:
    return st.integers(0, length - 1)


def _listed(source: Source, first: Any) -> Sequence[Any]:
    if isinstance(source, Drawn):
        return _listed(source.pinned, first)
    if isinstance(source, InTurn):
        return source.choices
    return source(first) if callable(source) else source


_TESTS: dict[str, dict[str, ClauseTest]] = defaultdict(dict)


def clause(
    clause_id: str,
    tags: Tags | None = None,
    /,
    *,
    suffices: bool = False,
    on_each_route: bool = False,
    **arguments: Source,
) -> Callable[[Body], Body]:
    """Make `body(subject, **case)` a test of a clause. All its tests stand in one file.

    The first is the main one: the clause passes only if a case of that one is judged, or of one
    that `suffices`. Another route gets a few of its pinned cases, or with `on_each_route` all.
    """

    def decorate(body: Body) -> Body:
        tests, name = _TESTS[clause_id], body.__name__
        if tags and next(iter(tests), name) != name:
            raise TypeError(f"give the tags of {clause_id} to its first test, and not to {name}")
        tests[name] = ClauseTest(
            clause_id, body, arguments, suffices, tags or Tags(), on_each_route
        )

        def item(request: pytest.FixtureRequest) -> None:
            judging: Any = request.config.pluginmanager.get_plugin(JUDGING)
            judging.judge(request.node, clause_id)

        item.__name__ = name
        item.clause_test = tests[name]  # type: ignore[attr-defined]
        # In one process, the verdict on the file clause is worked out once.
        group = tests[name].tags.file_clause or clause_id
        return pytest.mark.xdist_group(group)(item)

    return decorate


def find_tests(clause_id: str) -> list[ClauseTest]:
    if clause_id not in _TESTS:  # pytest has imported only the files that it was given.
        contracts = importlib.import_module("conformance.contracts")
        for file in pkgutil.iter_modules(contracts.__path__, "conformance.contracts."):
            importlib.import_module(file.name)
    return list(_TESTS[clause_id].values())


def clause_of(item: pytest.Item) -> str | None:
    test = getattr(getattr(item, "function", None), "clause_test", None)
    return test and test.clause_id
