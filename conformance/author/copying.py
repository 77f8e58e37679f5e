"""`author.copy`: a deep copy, as for a moving average or a best model, stands alone."""

import copy
from collections.abc import Iterator
from functools import partial
from types import MethodType
from typing import Any

from conformance.author.result import Finding, NotJudged, joined, quoted
from conformance.author.saving import alter_state
from conformance.author.tracing import parting
from conformance.author.trial import ModuleTrial, holdings
from conformance.author.values import differ

_UNLINK = "use a method or a module in place of a lambda or a closure over self"


def stands_alone(trial: ModuleTrial) -> Iterator[Finding]:
    modes = trial.modes()
    try:
        twin = copy.deepcopy(trial.model)
    except Exception as error:
        yield Finding(
            _uncopyable(trial),
            f"makes copy.deepcopy raise {quoted(error)}",
            "no average or best model can be kept as a copy",
            "detach it if it is a tensor, or leave it out in __getstate__",
        )
        return
    shared = [(path, item) for path, item in trial.held(twin) if id(item) in trial.snapshot.ids]
    hidden = [path for path, item in shared if _has_unlisted_parameters(trial, item)]
    if hidden := hidden or trial.users_of_outside_parameters(modes[0], lasting=True):
        problem = "uses parameters that the model doesn't list, out of a copy's reach"
        consequence = "they are never trained or saved, and every copy shares them"
        repair = "assign the layer to an attribute, and call it in a method"
        yield from (Finding(path, problem, consequence, repair) for path in hidden)
        return
    for path, item in trial.held(trial.model):
        if any(_has_unlisted_parameters(trial, each) for each in _bound_to(item)):
            problem = "is bound to parameters that the model doesn't list"
            repair = "assign the layer or the parameter to an attribute"
            yield Finding(path, problem, "they are never trained or saved", repair)
    links = [path for path, item in shared if id(item) in trial.nodes]
    repeated = False
    for training in reversed(modes):
        trial.reset()
        trial.set_mode(training)
        trial.set_mode(training, twin)
        try:
            trial.rerun(twin)  # The first may set something up.
        except Exception as error:
            problem = f"raised {quoted(error)} in the forward of a deep copy"
            yield Finding(next(iter(links), ""), problem, "the copy cannot be used", _UNLINK)
            return
        first, second = (trial.outputs(trial.rerun(twin)) for _ in range(2))
        if differ(first, second):
            continue
        repeated = True
        if links or any(trial.framework.is_tensor(item) for _, item in shared):
            alter_state(trial, seed=0)  # Buffers too, at the price of one more copy.
        else:
            trial.step(trial.names)
        trial.set_mode(not training)
        if differ(first, trial.outputs(trial.rerun(twin))):
            after = trial.rerun(twin, traced=True).events
            trial.reset()
            trial.set_mode(training)
            start = parting(trial.rerun(twin, traced=True).events, after)
            yield Finding(
                next((path for path in links if path.startswith(start)), start),
                "still uses the original model in a deep copy",
                "the copy's output changes when the original trains or changes its mode",
                _UNLINK,
            )
            return
    if not repeated:
        raise NotJudged("the copy's output doesn't repeat, even from the same random state")


def _bound_to(item: object) -> list[Any]:
    """A copy gets its own of these, so that sharing doesn't show them."""
    if isinstance(item, partial):
        return [item.func, *item.args, *item.keywords.values()]
    return [item.__self__] if isinstance(item, MethodType) else []


def _has_unlisted_parameters(trial: ModuleTrial, item: Any) -> bool:
    framework = trial.framework
    if id(item) in trial.nodes or framework.is_reference(item):
        return False
    if isinstance(item, framework.module):
        below = trial.survey(item)
        # A module around the model is its owner, and no part of it.
        tensors = [] if id(trial.model) in below else [t for _, t in below[id(item)].parameters]
    else:
        tensors = [framework.parameter_in(item)]
    return any(each is not None and id(each) not in trial.listed for each in tensors)


def _uncopyable(trial: ModuleTrial) -> str:
    done = {key: node.module for key, node in trial.nodes.items()}
    for node in trial.nodes.values():
        for name, value in holdings(node.module):
            try:
                copy.deepcopy(value, done)
            except Exception:
                return joined(node.path, name)
    return ""
