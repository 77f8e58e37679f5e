"""`author.reached`, `author.freezes` and `author.round-trip`: the duties that take a forward."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.author.result import Finding, NotApplicable, NotJudged, joined, quoted
from conformance.author.trial import ModuleTrial, Node, same_values
from conformance.protocol.tensor import Array

# A layer that is dropped at random half of the time is missed once in 16 million checks.
_TRAINING_PASSES = 24
_OUTPUT_TOLERANCE = 1e-5
_NONE = "it lists no parameters"


def altered(tensor: Any) -> Any:
    """Other values that keep ties, and keep a variance positive and a probability below 1."""
    return tensor * 0.75 + 0.01


def reached(trial: ModuleTrial) -> Iterator[Finding]:
    missed = trial.trainable()
    if not missed:
        raise NotApplicable("all its parameters are frozen" if trial.parameters() else _NONE)
    modes, failure = trial.working_modes()
    for training in modes + [True] * (_TRAINING_PASSES - 1) * modes[0]:
        run = trial.run(training)
        try:
            found = trial.framework.reached(trial.model, run)
        except Exception as error:
            problem = f"raised {quoted(error)} when its gradients were taken"
            yield Finding("", problem, "it cannot be trained", "mend what that error names")
            return
        missed = [name for name in missed if name not in found]
        if not missed:
            return
    if failure and not modes[0]:
        # They may be ones that only training uses.
        raise NotJudged(f"`{missed[0]}` gets no gradient in evaluation mode, and {failure}")
    for name in missed:
        yield Finding(
            name,
            "gets no gradient from the outputs for this input",
            "such inputs never train it",
            "use it in the forward without detaching it, or freeze or remove it",
        )


def freezes(trial: ModuleTrial) -> Iterator[Finding]:
    if not trial.parameters():
        raise NotApplicable(_NONE)
    framework = trial.framework
    unfreezable = False
    for node in trial.nodes.values() if framework.pairs else ():
        if node.parameters and not framework.overrides(node.module, "set_requires_grad"):
            unfreezable = True
            yield Finding(
                node.path,
                "has parameters but no set_requires_grad",
                "neither it nor a model around it can be frozen",
                "override set_requires_grad and requires_grad",
            )
    if unfreezable:
        return
    for node in trial.nodes.values() if framework.pairs else ():
        yield from _keeps_own_flag(trial, node)
    for training in trial.working_modes()[0]:
        try:
            trial.adapter.set_requires_grad(trial.model, False)
        except Exception as error:
            problem = f"raised {quoted(error)} in {framework.flag_setter}(False)"
            yield Finding("", problem, "it cannot be frozen", "mend what that error names")
            return
        run = trial.run(training)
        try:
            found = framework.reached(trial.model, run)
        except Exception as error:
            raise NotJudged(f"taking the gradients raised {quoted(error)}") from error
        for name in (name for name, _ in trial.parameters() if name in found):
            yield Finding(
                name,
                "still gets a gradient after a freeze",
                "it goes on training",
                f"make {framework.flag_setter} reach it, and make the forward heed the flag",
            )
        trial.reset()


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
    trial.reset()
    if problem:
        consequence = "the rollback of a failed freeze would give it the wrong flag"
        yield Finding(node.path, problem, consequence, "store the flag last set, and return that")


def round_trip(trial: ModuleTrial) -> Iterator[Finding]:
    """Save the state after one history, and load it after another."""
    trainable = trial.trainable()
    if back_edge := _failing_cycle(trial):
        yield Finding(
            back_edge,
            "is a child that leads back to its own parent",
            "state_dict recurses without end and the model cannot be saved",
            f"hold it in {trial.framework.reference_holder}",
        )
        return
    modes = trial.working_modes()[0]
    try:
        state, values, output = _save(trial, modes)
        ignored = _drift(trial, modes, trainable)
        trial.adapter.load_state_dict(trial.model, state)
        lost = _differing(trial, values)
    except NotJudged:
        raise
    except Exception as error:
        yield Finding(
            "",
            f"raised {quoted(error)} when its own state was taken and loaded back",
            "its checkpoints cannot be used",
            "make state_dict and load_state_dict agree on keys and shapes",
        )
        return
    for key in dict.fromkeys(ignored + lost):
        consequence = "a checkpoint doesn't restore it"
        repair = "put it in the state, and store exactly what a load gives"
        yield Finding(key, "doesn't take the saved value in a load", consequence, repair)
    if ignored or lost or _close(output, _output(trial, modes)):
        return
    trial.reset()
    if not _close(output, _save(trial, modes)[2]):
        raise NotJudged("its output differs between runs from the same state and random state")
    yield Finding(
        "",
        "gives another output after its state is loaded back",
        "a checkpoint doesn't hold all that the output depends on",
        "register what the forward updates as a buffer, and drop caches in a load",
    )


def _failing_cycle(trial: ModuleTrial) -> str | None:
    try:
        trial.adapter.state_dict(trial.model)
    except RecursionError:
        for node in trial.nodes.values():
            for name, child in node.children:
                above = trial.nodes.get(id(child))
                if above and (not above.path or f"{node.path}.".startswith(f"{above.path}.")):
                    return joined(node.path, name)
    except Exception:
        pass  # The round trip itself meets this error, and reports it.
    return None


def _save(trial: ModuleTrial, modes: list[bool]) -> tuple[Any, dict[str, Array], list[Array]]:
    trial.run(modes[0])
    # Some layers fold weights together when the mode changes.
    with suppress(Exception):
        trial.adapter.set_training(trial.model, modes[-1])
    state = trial.state(trial.model)
    values = {key: trial.framework.array(each) for key, each in _tensors(trial).items()}
    return state, values, _output(trial, modes)


def _drift(trial: ModuleTrial, modes: list[bool], trainable: list[str]) -> list[str]:
    """Load, step and run the model into another state. Give the parameters that ignored it."""
    framework = trial.framework
    trial.reset()
    ignored = _load_other_values(trial)
    for name, tensor in list(trial.adapter.named_parameters(trial.model)):
        if name in trainable:
            with suppress(Exception):
                framework.replace(trial.model, name, tensor, altered(framework.copy(tensor)))
    for training in (modes[0], *modes):
        with suppress(NotJudged):
            trial.run(training)
    return ignored


def _load_other_values(trial: ModuleTrial) -> list[str]:
    framework, other = trial.framework, trial.state(trial.model)
    for key, value in other.items():
        if framework.is_float(value):
            other[key] = altered(value)

    def fingerprints(named: Any) -> dict[str, int]:
        return {name: hash(framework.array(tensor).tobytes()) for name, tensor in named}

    before = fingerprints(trial.adapter.named_parameters(trial.model))
    given = fingerprints((name, other[name]) for name in before if name in other)
    try:
        trial.adapter.load_state_dict(trial.model, other)
    except Exception:
        return []  # A model may refuse values that are not its own.
    after = fingerprints(trial.adapter.named_parameters(trial.model))
    return [name for name in given if given[name] != before[name] == after.get(name)]


def _tensors(trial: ModuleTrial) -> dict[str, Any]:
    adapter = trial.adapter
    named = {**adapter.state_dict(trial.model), **dict(adapter.named_parameters(trial.model))}
    return {key: each for key, each in named.items() if trial.framework.is_tensor(each)}


def _differing(trial: ModuleTrial, values: dict[str, Array]) -> list[str]:
    now = _tensors(trial)
    return [
        key
        for key, value in values.items()
        if key not in now or not same_values(trial.framework.array(now[key]), value)
    ]


def _output(trial: ModuleTrial, modes: list[bool]) -> list[Array]:
    trial.snapshot.restore_random_state()
    return [trial.framework.array(each) for each in trial.run(modes[-1]).outputs]


def _close(first: list[Array], second: list[Array]) -> bool:
    if [each.shape for each in first] != [each.shape for each in second]:
        return False
    for a, b in zip(first, second, strict=True):
        scale = np.abs(a[np.isfinite(a)]).max(initial=0)
        if not np.allclose(a, b, rtol=0, atol=_OUTPUT_TOLERANCE * scale, equal_nan=True):
            return False
    return True
