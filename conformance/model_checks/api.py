"""The two entry points, and the check of each duty."""

from collections.abc import Callable
from typing import Any

from conformance.adapters.package import PackageAdapter
from conformance.model_checks.backends import backend_of
from conformance.model_checks.functions.gradient import gradient
from conformance.model_checks.functions.pure import pure
from conformance.model_checks.functions.subject import FunctionSubject, name_of
from conformance.model_checks.harness.randomness import random_state_kept
from conformance.model_checks.harness.subject import CheckedModel, Options
from conformance.model_checks.harness.tracing import profiler_kept
from conformance.model_checks.modules import (
    applied,
    cache,
    causality,
    copying,
    evaluation,
    finite,
    freezing,
    history,
    independent,
    initialised,
    modes,
    padding,
    pairs,
    precision,
    reached,
    registered,
    resuming,
    saving,
    single,
    slopes,
    stepping,
    structure,
)
from conformance.model_checks.modules.precision import ROUNDINGS
from conformance.model_checks.result import Result
from conformance.model_checks.verdict import Check, Waive, judge, read_waivers

MODULE_CHECKS: dict[str, Check[CheckedModel]] = {
    "author.paired": pairs.paired,
    "author.names": structure.names,
    "author.setter": pairs.setter,
    "author.stable-children": structure.stable_children,
    "author.registered": registered.registered,
    "author.reached": reached.reached,
    "author.freezes": freezing.freezes,
    "author.round-trip": saving.round_trip,
    "author.modes": modes.both_modes,
    "author.evaluation": evaluation.evaluation,
    "author.finite": finite.finite,
    "author.independent": independent.independent,
    "author.batch-of-one": single.batch_of_one,
    "author.padding": padding.padding,
    "author.causal": causality.causal,
    "author.cache": cache.cache,
    "author.no-trace": history.no_trace,
    "author.moves": precision.moves,
    "author.second-step": stepping.second_step,
    "author.frozen": freezing.frozen,
    "author.copy": copying.stands_alone,
    "author.functions": applied.functions,
    "author.slope": slopes.slope,
    "author.fresh": resuming.fresh,
    "author.initialised": initialised.initialised,
    "author.optimizer": stepping.optimizer,
    "author.half": precision.half,
    "author.second-order": slopes.second_order,
}
_CAUSES = {
    "author.batch-of-one": ["author.independent"],
    "author.cache": ["author.causal"],
    "author.slope": ["author.paired", "author.names", "author.round-trip", "author.functions"],
    "author.second-order": ["author.functions", "author.slope"],
}
FUNCTION_CHECKS: dict[str, Check[FunctionSubject]] = {
    "author.pure": pure,
    "author.gradient": gradient,
}


