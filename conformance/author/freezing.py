"""`author.freezes` and `author.frozen`: a freeze works, and what looks frozen is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from conformance.author import graph
from conformance.author.result import Finding, NotApplicable, NotJudged, joined, quoted, some_of
from conformance.author.trial import ModuleTrial, Node, prefixes

# Assigning False to any of these makes an attribute, and freezes nothing.
_FALSE_FLAG = re.compile(r"require[sd]?_?grad(ient)?s?_?|trainable", re.IGNORECASE)


def freezes(trial: ModuleTrial) -> Iterator[Finding]:
    if not trial.parameters():
        raise NotApplicable("it lists no parameters")
    framework = trial.framework
    flagged = list(trial.nodes.values()) if framework.has_module_flags else []
    if unfreezable := [
        node
        for node in flagged
        if node.parameters and not framework.overrides(node.module, "set_requires_grad")
    ]:
        problem = "has parameters but no set_requires_grad"
        consequence = "neither it nor a model around it can be frozen"
        repair = "override set_requires_grad and requires_grad"
        yield from (Finding(node.path, problem, consequence, repair) for node in unfreezable)
        return
    for node in flagged:
        yield from _keeps_own_flag(trial, node)
    modes = trial.modes()
    for training in modes:
        trial.reset()
        try:
            trial.adapter.set_requires_grad(trial.model, False)
        except Exception as error:
            problem = f"raised {quoted(error)} in {framework.flag_setter}(False)"
            yield Finding("", problem, "it cannot be frozen", "mend what that error names")
            return
        run = trial.run(training)
        try:
            found = framework.gradients(trial.model, run)
        except Exception as error:
            if training != modes[0]:
                return  # A model need have no backward in evaluation mode.
            raise NotJudged(f"taking the gradients raised {quoted(error)}") from error
        for name in found:
            yield Finding(
                name,
                "still gets a gradient after a freeze",
                "it goes on training",
                f"make {framework.flag_setter} reach it, and make the forward heed the flag",
            )


def _keeps_own_flag(trial: ModuleTrial, node: Node) -> Iterator[Finding]:
    adapter, module = trial.adapter, node.module
    methods = ("requires_grad", "set_requires_grad")
    if node.wraps is not None or not any(trial.is_users(module, each) for each in methods):
        return
    # A child that leads back to this module would set its flag in turn.
    children = [child for _, child in node.children if id(module) not in trial.survey(child)]
    problem = None
    # A setter that raises is reported when the whole model is frozen.
    with suppress(Exception):
        for flag in (False, True):
            adapter.set_requires_grad(module, flag)
            if bool(adapter.requires_grad(module)) != flag:
                problem = f"gives {not flag} from requires_grad after set_requires_grad({flag})"
                break
            for child in children:
                adapter.set_requires_grad(child, not flag)
            if bool(adapter.requires_grad(module)) != flag:
                problem = "takes its requires_grad from its children"
                break
    if problem:
        consequence = "the rollback of a failed freeze would give it the wrong flag"
        yield Finding(node.path, problem, consequence, "store the flag last set, and return that")


def frozen(trial: ModuleTrial) -> Iterator[Finding]:
    trainable = set(trial.trainable)
    live = {id(tensor) for name, tensor in trial.parameters() if name in trainable}
    is_frozen = {
        node.path: live.isdisjoint(id(tensor) for _, tensor in node.parameters)
        for node in trial.nodes.values()
        if node.parameters
    }
    false_flags = list(_false_flags(trial, live))
    yield from false_flags
    if not any(is_frozen.values()):
        if false_flags:
            return
        raise NotApplicable("no layer of it looks frozen")
    trial.modes(needed=True)
    before = trial.fingerprints()
    trial.run(True)
    drifting = defaultdict(list)
    for key in trial.changed_since(before):
        holders = [path for path in ("", *prefixes(key)) if is_frozen.get(path)]
        if holders:
            drifting[holders[0]].append(key)
    for path, keys in drifting.items():
        yield Finding(
            path,
            f"is frozen, but a forward in training mode changes {some_of(keys)}",
            "it drifts from its trained state",
            f"override {trial.framework.mode_setter} to keep it in evaluation mode",
        )


def _false_flags(trial: ModuleTrial, live: set[int]) -> Iterator[Finding]:
    holders = [(node.path, node.module, node.parameters) for node in trial.nodes.values()]
    holders += [(name, tensor, [(name, tensor)]) for name, tensor in trial.parameters()]
    for path, holder, parameters in holders:
        for flag, value in graph.instance_dict(holder).items():
            is_off = isinstance(value, int) and not value and _FALSE_FLAG.fullmatch(flag)
            if is_off and any(id(tensor) in live for _, tensor in parameters):
                yield Finding(
                    path,
                    f"has `{joined(path, flag)} = {value}`, which is only an attribute",
                    "it goes on training",
                    f"call {trial.framework.flag_setter}(False)",
                )
