"""The ways in which a case ends other than by holding."""

from conformance.protocol.messages import Outcome

Need = tuple[str, str]
"""What a greeting lacks: the field that would have it, and its name."""


class Violation(Exception):
    """The implementation departs from the clause.

    `silent` says that the test saw harm: a wrong value or a lost update.
    """

    suspects: tuple[str, ...] | None = None
    """Of the clauses that this one builds on, those that can explain it. None for all."""

    def __init__(self, expected: str, observed: str, *, silent: bool) -> None:
        super().__init__(f"expected {expected}; observed {observed}")
        self.expected = expected
        self.observed = observed
        self.silent = silent


class Refused(Violation):
    """A call raised. That is a violation unless the test was waiting for it."""

    def __init__(self, operation: str, outcome: Outcome) -> None:
        observed = f"it was refused: {outcome.message}"
        super().__init__(f"{operation} succeeds", observed, silent=False)
        self.message = outcome.message
        self.kind = outcome.kind
        self.partial = outcome.partial
        self.report = outcome.report


class Crash(Violation):
    """A call ended with neither a result nor a refusal."""

    def __init__(self, operation: str, observed: str) -> None:
        super().__init__(f"{operation} ends, with a result or a refusal", observed, silent=False)


class Fatal(Crash):
    """The process hung, died or ran away with memory, and is gone."""


class Unjudged(Exception):
    """This case says nothing about this implementation. The message says why."""

    def __init__(self, message: str, need: Need | None = None) -> None:
        super().__init__(message)
        self.need = need


class Moot(Unjudged):
    """Such a case cannot arise for this implementation, so a pass without it is a whole one."""


class Unfit(Moot):
    """The greeting rules this case out, so another is drawn in its place."""


class SetAside(Exception):
    """The case met a departure that is the business of one of `clause_ids`.

    It stays unjudged only if one of those clauses fails, or cannot be judged.
    """

    def __init__(self, observed: str, *clause_ids: str) -> None:
        super().__init__(f"{observed}: see {' or '.join(clause_ids)}")
        self.observed = observed
        self.clause_ids = clause_ids


class AdapterError(Exception):
    """The adapter or the bridge went wrong, so there is no verdict on the implementation."""


class CannotStart(AdapterError):
    """There is no subject to judge."""
