"""`author.functions`: `author.gradient`, for the custom functions that a forward applies."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.model_checks.backends.base import AppliedFunction
from conformance.model_checks.errors import NotApplicable, NotJudged
from conformance.model_checks.functions.gradient import gradient
from conformance.model_checks.functions.subject import FunctionSubject, name_of
from conformance.model_checks.harness.example import converted
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace
from conformance.model_checks.harness.values import same_values
from conformance.model_checks.result import Finding

_USES_OF_EACH = 3
_SAMPLED_ELEMENTS = 4
_SMALL, _LARGEST = 4096, 1 << 20
_CROPPED_AXIS = 8


def functions(subject: CheckedModel) -> Iterator[Finding]:
    if subject.traits.is_pure:
        raise NotApplicable(f"in {subject.traits.name}, `author.slope` covers custom gradients")
    obstacle, blamed = None, set()
    for path, application in _applications(subject):
        if (name := name_of(application.function)) in blamed:
            continue
        try:
            small = _small(subject, application)
            constants = {at for at, needed in enumerate(application.needs_gradient) if not needed}
            for finding in gradient(small, constants, may_stand_in=True):
                blamed.add(name)
                yield Finding(
                    path,
                    f"applies {name}, whose `{finding.path}` {finding.problem}",
                    finding.consequence,
                    f"{finding.repair}, or waive it if that is meant",
                    is_warning=finding.is_warning or _is_identity(small),
                )
        except NotApplicable:
            continue
        except NotJudged as reason:
            obstacle = obstacle or f"{name}: {reason}"
    if obstacle:
        raise NotJudged(obstacle)


def _is_identity(function: FunctionSubject) -> bool:
    """Such a function is there for its backward alone: to reverse, scale or clip a gradient."""
    outputs = function.arrays(function.call(function.inputs, ()).outputs)
    return all(any(same_values(x, each) for each in function.inputs.values()) for x in outputs)


def _applications(subject: CheckedModel) -> list[tuple[str, AppliedFunction]]:
    """The first few uses of each function that differ in their shapes or settings, and where."""
    backend, hidden = subject.backend, []
    uses: dict[str, dict[str, tuple[str, AppliedFunction]]] = defaultdict(dict)

    def keep(item: Any) -> Any:
        return backend.tensor(backend.array(item), item) if backend.is_tensor(item) else item

    def note(path: str, found: AppliedFunction) -> None:
        known = uses[name_of(found.function)]
        key = repr(
            [
                x if isinstance(x, int | float | str) else getattr(x, "shape", 0)
                for x in found.inputs
            ]
        )
        try:
            if len(known) < _USES_OF_EACH and key not in known:
                known[key] = path, found._replace(inputs=converted(list(found.inputs), keep))
        except RuntimeError:  # Inside a transform, such as vmap, a tensor has no values to read.
            hidden.append(name_of(found.function))

    subject.trained().run(trace=ForwardTrace(on_function=note))
    if hidden:
        raise NotJudged(f"{hidden[0]} is applied inside a transform; give it to check_function")
    if not uses:
        raise NotApplicable("its forward applies no custom function")
    return [use for known in uses.values() for use in known.values()]


def _small(subject: CheckedModel, application: AppliedFunction) -> FunctionSubject:
    """On a corner of large inputs if the function takes that, and else on the whole."""
    backend, (function, inputs, _) = subject.backend, application
    if any(callable(each) for each in inputs):
        raise NotJudged("it is given layers or functions, and its gradients may go to those")

    def corner(tensor: Any) -> Any:
        array = backend.array(tensor)
        return backend.tensor(np.array(array[(slice(_CROPPED_AXIS),) * array.ndim]), tensor)

    size = sum(math.prod(backend.array(x).shape) for x in inputs if backend.is_tensor(x))
    # A whole number among the inputs may be one of their sizes, and integers may be indices.
    numbers = [x for x in inputs if type(x) is int or isinstance(x, tuple | list)]
    if (
        size > _SMALL
        and not numbers
        and all(map(backend.rounding, filter(backend.is_tensor, inputs)))
    ):
        corners = [corner(each) if backend.is_tensor(each) else each for each in inputs]
        small = FunctionSubject(backend, function, corners, subject.randomness, _SAMPLED_ELEMENTS)
        with suppress(NotJudged):
            call = small.call(small.inputs, small.inputs)
            call.backward(small.upstreams(call), True)
            return small
    if size > _LARGEST:
        raise NotJudged("its inputs are large, and cannot be cut down; give it to check_function")
    return FunctionSubject(backend, function, inputs, subject.randomness, _SAMPLED_ELEMENTS)
