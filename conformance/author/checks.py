"""The two entry points."""

from conformance.author import behaviour, pairs, registered, structure
from conformance.author.function import FunctionTrial, pure
from conformance.author.gradient import gradient
from conformance.author.lookup import framework_of
from conformance.author.result import Duty, Result, Waive, judge, read_waivers
from conformance.author.trial import ModuleTrial

_MODULE_DUTIES: dict[str, Duty[ModuleTrial]] = {
    "author.paired": pairs.paired,
    "author.names": structure.names,
    "author.setter": pairs.setter,
    "author.stable-children": structure.stable_children,
    "author.registered": registered.registered,
    "author.reached": behaviour.reached,
    "author.freezes": behaviour.freezes,
    "author.round-trip": behaviour.round_trip,
}
_FUNCTION_DUTIES: dict[str, Duty[FunctionTrial]] = {
    "author.pure": pure,
    "author.gradient": gradient,
}


def check_module(model: object, example_input: object, *, waive: Waive | None = None) -> Result:
    """Check a module, and leave it as it was.

    `example_input` is one input, a tuple of positional ones or a dict of keyword ones. `waive`
    maps a duty's id to the paths that are excused from it. Raises one AssertionError with every
    finding, or ValueError if there is none but a duty could not be judged.
    """
    __tracebackhide__ = True
    waivers = read_waivers(waive, _MODULE_DUTIES)
    framework = framework_of(model, "Module")
    with framework.recording():
        trial = ModuleTrial(framework, model, example_input)
        return judge(type(model).__name__, trial, _MODULE_DUTIES, waivers)


def check_function(
    function: object, example_inputs: object, *, waive: Waive | None = None
) -> Result:
    """Check a custom function, and leave it as it was.

    `example_inputs` is a list of its inputs, or its one input.
    `waive`, the result and the errors are as for `check_module`.
    """
    __tracebackhide__ = True
    waivers = read_waivers(waive, _FUNCTION_DUTIES)
    framework = framework_of(function, "CustomFunction")
    with framework.recording():
        trial = FunctionTrial(framework, function, example_inputs)
        name = (function if isinstance(function, type) else type(function)).__name__
        return judge(name, trial, _FUNCTION_DUTIES, waivers)
