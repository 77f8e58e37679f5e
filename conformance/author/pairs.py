"""`author.paired` and `author.setter`: each setter and the method that reads it back."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.author.behaviour import altered
from conformance.author.result import Finding, NotApplicable, joined, quoted
from conformance.author.trial import ModuleTrial, Node, same_values

_WITHOUT = {
    "named_parameters": "what it sets is never trained or saved",
    "set_parameter": "its parameters can be neither loaded nor updated",
    "set_training": "its mode cannot be switched",
    "training": "it reports training mode after a switch to evaluation",
    "set_requires_grad": "its flag cannot be set",
    "requires_grad": "it looks unfrozen after a freeze, and a rollback would unfreeze it",
    "children": "walks miss its children, and a container refuses to freeze it",
    "children_mut": "a container refuses to freeze it",
}
_UNKNOWN = "no_such_parameter"


def paired(trial: ModuleTrial) -> Iterator[Finding]:
    framework = trial.framework
    methods = {framework.mode_setter, *(method for pair in framework.pairs for method in pair)}
    modules = [node.module for node in trial.nodes.values()]
    if not any(framework.overrides(module, method) for module in modules for method in methods):
        raise NotApplicable("it overrides none of the methods that come in pairs")
    for node in trial.nodes.values():
        for pair in framework.pairs:
            for written, missing in (pair, pair[::-1]):
                if framework.overrides(node.module, written) and not framework.overrides(
                    node.module, missing
                ):
                    problem = f"overrides {written} without {missing}"
                    yield Finding(node.path, problem, _WITHOUT[missing], f"override {missing} too")
        if _is_written_by_hand(trial, node, framework.mode_setter):
            yield from _mode_reads_back(trial, node)
            trial.reset()
    blamed = set()
    for node in _with_setters(trial):
        for name, tensor in node.parameters:
            path = joined(node.path, name)
            if path not in blamed and (fault := _fails_to_set(trial, node, name, tensor)):
                blamed.add(path)
                repair = "make set_parameter store every name that named_parameters lists"
                yield Finding(path, fault, "it can be neither loaded nor updated", repair)
        trial.reset()
        if _lacks_setter(trial, node):
            blamed |= {joined(node.path, name) for name, _ in node.parameters}


def _is_written_by_hand(trial: ModuleTrial, node: Node, method: str) -> bool:
    """Whether a check of the method on this module could show more than one on the root."""
    # Of PyTorch's own layers, few override anything.
    if node is trial.root or not trial.framework.pairs:
        return trial.framework.overrides(node.module, method)
    return trial.is_users(node.module, method)


def _mode_reads_back(trial: ModuleTrial, node: Node) -> Iterator[Finding]:
    method = trial.framework.mode_setter
    if trial.framework.pairs and not trial.framework.overrides(node.module, "training"):
        return
    repair = f"make {method} store the mode, or call the base class's"
    try:
        # Not the other way: a layer may stay in evaluation mode on purpose.
        trial.adapter.set_training(node.module, False)
        stuck = trial.adapter.training(node.module)
    except Exception as error:
        problem = f"raised {quoted(error)} in {method}(False)"
        yield Finding(node.path, problem, "it cannot be evaluated", repair)
        return
    # A wrapper only repeats its inner module, which may have no mode at all.
    if stuck and (node.wraps is None or not trial.adapter.training(node.wraps)):
        problem = f"is still in training mode after {method}(False)"
        yield Finding(node.path, problem, "it is evaluated as if it were training", repair)


def _lacks_setter(trial: ModuleTrial, node: Node) -> bool:
    return not trial.framework.overrides(node.module, "set_parameter")


def _with_setters(trial: ModuleTrial) -> list[Node]:
    """The root and the modules with a hand-written pair, children before their parents."""
    if not trial.framework.pairs:
        return []
    return [
        node
        for node in reversed(trial.nodes.values())
        if any(_is_written_by_hand(trial, node, method) for method in trial.framework.pairs[0])
    ]


def _fails_to_set(trial: ModuleTrial, node: Node, name: str, tensor: Any) -> str | None:
    if _lacks_setter(trial, node) or [n for n, _ in node.parameters].count(name) > 1:
        return None
    before = np.array(_listed(trial, node, name, tensor))
    value = np.asarray(altered(before))
    try:
        trial.adapter.set_parameter(node.module, name, value.copy())
    except Exception:
        # A setter may be strict about values, but it must take the one that it has.
        try:
            trial.adapter.set_parameter(node.module, name, before)
        except Exception as error:
            return f"is listed, but set_parameter raised {quoted(error)} for its own value"
        return None
    if same_values(_listed(trial, node, name, before), before) and not same_values(value, before):
        return "keeps its old value after set_parameter"
    return None


def _listed(trial: ModuleTrial, node: Node, name: str, fallback: Any) -> Any:
    with suppress(Exception):
        return np.asarray(dict(trial.adapter.named_parameters(node.module))[name])
    return fallback


def setter(trial: ModuleTrial) -> Iterator[Finding]:
    if not trial.framework.pairs:
        raise NotApplicable(f"{trial.adapter.name} has no set_parameter")
    if not trial.parameters():
        raise NotApplicable("it lists no parameters")
    nodes = [node for node in _with_setters(trial) if not _lacks_setter(trial, node)]
    if not nodes:
        raise NotApplicable("it has no set_parameter of its own")
    for node in nodes:
        listed = {name for name, _ in node.parameters}
        for holder, name, tensor in _unknown_names(node):
            if name not in listed and _accepts(trial, node, name, np.array(tensor)):
                yield Finding(
                    joined(node.path, holder),
                    "accepts an unknown name in set_parameter",
                    "a misspelt name loses its value in silence",
                    "raise for any name that named_parameters doesn't list",
                )
        for name, tensor in node.parameters:
            yield from _refuses_other_shapes(trial, node, name, np.shape(tensor))


def _unknown_names(node: Node) -> Iterator[tuple[str, str, Any]]:
    """Who must refuse, a name, and a value that fits, so that only the name can be the reason."""
    yield "", _UNKNOWN, np.zeros(1, np.float32)
    for name, tensor in node.parameters:
        holder, _, last = name.rpartition(".")
        yield holder, joined(holder, _UNKNOWN), tensor
        yield holder, f"{name}_{_UNKNOWN}", tensor
        yield "", f"{_UNKNOWN}.{last}", tensor


def _refuses_other_shapes(
    trial: ModuleTrial, node: Node, name: str, shape: tuple[int, ...]
) -> Iterator[Finding]:
    grown = [(*shape[:axis], size + 1, *shape[axis + 1 :]) for axis, size in enumerate(shape)]
    others = dict.fromkeys([*grown, shape[::-1], (1, *shape), (*shape, 1), shape[1:], ()])
    values = (np.full(other, 0.5, np.float32) for other in others if other != shape)
    accepted = next((value for value in values if _accepts(trial, node, name, value)), None)
    if accepted is not None:
        problem = f"has shape {shape}, but set_parameter accepts {accepted.shape}"
    elif (stored := _listed(trial, node, name, np.empty(shape)).shape) != shape:
        problem = f"has shape {shape}, but set_parameter stores {stored} before it raises"
        trial.reset()
    else:
        return
    consequence = "a value meant for another layer can replace it"
    repair = "compare the shapes first, and raise if they differ"
    yield Finding(joined(node.path, name), problem, consequence, repair)


def _accepts(trial: ModuleTrial, node: Node, name: str, value: Any) -> bool:
    try:
        trial.adapter.set_parameter(node.module, name, value)
    except Exception:
        return False
    trial.reset()
    return True
