"""How a contract test says which clause it is about, and what its cases are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, get_type_hints

import msgspec
import pytest
from hypothesis import assume
from hypothesis import strategies as st

from conformance.subject.subject import Subject

JUDGING = "conformance-judging"
"""The name under which pytest knows the plugin that runs checks."""
Case = dict[str, Any]
Body = Callable[..., None]


@dataclass(frozen=True)
class Drawn:
    """An argument that Hypothesis draws. The pinned values are tried in every run too."""

    strategy: st.SearchStrategy[Any]
    pinned: Sequence[Any] = ()


Choices = Sequence[Any] | Callable[[Any], Sequence[Any]]
"""An argument from a list, or from a list worked out from the test's first argument."""


@dataclass(frozen=True)
class Check:
    clause_id: str
    body: Body
    arguments: dict[str, Drawn | Choices] = field(default_factory=dict)

    def run(self, subject: Subject, case: Case) -> None:
        self.body(subject, **case)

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
                    case[name] = choices[draw(st.integers(0, len(choices) - 1))]
            return case

        return cases()

    def pinned(self) -> Iterator[Case]:
        """Every combination of the pinned and the listed values."""
        if not self.arguments:
            yield {}
            return
        head, *tail = self.arguments.values()
        for first in _listed(head, None):
            for rest in product(*(_listed(source, first) for source in tail)):
                yield dict(zip(self.arguments, (first, *rest), strict=True))

    def decode(self, stored: dict[str, Any]) -> Case:
        """A case from its JSON. Raises ValueError if it doesn't fit this test."""
        if stored.keys() != self.arguments.keys():
            raise ValueError(f"its arguments are not {', '.join(self.arguments) or 'empty'}")
        types = get_type_hints(self.body)
        return {name: msgspec.convert(stored[name], types[name]) for name in self.arguments}


def _listed(source: Drawn | Choices, first: Any) -> Sequence[Any]:
    if isinstance(source, Drawn):
        return source.pinned
    return source(first) if callable(source) else source


def clause(clause_id: str, /, **arguments: Drawn | Choices) -> Callable[[Body], Body]:
    """Make `body(subject, **case)` the test of a clause."""

    def decorate(body: Body) -> Body:
        check = Check(clause_id, body, arguments)

        def test(request: pytest.FixtureRequest) -> None:
            judging: Any = request.config.pluginmanager.get_plugin(JUDGING)
            judging.judge(request.node, check)

        test.__name__ = body.__name__
        test.check = check  # type: ignore[attr-defined]
        return test

    return decorate


def check_of(item: pytest.Item) -> Check | None:
    return getattr(getattr(item, "function", None), "check", None)
