"""`author.functions`: `author.gradient`, for the custom functions that a forward applies."""

import math
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from conformance.author.arguments import converted
from conformance.author.framework import Application
from conformance.author.function import FunctionTrial
from conformance.author.gradient import gradient
from conformance.author.result import Finding, NotApplicable, NotJudged
from conformance.author.tracing import arguments_of, profiling
from conformance.author.trial import ModuleTrial

_USES_OF_EACH = 3
_SAMPLED_ELEMENTS = 4
_SMALL, _LARGEST = 4096, 1 << 20
_CROPPED_AXIS = 8


def functions(trial: ModuleTrial) -> Iterator[Finding]:
    obstacle = None
    for path, application in _applications(trial):
        name = trial.framework.function_name(application.function)
        try:
            for finding in _gradient(trial, application):
                yield Finding(
                    path,
                    f"applies {name}, whose `{finding.path}` {finding.problem}",
                    finding.consequence,
                    f"{finding.repair}, or waive it if that is meant",
                )
        except NotApplicable:
            continue
        except NotJudged as reason:
            obstacle = obstacle or NotJudged(f"{name}: {reason}")
    if obstacle:
        raise obstacle


def _applications(trial: ModuleTrial) -> Iterator[tuple[str, Application]]:
    """The first few uses of each function that differ in their shapes or settings, and where."""
    framework = trial.framework
    uses: dict[str, dict[str, tuple[str, Application]]] = {}
    hidden: list[str] = []

    def outline(item: Any) -> object:
        if framework.is_tensor(item):
            return framework.shape(item)
        return item if isinstance(item, int | float | str) else None

    def watch(frame: FrameType, kind: str, _: object) -> None:
        if kind != "call" or not (found := framework.application(frame)):
            return
        if framework.hides_values():
            hidden.append(framework.function_name(found.function))
            return
        known = uses.setdefault(framework.function_name(found.function), {})
        key = repr([outline(each) for each in found.inputs])
        if len(known) < _USES_OF_EACH and key not in known:
            inputs = converted(list(found.inputs), keep)
            known[key] = _caller(trial, frame), found._replace(inputs=inputs)

    def keep(item: Any) -> Any:
        return framework.copy(item) if framework.is_tensor(item) else item

    training = trial.modes()[0]
    trial.step()
    with profiling(watch) as watching:
        trial.run(training)
    if not watching:
        raise NotJudged("a profiler is running, and holds the hook that finds them")
    yield from (use for known in uses.values() for use in known.values())
    if hidden:
        raise NotJudged(f"{hidden[0]} is applied inside a transform; give it to check_function")
    if not uses:
        raise NotApplicable("its forward applies no custom function")


def _caller(trial: ModuleTrial, frame: FrameType | None) -> str:
    while frame:
        for owner in arguments_of(frame)[:1]:
            if id(owner) in trial.nodes:
                return trial.nodes[id(owner)].path
        frame = frame.f_back
    return ""


def _gradient(trial: ModuleTrial, application: Application) -> Iterator[Finding]:
    function, inputs, needs_gradient = application
    if any(callable(each) for each in inputs):
        raise NotJudged("it is given layers or functions, and its gradients may go to those")
    small = _small_trial(trial, function, list(inputs))
    unneeded = {position for position, needed in enumerate(needs_gradient) if not needed}
    try:
        yield from gradient(small, may_be_zero=unneeded)
    finally:
        small.reset()


def _small_trial(trial: ModuleTrial, function: Any, inputs: list[Any]) -> FunctionTrial:
    """On a corner of large inputs if the function takes that, and else on the whole."""
    framework = trial.framework
    sizes = [math.prod(framework.shape(each)) for each in inputs if framework.is_tensor(each)]
    # A whole number among the inputs may be one of their sizes.
    if sum(sizes) > _SMALL and not any(
        type(each) is int or isinstance(each, tuple | list) for each in inputs
    ):
        corners = [_corner(trial, each) if framework.is_tensor(each) else each for each in inputs]
        small = FunctionTrial(framework, function, corners, _SAMPLED_ELEMENTS)
        try:
            call = small.call(small.inputs, small.positions)
            call.backward(small.upstreams(call))
            return small
        except Exception:
            small.reset()
    if sum(sizes) > _LARGEST:
        raise NotJudged("its inputs are large, and cannot be cut down; give it to check_function")
    return FunctionTrial(framework, function, inputs, _SAMPLED_ELEMENTS)


def _corner(trial: ModuleTrial, tensor: Any) -> Any:
    corner = tuple(slice(_CROPPED_AXIS) for _ in trial.framework.shape(tensor))
    return trial.framework.like(tensor, np.array(trial.framework.view(tensor)[corner]))
