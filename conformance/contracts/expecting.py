"""How a contract test says what it expects.

`silent` says whether a failure of that expectation shows harm. It matters only for a clause whose
risk is silent.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conformance.cases.arithmetic import Computed
from conformance.protocol.blueprint import Slot, fault_message
from conformance.protocol.messages import Pass
from conformance.protocol.tensor import Tensor
from conformance.subject.endings import Refused, Unjudged, Violation
from conformance.subject.model import Model
from conformance.subject.subject import Subject


def expect(holds: object, expected: str, observed: str, *, silent: bool = True) -> None:
    if not holds:
        raise Violation(expected, observed, silent=silent)


def expect_equal(what: str, observed: object, expected: object, *, silent: bool = True) -> None:
    if observed == expected:
        return
    if isinstance(observed, Mapping) and isinstance(expected, Mapping):
        keys = [k for k in {**expected, **observed} if observed.get(k, ...) != expected.get(k, ...)]
        texts = [_entries(mapping, keys) for mapping in (expected, observed)]
    else:
        texts = [repr(expected), repr(observed)]
    raise Violation(f"{what}: {texts[0]}", f"{what}: {texts[1]}", silent=silent)


def expect_close(
    subject: Subject,
    what: str,
    observed: Tensor | None,
    expected: ArrayLike,
    scale: ArrayLike | None = None,
) -> None:
    """`scale` is the size of the terms behind `expected`, where they may cancel."""
    tolerance = subject.tolerance
    allowed = tolerance.absolute + tolerance.relative * np.abs(expected if scale is None else scale)
    close = (
        observed is not None
        and observed.shape == np.shape(expected)
        and np.all(np.abs(observed.array() - np.asarray(expected)) <= allowed)
    )
    if not close:
        raise Violation(f"{what}: {Tensor.of(expected)!r}", f"{what}: {observed!r}", silent=True)


def expect_pass(
    subject: Subject,
    observed: Pass,
    expected: Computed,
    names: Mapping[Slot, str],
    frozen: Collection[int] = (),
) -> None:
    """A forward and backward pass, in which the parameters of the `frozen` nodes get nothing."""
    expect_close(subject, "the output", observed.output, expected.output)
    expect_close(subject, "the input's gradient", observed.input_gradient, expected.input_gradient)
    for slot, name in names.items():
        gradient = observed.gradients.get(name)
        if slot[0] not in frozen:
            expect_close(subject, f"the gradient of {name}", gradient, expected.gradients[slot])
        elif gradient is not None:
            harmful = bool(gradient.array().any())
            raise Violation(f"no gradient for the frozen {name}", repr(gradient), silent=harmful)


def attempt(call: Callable[..., object], *arguments: Any, **keywords: Any) -> Refused | None:
    """The call's refusal, or None if it was accepted."""
    try:
        call(*arguments, **keywords)
    except Refused as refusal:
        return refusal
    return None


def expect_refused(what: str, refusal: Refused | None, *, silent: bool = True) -> Refused:
    if refusal is None:
        raise Violation(f"{what} is refused", f"{what} was accepted", silent=silent)
    return refusal


def expect_partial(refusal: Refused) -> None:
    expect(refusal.partial, "an error that says partly applied", f"only: {refusal.message}")


def expect_own_error(refusal: Refused) -> None:
    """The error of the plan's first fault, and no word of a partial update."""
    message = fault_message(0)
    expect(message in refusal.message, f"the setter's own error, {message!r}", refusal.message)
    expect(not refusal.partial, "no 'partly applied', since all is back", refusal.message)


def require(holds: object, reason: str) -> None:
    """Without this, the case can show nothing about the clause."""
    if not holds:
        raise Unjudged(reason)


def require_fired(model: Model, position: int) -> None:
    require(model.fired(position), "the call that was to fail was never made")


def _entries(mapping: Mapping[Any, Any], keys: list[Any]) -> str:
    def label(key: object) -> str:
        if isinstance(key, tuple):
            return f"{key[1]} of #{key[0]}"
        return f"#{key}" if isinstance(key, int) else str(key)

    shown = [
        f"{label(key)} is {mapping[key]!r}" if key in mapping else f"no {label(key)}"
        for key in keys
    ]
    return ", ".join(shown[:4]) + (f", and {len(shown) - 4} more" if len(shown) > 4 else "")
