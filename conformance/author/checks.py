"""The two entry points."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from conformance.adapters.package import PackageAdapter
from conformance.author import (
    applied,
    copying,
    evaluation,
    finite,
    freezing,
    pairs,
    reached,
    registered,
    saving,
    stepping,
    structure,
)
from conformance.author.function import FunctionTrial, pure
from conformance.author.gradient import gradient
from conformance.author.lookup import framework_of
from conformance.author.result import (
    Duty,
    Finding,
    Inconclusive,
    Result,
    Waive,
    judge,
    read_waivers,
)
from conformance.author.trial import ModuleTrial


def _comparing(duty: Duty[ModuleTrial]) -> Duty[ModuleTrial]:
    """A duty that compares outputs, and so cannot be said to hold where they are NaN."""

    def test(trial: ModuleTrial) -> Iterator[Finding]:
        yield from duty(trial)
        runs = [outputs for outputs in trial.first_runs.values() if isinstance(outputs, list)]
        if any(np.isnan(output).any() for outputs in runs for output in outputs):
            raise Inconclusive("its output has NaN in it, which hides any difference")

    return test


_MODULE_DUTIES: dict[str, Duty[ModuleTrial]] = {
    "author.paired": pairs.paired,
    "author.names": structure.names,
    "author.setter": pairs.setter,
    "author.stable-children": structure.stable_children,
    "author.registered": registered.registered,
    "author.reached": reached.reached,
    "author.freezes": freezing.freezes,
    "author.round-trip": _comparing(saving.round_trip),
}
_ADVISORY_DUTIES: dict[str, Duty[ModuleTrial]] = {
    "author.modes": reached.both_modes,
    "author.evaluation": _comparing(evaluation.evaluation),
    "author.finite": finite.finite,
    "author.independent": _comparing(evaluation.independent),
    "author.second-step": stepping.second_step,
    "author.frozen": freezing.frozen,
    "author.copy": _comparing(copying.stands_alone),
    "author.functions": applied.functions,
}
_FUNCTION_DUTIES: dict[str, Duty[FunctionTrial]] = {
    "author.pure": pure,
    "author.gradient": gradient,
}


def check_module(
    model: object,
    example_input: object,
    *,
    waive: Waive | None = None,
    strict: bool = False,
    fresh: Callable[[], object] | None = None,
    optimizer: object = None,
    adapter: PackageAdapter | type[PackageAdapter] | None = None,
) -> Result:
    """Check a module against the author's duties in SPEC.md, and leave it as it was.

    A finding is sure harm, and raises. A warning is true but may be meant: it is in the result's
    `warnings`, and is issued as a UserWarning.

        check_module(make_model(), torch.randn(2, 8), fresh=make_model, strict=True)

    Args:
        model: A module of PyTorch's, or of a package that has SPEC.md's interface.
        example_input: One input, a tuple of positional ones or a dict of keyword ones. A small
            batch of two or more different samples is best.
        waive: Maps a duty's id to the paths that are excused from it; "*" is all.
        strict: Raise for warnings too, and for any duty that could not be judged.
        fresh: Makes a new instance of the model, which must work alike once it has its state.
        optimizer: A PyTorch optimizer, or a list of them, that must hold each live parameter once.
        adapter: The adapter of a port that has its own names or its own tensor class.

    Raises:
        AssertionError: With every finding. Its `result` has them as data.
        ValueError: There is no finding, but a duty that can give one could not be judged.
    """
    __tracebackhide__ = True
    duties = _MODULE_DUTIES | _ADVISORY_DUTIES
    waivers = read_waivers(waive, [*duties, "author.fresh", "author.optimizer"])
    framework = framework_of(model, "Module", adapter)
    if fresh is not None:
        if not callable(fresh) or isinstance(fresh, framework.module):
            raise TypeError("fresh= takes a function that makes a new model, as in lambda: Net(8)")
        duties["author.fresh"] = _comparing(partial(saving.fresh, make=fresh))
    if optimizer is not None:
        several = optimizer if isinstance(optimizer, list | tuple) else [optimizer]
        tensors = [tensor for each in several for tensor in framework.optimized(each)]
        duties["author.optimizer"] = partial(stepping.optimizer, tensors=tensors)
    with framework.recording():
        trial = ModuleTrial(framework, model, example_input)
        return judge(type(model).__name__, trial, duties, waivers, strict, _ADVISORY_DUTIES)


def check_function(
    function: object,
    example_inputs: object,
    *,
    waive: Waive | None = None,
    adapter: PackageAdapter | type[PackageAdapter] | None = None,
) -> Result:
    """Check a custom function's purity and gradients, and leave it as it was.

        check_function(Cube, [torch.randn(3, 4)])

    Args:
        function: A `torch.autograd.Function` class, a `torch.library.custom_op`, or an instance
            of a `CustomFunction`.
        example_inputs: A list of its inputs, or its one input. Small ones are checked in full.
        waive, adapter: As for `check_module`, whose result and errors this shares.
    """
    __tracebackhide__ = True
    waivers = read_waivers(waive, _FUNCTION_DUTIES)
    framework = framework_of(function, "CustomFunction", adapter)
    with framework.recording():
        trial = FunctionTrial(framework, function, example_inputs)
        return judge(framework.function_name(function), trial, _FUNCTION_DUTIES, waivers, False)
