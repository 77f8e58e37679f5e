"""`author.second-step` and `author.optimizer`: training goes on, and moves every parameter."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from conformance.author.result import Finding, NotJudged, counted, mode_name, quoted
from conformance.author.trial import ModuleTrial
from conformance.author.values import same_values


def second_step(trial: ModuleTrial) -> Iterator[Finding]:
    modes = trial.modes()
    for training in modes:
        if overwritten := _overwritten_input(trial, training):
            yield overwritten
            break
    trial.reset()
    training, framework = modes[0], trial.framework
    first = trial.run(training)
    try:
        framework.gradients(trial.model, first)
    except Exception as error:
        raise NotJudged(f"the first backward raised {quoted(error)}") from error
    del first
    kept = _kept_graphs(trial)
    try:
        second = trial.forward()
        framework.gradients(trial.model, second)
    except Exception as error:
        problem = f"raised {quoted(error)} in a second step"
        repair = "detach what it keeps from one forward to the next"
        yield Finding(trial.raised_in(error), problem, "training stops there", repair)
        return
    now = _kept_graphs(trial)
    # A backward frees its graph, so no later graph may lead into it. Freeing it here to see the
    # error could take a graph of the caller's with it.
    pending = [*map(framework.graph_node, second.outputs), *(now.keys() - kept.keys())]
    seen = {None}
    paths = [path for node, path in now.items() if node not in kept] * (len(now) > len(kept))
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            paths += [kept[node]] if node in kept else []
            pending += [] if node in kept else framework.sources(node)
    for path in paths:
        yield Finding(
            path,
            "carries the graph of one step into the next",
            "the second backward raises, or memory grows with every step",
            "store it detached, or compute it anew in each forward",
        )


def _kept_graphs(trial: ModuleTrial) -> dict[Any, str]:
    """The path of each computed tensor that the model holds, by its node in the graph."""
    nodes = ((trial.framework.graph_node(item), path) for path, item in trial.held(trial.model))
    return {node: path for node, path in nodes if node is not None}


def _overwritten_input(trial: ModuleTrial, training: bool) -> Finding | None:
    view = trial.framework.view
    trial.reset()
    if all(same_values(view(given), view(passed)) for given, passed in trial.run(training).inputs):
        return None
    trial.reset()
    events = trial.run(training, traced=True).events
    return Finding(
        next((event.path for event in events if not event.input_intact), ""),
        f"writes to the model's input, in {mode_name(training)}",
        "the caller's data change, and the next epoch sees other values",
        "work on a copy, or turn `inplace` off",
    )


def optimizer(trial: ModuleTrial, tensors: list[Any]) -> Iterator[Finding]:
    counts, trainable = Counter(map(id, tensors)), set(trial.trainable)
    foreign = len(counts.keys() - {id(tensor) for _, tensor in trial.parameters()})
    instead = (
        f", which holds {counted(foreign, 'tensor')} that the model doesn't" if foreign else ""
    )
    for name, tensor in trial.parameters():
        if name in trainable and not counts[id(tensor)]:
            repair = "make the optimizer after the last change to the model, or freeze it"
            yield Finding(name, f"is not in the optimizer{instead}", "it never trains", repair)
        elif name in trainable and counts[id(tensor)] > 1:
            problem = f"is in the optimizer {counts[id(tensor)]} times"
            yield Finding(name, problem, "each step moves it that often", "list it once")