def check_module(
    model: object,
    example_input: object,
    *,
    call: Callable[[Any, Any], object] | None = None,
    fresh: Callable[[], object] | None = None,
    optimizer: object = None,
    batch_axis: int | None = None,
    time_axis: int | None = None,
    mask: str | int | None = None,
    causal: bool | None = None,
    step: Callable[[Any, Any, Any], tuple[Any, Any]] | None = None,
    initialise: Callable[[Any], object] | None = None,
    half: bool | str = False,
    second_order: bool = False,
    waive: Waive | None = None,
    strict: bool = False,
    adapter: PackageAdapter | type[PackageAdapter] | None = None,
) -> Result:
    """Check a model against the author's duties in SPEC.md. Only copies of it are run.

    A finding is sure harm, and raises. A warning is true but may be meant: it is in the result's
    `warnings`, and is issued as a UserWarning.

        check_module(make_model(), torch.randn(2, 8), fresh=make_model, strict=True)

    Args:
        model: A model of PyTorch, Keras 3, Flax NNX, Equinox or MLX, or of a package that has
            SPEC.md's interface.
        example_input: One input, a tuple of positional ones or a dict of keyword ones, in NumPy's
            arrays or the framework's. A small batch of two or more different samples is best.
        call: Gives the outputs or the loss from the model and the example, in place of the
            forward, as in `lambda flow, x: flow.log_prob(x)`.
        fresh: Makes a new instance of the model, which must work alike once it has its state.
        optimizer: A PyTorch optimizer, or a list of them, that must hold each live parameter once.
        batch_axis: The axis of the example along which its samples lie, where that is in doubt.
        time_axis: The axis of its first tensor along which a sequence runs, likewise.
        mask: The name or position of the input that marks real places by nonzero, or that holds
            lengths, as in "valid" or 1. With "~" before it, nonzero marks padding.
        causal: Whether no output may depend on a later input. By default, the model is asked.
        step: Gives `(outputs, cache)` from the model, the next few positions of the example, and
            the cache of the step before, which is None at first.
        initialise: Sets every tensor of a model that was built on the meta device.
        half: Compare float16 and bfloat16 with float32. Name one to try that alone.
        second_order: Check second derivatives too.
        waive: Maps a duty's id to the paths that are excused from it; "*" is all.
        strict: Raise for warnings too, and for any duty that could not be judged.
        adapter: The adapter of a port that has its own names or its own tensor class.

    Raises:
        AssertionError: With every finding. Its `result` has them as data.
        ValueError: The model doesn't run on the example, or cannot be checked safely.
    """
    __tracebackhide__ = True
    waivers = read_waivers(waive, MODULE_CHECKS)
    backend = backend_of(model, "Module", adapter)
    for name, function, form in (
        ("fresh", fresh, "a function that makes a new model, as in lambda: Net(8)"),
        ("call", call, "a function of the model and the example, as in lambda m, x: m.loss(x)"),
        ("step", step, "a function from the model, a piece and a cache to (outputs, cache)"),
        ("initialise", initialise, "a function of the model, as in lambda m: m.init_weights()"),
    ):
        if function is not None and (backend.is_layer(function) or not callable(function)):
            raise TypeError(f"{name}= takes {form}")
    for name, axis in (("batch_axis", batch_axis), ("time_axis", time_axis)):
        if axis is not None and (type(axis) is not int or axis < 0):
            raise TypeError(f"{name}= takes the number of an axis, counted from 0")
    if mask is not None and type(mask) not in (str, int):
        raise TypeError('mask= takes the name or position of an input, as in "valid" or 1')
    if not isinstance(causal, bool | None):
        raise TypeError("causal= takes True or False")
    if not isinstance(half, bool | str) or half not in (True, False, *ROUNDINGS):
        raise TypeError('half= takes True, "float16" or "bfloat16"')
    options = Options(
        call=call,
        fresh=fresh,
        optimized=_stepped_by(optimizer),
        batch_axis=batch_axis,
        time_axis=time_axis,
        mask=None if mask is None else str(mask),
        causal=causal,
        step=step,
        initialise=initialise,
        half=[dtype for dtype in ROUNDINGS if half in (True, dtype)],
        second_order=second_order,
    )
    asked = {
        "author.padding": mask is not None,
        "author.causal": causal,
        "author.cache": step,
        "author.half": half,
        "author.second-order": second_order,
    }
    demanded = [duty for duty, is_asked in asked.items() if is_asked]
    with profiler_kept(), backend.isolated(), random_state_kept(backend, model) as randomness:
        subject = CheckedModel(backend, model, example_input, options, randomness)
        return judge(
            Result(type(model).__name__), subject, MODULE_CHECKS, waivers, strict, _CAUSES, demanded
        )


def _stepped_by(optimizer: Any) -> list[Any] | None:
    if optimizer is None:
        return None
    several = optimizer if isinstance(optimizer, list | tuple) else [optimizer]
    if odd := [type(each).__name__ for each in several if not hasattr(each, "param_groups")]:
        raise TypeError(f"optimizer= takes optimizers of PyTorch's, not a {odd[0]}")
    return [tensor for each in several for group in each.param_groups for tensor in group["params"]]


def check_function(
    function: object,
    example_inputs: object,
    *,
    waive: Waive | None = None,
    adapter: PackageAdapter | type[PackageAdapter] | None = None,
) -> Result:
    """Check a custom function's purity and gradients. Only copies of it are run.

        check_function(Cube, [torch.randn(3, 4)])

    Args:
        function: A `torch.autograd.Function` class, a `torch.library.custom_op`, or an instance
            of a `CustomFunction`.
        example_inputs: A list of its inputs, or its one input. Small ones are checked in full.
        waive, adapter: As for `check_module`, whose result and errors this shares.
    """
    __tracebackhide__ = True
    waivers = read_waivers(waive, FUNCTION_CHECKS)
    backend = backend_of(function, "CustomFunction", adapter)
    inputs = [example_inputs] if backend.is_tensor(example_inputs) else example_inputs
    if not isinstance(inputs, list | tuple) or not inputs:
        raise TypeError("example_inputs must be a list with one or more inputs, as in [x]")
    with backend.isolated(), random_state_kept(backend, function) as randomness:
        subject = FunctionSubject(backend, function, inputs, randomness)
        return judge(Result(name_of(function)), subject, FUNCTION_CHECKS, waivers)
