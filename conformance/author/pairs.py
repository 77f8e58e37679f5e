"""`author.paired` and `author.setter`: each setter and the method that reads it back."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.author.registered import heeds_mode
from conformance.author.result import Finding, NotApplicable, joined, quoted, some_of
from conformance.author.trial import ModuleTrial, Node
from conformance.author.values import altered, fingerprint
from conformance.protocol.tensor import Array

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
    yield from _mode_setters(trial)
    trial.reset()
    blamed = set()
    for node in _with_setters(trial):
        for name, fault in _fails_to_set(trial, node):
            if (path := joined(node.path, name)) not in blamed:
                blamed.add(path)
                repair = "make set_parameter store every name that named_parameters lists"
                yield Finding(path, fault, "it can be neither loaded nor updated", repair)
        if _lacks_setter(trial, node):
            blamed |= {joined(node.path, name) for name, _ in node.parameters}


def _is_written_by_hand(trial: ModuleTrial, node: Node, method: str) -> bool:
    """Whether a check of the method on this module could show more than one on the root."""
    if node is trial.root:
        return trial.framework.overrides(node.module, method)
    return trial.is_users(node.module, method)


def _mode_setters(trial: ModuleTrial) -> Iterator[Finding]:
    framework, method = trial.framework, trial.framework.mode_setter
    needs_getter = (method, "training") in framework.pairs
    # A layer that no switch puts in training mode has been kept out of it on purpose.
    trial.set_mode(True)
    trains = {node for node in trial.nodes.values() if _is_training(trial, node)}
    # Children first, since a parent's switch would do theirs for them.
    for node in reversed(trial.nodes.values()):
        if not _is_written_by_hand(trial, node, method):
            continue
        if needs_getter and not framework.overrides(node.module, "training"):
            continue
        repair = f"make {method} store the mode, or call the base class's"
        with suppress(Exception):
            trial.adapter.set_training(node.module, True)
        try:
            # Not the other way: a layer may stay in evaluation mode on purpose.
            trial.adapter.set_training(node.module, False)
            stuck = trial.adapter.training(node.module)
        except Exception as error:
            problem = f"raised {quoted(error)} in {method}(False)"
            yield Finding(node.path, problem, "it cannot be evaluated", repair)
            continue
        # A wrapper only repeats its inner module, which may have no mode at all.
        if stuck and (node.wraps is None or not trial.adapter.training(node.wraps)):
            problem = f"is still in training mode after {method}(False)"
            yield Finding(node.path, problem, "it is evaluated as if it were training", repair)
        elif left := [each.path for each in _passed_over(trial, node) if each in trains]:
            problem = f"leaves {some_of(left)} in training mode after {method}(False)"
            repair = f"make {method} call the base class's, or each child's"
            yield Finding(node.path, problem, "it is evaluated as if it were training", repair)
        with suppress(Exception):
            trial.adapter.set_training(node.module, True)


def _is_training(trial: ModuleTrial, node: Node) -> bool:
    with suppress(Exception):
        return bool(trial.adapter.training(node.module))
    return False


def _passed_over(trial: ModuleTrial, node: Node) -> list[Node]:
    """The layers that heed the mode, and that the node's switch to evaluation didn't reach."""
    left, seen, pending = [], {id(node.module)}, list(node.children)
    for _, child in pending:
        below = trial.nodes.get(id(child))
        if below is None or id(child) in seen:
            continue
        seen.add(id(child))
        if not _is_training(trial, below):
            # One that was switched by its own setter answers for its own children.
            is_own = trial.is_users(child, trial.framework.mode_setter)
            pending += [] if is_own else below.children
            continue
        pending += below.children
        if heeds_mode(trial, child):
            trial.adapter.set_training(child, False)
            left += [] if _is_training(trial, below) else [below]
    if left:
        trial.adapter.set_training(node.module, False)
    # One that is put back in training mode, as for Monte Carlo dropout, was not forgotten.
    forgotten = [each for each in left if not _is_training(trial, each)]
    for each in left:
        trial.adapter.set_training(each.module, True)
    return forgotten


def _lacks_setter(trial: ModuleTrial, node: Node) -> bool:
    return not trial.framework.overrides(node.module, "set_parameter")


def _with_setters(trial: ModuleTrial) -> list[Node]:
    """The root and the modules with a hand-written pair, children before their parents."""
    if not trial.framework.has_parameter_setter:
        return []
    return [
        node
        for node in reversed(trial.nodes.values())
        if any(_is_written_by_hand(trial, node, method) for method in trial.framework.pairs[0])
    ]


def _fails_to_set(trial: ModuleTrial, node: Node) -> Iterator[tuple[str, str]]:
    """Each name that the node lists and cannot set, with what happens."""
    if _lacks_setter(trial, node):
        return
    counts, expected_to_change = Counter(name for name, _ in node.parameters), {}
    for name, before in _listed(trial, node).items():
        if counts[name] != 1:
            continue
        value, old = altered(before.astype(np.float32, copy=False)), fingerprint(before)
        if _refusal(trial, node, name, value) is None:
            expected_to_change[name] = old
        # A setter may be strict about values, but it must take the one that it has.
        elif error := _refusal(trial, node, name, before.copy()):
            yield name, f"is listed, but set_parameter raised {quoted(error)} for its own value"
    for name, now in _listed(trial, node).items():
        if now.size and fingerprint(now) == expected_to_change.get(name):
            yield name, "keeps its old value after set_parameter"


def _listed(trial: ModuleTrial, node: Node) -> dict[str, Array]:
    listing = node.parameters
    with suppress(Exception):
        listing = list(trial.adapter.named_parameters(node.module))
    return {name: trial.framework.view(tensor) for name, tensor in listing}


def _refusal(trial: ModuleTrial, node: Node, name: str, value: Array) -> Exception | None:
    try:
        trial.adapter.set_parameter(node.module, name, trial.adapter.from_numpy(value))
    except Exception as error:
        return error.with_traceback(None)
    return None


def setter(trial: ModuleTrial) -> Iterator[Finding]:
    if not trial.framework.has_parameter_setter:
        raise NotApplicable(f"{trial.adapter.name} has no set_parameter")
    if not trial.parameters():
        raise NotApplicable("it lists no parameters")
    nodes = [node for node in _with_setters(trial) if not _lacks_setter(trial, node)]
    if not nodes:
        raise NotApplicable("it has no set_parameter of its own")
    for node in nodes:
        listed = {name for name, _ in node.parameters}
        for holder, name, tensor in _unknown_names(node):
            value = trial.framework.array(tensor)
            if name not in listed and not _refusal(trial, node, name, value):
                yield Finding(
                    joined(node.path, holder),
                    "accepts an unknown name in set_parameter",
                    "a misspelt name loses its value in silence",
                    "raise for any name that named_parameters doesn't list",
                )
        yield from _refuses_other_shapes(trial, node)


def _unknown_names(node: Node) -> Iterator[tuple[str, str, Any]]:
    """Who must refuse, a name, and a value that fits, so that only the name can be the reason."""
    yield "", _UNKNOWN, np.zeros(1, np.float32)
    for name, tensor in node.parameters:
        holder, _, last = name.rpartition(".")
        yield holder, joined(holder, _UNKNOWN), tensor
        yield holder, f"{name}_{_UNKNOWN}", tensor
        yield "", f"{_UNKNOWN}.{last}", tensor


def _refuses_other_shapes(trial: ModuleTrial, node: Node) -> Iterator[Finding]:
    shapes = {name: trial.framework.shape(tensor) for name, tensor in node.parameters}
    problems = {}
    for name, shape in shapes.items():
        grown = [(*shape[:axis], size + 1, *shape[axis + 1 :]) for axis, size in enumerate(shape)]
        for other in dict.fromkeys([*grown, shape[::-1], (1, *shape), (*shape, 1), shape[1:], ()]):
            if other != shape and not _refusal(trial, node, name, np.full(other, 0.5, np.float32)):
                problems[name] = f"has shape {shape}, but set_parameter accepts {other}"
                break
    for name, now in _listed(trial, node).items():
        if now.shape != (shape := shapes.get(name, now.shape)):
            late = f"has shape {shape}, but set_parameter stores {now.shape} before it raises"
            problems.setdefault(name, late)
    consequence = "a value meant for another layer can replace it"
    repair = "compare the shapes first, and raise if they differ"
    for name, problem in problems.items():
        yield Finding(joined(node.path, name), problem, consequence, repair)
        # Its parent is tested next, and must find the shape that it listed.
        _refusal(trial, node, name, np.full(shapes[name], 0.5, np.float32))
