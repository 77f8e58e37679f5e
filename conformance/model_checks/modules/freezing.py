"""`author.freezes` and `author.frozen`: a freeze works, and what looks frozen is."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from conformance.model_checks.backends.base import LayerInfo
from conformance.model_checks.errors import ModelError, NotApplicable, users_code
from conformance.model_checks.harness import code, objects
from conformance.model_checks.harness.model import ModelCopy, survey
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.modules.pairs import has_own
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import prefixes, some_of, subtrees

# Assigning False to any of these makes an attribute, and freezes nothing.
_FALSE_FLAG = re.compile(r"require[sd]?_?grad(ient)?s?_?|trainable", re.IGNORECASE)


def freezes(subject: CheckedModel) -> Iterator[Finding]:
    if not subject.names:
        raise NotApplicable("it lists no parameters")
    setter = subject.traits.flag_setter
    for info in subject.copy().layers.values() if subject.traits.interface else ():
        if info.parameters and not has_own(subject, info.layer, "set_requires_grad"):
            problem = "has parameters but no set_requires_grad"
            consequence = "neither it nor a model around it can be frozen"
            yield Finding(info.path, problem, consequence, "override it, and requires_grad")
            return
        if problem := _wrong_flag(subject, info):
            consequence = "the rollback of a failed freeze would give it the wrong flag"
            yield Finding(info.path, problem, consequence, "store the flag last set, and return it")
    for training in subject.modes():
        model = subject.copy()
        try:
            subject.backend.set_trainable(model.root, False)
        except ModelError as error:
            problem = f"raised {error.quoted} in {error.step}"
            yield Finding("", problem, "it cannot be frozen", "mend what that error names")
            return
        try:
            live = list(model.set_mode(training).run(gradients=True).gradients)
        except ModelError:
            if training == subject.modes()[0]:
                raise
            return  # A model need have no backward in evaluation mode.
        for name, part in subtrees(live, subject.names).items():
            problem = "still gets a gradient after a freeze"
            repair = f"make {setter} reach it, and make the forward heed the flag"
            yield Finding(name, problem, "it goes on training", repair, part=part)


def _wrong_flag(subject: CheckedModel, info: LayerInfo) -> str:
    adapter, layer = subject.traits.interface, info.layer
    methods = ("requires_grad", "set_requires_grad")
    if not adapter or info.wraps is not None:
        return ""
    if not any(subject.is_users(layer, adapter.native_name(each)) for each in methods):
        return ""
    # A child that leads back to this layer would set its flag in turn.
    children = [x for _, x in info.children if id(layer) not in survey(subject.backend, x)]
    # A setter that raises is reported when the whole model is frozen.
    with suppress(ModelError), users_code("set_requires_grad"):
        for flag in (False, True):
            adapter.set_requires_grad(layer, flag)
            if bool(adapter.requires_grad(layer)) != flag:
                return f"gives {not flag} from requires_grad after set_requires_grad({flag})"
            for child in children:
                adapter.set_requires_grad(child, not flag)
            if bool(adapter.requires_grad(layer)) != flag:
                return "takes its requires_grad from its children"
    return ""


def frozen(subject: CheckedModel) -> Iterator[Finding]:
    model, trainable = subject.copy(), set(subject.trainable)
    live = {id(tensor) for name, tensor in model.parameters() if name in trainable}
    infos = model.layers.values()
    parts = {
        x.path for x in infos if x.parameters and live.isdisjoint(id(p) for _, p in x.parameters)
    }
    false_flags = list(_false_flags(subject, model, live))
    yield from false_flags
    if not parts and not false_flags:
        raise NotApplicable("no layer of it looks frozen")
    if not parts:
        return
    subject.modes(needed=True)
    before, drifting = model.set_mode(True).fingerprints(), defaultdict(list)
    model.run()
    changed = model.changed_since(before)
    # A layer that moves its own parameter, as a codebook does, learns without gradients.
    learning = {key.rpartition(".")[0] for key in set(changed).intersection(subject.names)}
    for key in changed:
        holders = [path for path in ("", *prefixes(key)) if path in parts]
        if holders and learning.isdisjoint(holders):
            drifting[holders[0]].append(key.removeprefix(f"{holders[0]}."))
    for path, keys in drifting.items():
        yield Finding(
            path,
            f"is frozen, but a forward in training mode changes its {some_of(keys)}",
            "it drifts from its trained state",
            subject.traits.repairs.drift,
            is_warning=True,
        )


def _false_flags(subject: CheckedModel, model: ModelCopy, live: set[int]) -> Iterator[Finding]:
    holders = [(info.path, info.layer, info.parameters) for info in model.layers.values()]
    holders += [(name, tensor, [(name, tensor)]) for name, tensor in model.parameters()]
    for path, holder, parameters in holders:
        for flag, value in objects.instance_dict(holder).items():
            is_off = type(value) in (bool, int) and not value and _FALSE_FLAG.fullmatch(flag)
            if not is_off or not any(id(tensor) in live for _, tensor in parameters):
                continue
            # The class's own setting is one that its code reads, or that its __init__ is given.
            codes = [x.__code__ for _, x in code.methods(type(holder), subject.traits.bases)]
            is_setting = any(flag in (*code.reads(x), *x.co_varnames) for x in codes)
            is_used = is_setting and any(id(tensor) not in live for _, tensor in parameters)
            if not is_used:
                yield Finding(
                    path,
                    f"has `{flag} = {value}`, which is only an attribute",
                    "it goes on training",
                    subject.traits.repairs.freeze,
                    is_warning=is_setting,
                )
