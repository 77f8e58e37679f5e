"""Shows each finding and warning again with the framework alone, and none of the checker's code."""

from collections.abc import Iterator
from typing import Any

from tools.sweep.case import Case
from tools.sweep.confirm import inputs, weights


def answers(native: Any, case: Case, duty: str, paths: list[str]) -> Iterator[bool]:
    if native.__name__.endswith("pytorch"):
        from tools.sweep.confirm import pytorch

        if duty in pytorch.BY_DUTY:
            model = None
            for path in paths:
                native.seed(0)
                # One model that has trained answers for all its parameters.
                model = model if model is not None and duty == "author.reached" else case.make()
                yield pytorch.BY_DUTY[duty](case, model, path)
            return
    if duty in inputs.BY_DUTY:
        yield inputs.BY_DUTY[duty](native, case)
    else:
        yield from (weights.BY_DUTY[duty](native, case, path) for path in paths)


def confirmed(native: Any, case: Case, duty: str, paths: list[str]) -> bool:
    """A duty with no confirmation, or with one that raises, is not confirmed."""
    try:
        return all(answers(native, case, duty, paths))
    except Exception:
        return False
