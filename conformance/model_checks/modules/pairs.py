"""`author.paired` and `author.setter`: each setter and the method that reads it back."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from conformance.adapters.package import PackageAdapter
from conformance.model_checks.backends.base import LayerInfo
from conformance.model_checks.errors import ModelError, NotApplicable, users_code
from conformance.model_checks.harness.code import overrides
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.values import altered, fingerprint
from conformance.model_checks.modules.modes import mode_setters, never_training
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import joined
from conformance.protocol.tensor import Array

# Each method of a pair, with the other, and what goes wrong without that.
_PARTNERS = {
    "named_parameters": ("set_parameter", "its parameters can be neither loaded nor updated"),
    "set_parameter": ("named_parameters", "what it sets is never trained or saved"),
    "set_training": ("training", "it reports training mode after a switch to evaluation"),
    "training": ("set_training", "its mode cannot be switched"),
    "set_requires_grad": (
        "requires_grad",
        "it looks unfrozen after a freeze, and a rollback would unfreeze it",
    ),
    "requires_grad": ("set_requires_grad", "its flag cannot be set"),
    "children": ("children_mut", "a container refuses to freeze it"),
    "children_mut": ("children", "walks miss its children, and a container refuses to freeze it"),
}
_UNKNOWN = "no_such_parameter"


def has_own(subject: CheckedModel, layer: object, method: str) -> bool:
    """Whether the layer has a version of a method of SPEC.md's other than the default."""
    interface = subject.traits.interface
    return bool(interface and overrides(layer, interface.native_name(method), subject.traits.layer))


def paired(subject: CheckedModel) -> Iterator[Finding]:
    model, traits = subject.copy(), subject.traits
    infos = model.layers.values()
    written = [(x, name) for x in infos for name in _PARTNERS if has_own(subject, x.layer, name)]
    if subject.first_runs[True].trace.untrained:
        yield from never_training(subject)
        return
    if not written and not any(overrides(x.layer, traits.mode_setter, traits.layer) for x in infos):
        raise NotApplicable("it overrides none of the methods that come in pairs")
    lacking = set()
    for info, method in written:
        other, consequence = _PARTNERS[method]
        if not has_own(subject, info.layer, other):
            lacking.add((info.path, other))
            problem = f"overrides {method} without {other}"
            yield Finding(info.path, problem, consequence, f"override {other} too")
    yield from (x for x in mode_setters(subject, model) if (x.path, "training") not in lacking)
    blamed = set()
    for setter in _setters(subject, model):
        if (setter.info.path, "set_parameter") in lacking:
            blamed |= {joined(setter.info.path, name) for name, _ in setter.info.parameters}
        for name, fault in setter.failures():
            if (path := joined(setter.info.path, name)) not in blamed:
                blamed.add(path)
                repair = "make set_parameter store every name that named_parameters lists"
                yield Finding(path, fault, "it can be neither loaded nor updated", repair)


def setter(subject: CheckedModel) -> Iterator[Finding]:
    if not subject.traits.interface:
        raise NotApplicable(f"{subject.traits.name} has no set_parameter")
    if not subject.names:
        raise NotApplicable("it lists no parameters")
    found = _setters(subject, subject.copy())
    if not (setters := [x for x in found if has_own(subject, x.info.layer, "set_parameter")]):
        raise NotApplicable("it has no set_parameter of its own")
    for each in setters:
        yield from each.unknown_names()
        yield from each.other_shapes()


def _setters(subject: CheckedModel, model: ModelCopy) -> list["_Setter"]:
    """Of the root and of the layers with a hand-written pair, children before their parents."""
    if not (adapter := subject.traits.interface):
        return []
    methods = [adapter.native_name(each) for each in ("named_parameters", "set_parameter")]
    return [
        _Setter(adapter, model, info)
        for info in reversed(model.layers.values())
        if info.layer is model.root or any(subject.is_users(info.layer, x) for x in methods)
    ]


class _Setter:
    """The `set_parameter` of one layer."""

    def __init__(self, adapter: PackageAdapter, model: ModelCopy, info: LayerInfo) -> None:
        self._adapter, self._backend, self.info = adapter, model.backend, info

    def _refusal(self, name: str, value: Array) -> str | None:
        try:
            with users_code("set_parameter"):
                self._adapter.set_parameter(self.info.layer, name, self._adapter.from_numpy(value))
        except ModelError as error:
            return error.quoted
        return None

    def _listed(self) -> dict[str, Array]:
        listing = self._backend.describe(self.info.layer).parameters
        return {name: self._backend.array(tensor) for name, tensor in listing}

    def failures(self) -> Iterator[tuple[str, str]]:
        """Each name that the layer lists and cannot set, with what happens."""
        counts, expected_to_change = Counter(name for name, _ in self.info.parameters), {}
        for name, before in self._listed().items():
            if counts[name] != 1:
                continue
            value, old = altered(before.astype(np.float32)), fingerprint(before)
            if self._refusal(name, value) is None:
                expected_to_change[name] = old
            # A setter may be strict about values, but it must take the one that it has.
            elif error := self._refusal(name, before.copy()):
                yield name, f"is listed, but set_parameter raised {error} for its own value"
        for name, now in self._listed().items():
            if now.size and fingerprint(now) == expected_to_change.get(name):
                yield name, "keeps its old value after set_parameter"

    def unknown_names(self) -> Iterator[Finding]:
        # Who must refuse, a name, and a value that fits, so that only the name can be the reason.
        listed = self._listed()
        tries: list[tuple[str, str, Any]] = [("", _UNKNOWN, np.zeros(1, np.float32))]
        for name, value in listed.items():
            holder, _, last = name.rpartition(".")
            tries += [(holder, x, value) for x in (joined(holder, _UNKNOWN), f"{name}_{_UNKNOWN}")]
            tries.append(("", f"{_UNKNOWN}.{last}", value))
        for holder, name, value in tries:
            if name not in listed and not self._refusal(name, value.copy()):
                yield Finding(
                    joined(self.info.path, holder),
                    "accepts an unknown name in set_parameter",
                    "a misspelt name loses its value in silence",
                    "raise for any name that named_parameters doesn't list",
                )

    def other_shapes(self) -> Iterator[Finding]:
        shapes, problems = {name: each.shape for name, each in self._listed().items()}, {}
        for name, shape in shapes.items():
            grown = [(*shape[:i], size + 1, *shape[i + 1 :]) for i, size in enumerate(shape)]
            for other in dict.fromkeys(
                [*grown, shape[::-1], (1, *shape), (*shape, 1), shape[1:], ()]
            ):
                if other != shape and not self._refusal(name, np.full(other, 0.5, np.float32)):
                    problems[name] = f"has shape {shape}, but set_parameter accepts {other}"
                    break
        for name, now in self._listed().items():
            if now.shape != (shape := shapes.get(name, now.shape)):
                late = f"has shape {shape}, but set_parameter stores {now.shape} before it raises"
                problems.setdefault(name, late)
        consequence = "a value meant for another layer can replace it"
        repair = "compare the shapes first, and raise if they differ"
        for name, problem in problems.items():
            yield Finding(joined(self.info.path, name), problem, consequence, repair)
            # Its parent is tested next, and must find the shape that it listed.
            self._refusal(name, np.full(shapes[name], 0.5, np.float32))
