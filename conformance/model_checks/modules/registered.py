"""`author.registered`: what the model holds and runs, set against what it lists."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.model_checks.backends.base import LayerInfo
from conformance.model_checks.errors import ModelError
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.model import ModelCopy, survey
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace
from conformance.model_checks.harness.values import is_filled
from conformance.model_checks.modules.modes import heeds_mode
from conformance.model_checks.modules.pairs import has_own
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import counted, joined


def registered(subject: CheckedModel) -> Iterator[Finding]:
    model = subject.copy()
    infos = list(model.layers.values())
    held = {id(item): path for path, item in model.held()}
    search, found = _Search(subject, model), []
    used = {key: use for mode in (True, False) for key, use in search.used(mode).items()}
    for info in infos:
        for name, value in objects.holdings(info.layer):
            if id(value) in held and (finding := search.strays(info, name, value, used)):
                found.append(finding)
        yield from _omitted_children(model, info)
    for key, (caller, item) in used.items():
        # A plain array that the forward makes and tracks is a value like any other.
        if key in search.explained or (type(item) is np.ndarray and key not in held):
            continue
        repair = "assign the layer or the parameter to an attribute, in __init__"
        if key in held:
            path, problem = held[key], "holds parameters that the model doesn't list"
        elif key in model.copied:
            path, problem = caller, "uses parameters from a closure, a global or its class"
        else:
            path, problem = caller, "uses parameters that it makes in the forward, or doesn't hold"
        found.append(Finding(path, problem, "they are never trained or saved", repair))
    yield from found
    if not found and (refusing := [(x.path, x.error) for x in infos if x.error]):
        path, error = refusing[-1]
        problem = f"raised {error.quoted} in {error.step}"
        repair = "see that its __init__ calls super().__init__(), and that it hides no base method"
        yield Finding(path, problem, "nothing in it can be trained or saved", repair)


class _Search:
    def __init__(self, subject: CheckedModel, model: ModelCopy) -> None:
        self._subject, self._model, self._backend = subject, model, subject.backend
        self._listed = {id(x): x for info in model.layers.values() for _, x in info.parameters}
        # Before any forward, which may ask for the gradient of a constant, such as a loss of zero.
        tensors = (x for _, x in model.held() if self._backend.is_tensor(x))
        self._constants = {id(x) for x in tensors if self._backend.parameter_in(x) is None}
        self._constants |= {id(x) for info in model.layers.values() for x in info.buffers}
        self.explained: set[int] = set()
        """What has been reported, or is held in a way that says that it is another model's."""

    def used(self, training: bool) -> dict[int, tuple[str, Any]]:
        """By id, what trains in a forward and is not listed, with the path of its user."""
        backend, model, trace = self._backend, self._model, ForwardTrace()
        leaves, given = [], self._subject.inputs()
        with suppress(ModelError):  # It may raise just because of such a layer.
            leaves = model.set_mode(training).run(given, trace=trace).leaves
        now = survey(backend, model.root)  # A child that comes late is for `stable-children`.
        listed = self._listed | {id(x): x for each in now.values() for _, x in each.parameters}
        # What `call` brings along, or the example, is the caller's to train.
        found, taken = (
            {},
            {id(x) for _, x in objects.reach("", [given, model.brought], objects.contents)},
        )
        taken |= set(listed)
        for caller, layer in trace.strangers:
            info = backend.describe(layer)
            if new := {id(x) for _, x in info.parameters} - info.frozen - taken:
                found[id(layer)] = caller, layer
                taken |= new
        for leaf in leaves:
            if taken.isdisjoint((id(leaf), id(backend.parameter_in(leaf)))):
                found[id(leaf)] = "", leaf
        return found

    def strays(self, info: LayerInfo, name: str, value: Any, used: Mapping[int, Any]) -> Any:
        """The finding for one attribute, if layers or parameters hide in it."""
        backend, model = self._backend, self._model

        def tensor_of(item: Any) -> Any:
            if id(item) in used and backend.is_tensor(item):
                return item
            return None if id(item) in self._constants else backend.parameter_in(item)

        found = objects.find("", value, lambda x: backend.is_opaque(x) or tensor_of(x) is not None)
        items = [item for _, item in found]
        is_plain = issubclass(type(value), (dict, *objects.SEQUENCES))
        # A back-reference to a trainer or the like, which owns the model.
        is_owner = not is_plain and any(item is model.root for item in items)
        layers, tensors = 0, dict[int, Any]()
        for item in items:
            self.explained.add(id(item))
            if backend.is_layer(item) and id(item) not in model.layers:
                below = survey(backend, item)
                self._explain(below)
                others = [each for key, each in below.items() if key not in model.layers]
                if id(model.root) not in below and any(map(self._matters, others)):
                    layers += 1
                    tensors |= {id(each): each for _, each in below[id(item)].parameters}
            elif (tensor := tensor_of(item)) is not None:
                tensors |= {} if self._is_unknowable(info, name) else {id(tensor): tensor}
            elif not backend.is_layer(item) and not backend.is_tensor(item):
                for inner in (objects.referent(item), *objects.attributes(item).values()):
                    self._explain(survey(backend, inner))
        lost = [tensor for key, tensor in tensors.items() if key not in self._listed]
        if is_owner or not (layers or lost):
            return None
        consequence = f"{_size(model, lost)} will not be trained or saved"
        if layers and lost:
            consequence = f"{counted(layers, 'layer')} with {consequence}"
        elif layers:
            consequence = f"walks, modes and freezes will pass over {counted(layers, 'layer')}"
        problem, repair = self._diagnose(info, value, bool(layers))
        is_guess = backend.traits.is_pure and not layers and all(map(self._may_be_constant, lost))
        if (
            backend.traits.is_pure
            and backend.is_tensor(value)
            and backend.unwrapped(value) is value
        ):
            problem = "is a bare array that looks like a weight"
            consequence = f"its {_size(model, lost)} will not be trained"
        return Finding(joined(info.path, name), problem, consequence, repair, is_guess)

    def _may_be_constant(self, tensor: Any) -> bool:
        """A bare array of zeros may be a first state, as well as a bias."""
        return self._backend.unwrapped(tensor) is tensor and is_filled(self._backend.array(tensor))

    def _explain(self, layers: dict[int, LayerInfo]) -> None:
        self.explained |= {
            *layers,
            *(id(x) for each in layers.values() for _, x in each.parameters),
        }

    def _matters(self, info: LayerInfo) -> bool:
        """Whether anything is lost when walks pass over the layer. An activation loses nothing."""
        has_state = bool(info.buffers) or any(id(x) not in self._listed for _, x in info.parameters)
        only_passes_on = self._backend.traits.is_pure and bool(info.children)
        heeds = not only_passes_on and heeds_mode(self._subject, info.layer)
        return bool(info.error) or has_state or heeds

    def _is_unknowable(self, info: LayerInfo, name: str) -> bool:
        """Whether a listing that raised might have had this attribute's parameters in it."""
        if info.error and info.registers:
            return name not in objects.attributes(info.layer)
        return bool(info.error) and has_own(self._subject, info.layer, "named_parameters")

    def _diagnose(self, info: LayerInfo, value: Any, has_layers: bool) -> tuple[str, str]:
        backend, kind, repairs = self._backend, type(value).__name__, self._backend.traits.repairs
        if not info.registers and has_layers:
            return "is left out of children", "list it there, in children_mut and named_parameters"
        if not info.registers:
            return "is left out of named_parameters", "list it there"
        if backend.is_layer(value):
            return "is not among the children", repairs.unlisted_layer
        if backend.is_tensor(value) or backend.parameter_in(value) is not None:
            return "is not a registered parameter", repairs.unlisted_parameter
        if not has_layers:
            return f"is a plain {kind}", repairs.unlisted_parameters
        if isinstance(value, (Mapping, *objects.SEQUENCES)):
            is_dict = isinstance(value, Mapping)
            return f"is a plain {kind}", repairs.unlisted_dict if is_dict else repairs.unlisted_list
        return f"is a {kind}, which is no module", "make it one, or assign its layers to attributes"


def _size(model: ModelCopy, tensors: list[Any]) -> str:
    return counted(sum(math.prod(model.backend.array(x).shape) for x in tensors), "parameter")


def _omitted_children(model: ModelCopy, info: LayerInfo) -> Iterator[Finding]:
    """Children whose parameters their parent doesn't pass on."""
    listed = {key for name, tensor in info.parameters for key in (name, id(tensor))}
    for prefix, child in () if info.error else info.children:
        below = model.layers[id(child)].parameters if id(child) in model.layers else []
        lost = [x for name, x in below if listed.isdisjoint((f"{prefix}.{name}", id(x)))]
        at_root = {id(x) for _, x in model.layers[id(model.root)].parameters} if lost else set()
        if lost := [each for each in lost if id(each) not in at_root]:
            yield Finding(
                joined(info.path, prefix),
                "is a child that its parent's named_parameters leaves out, in whole or in part",
                f"{_size(model, lost)} will not be trained",
                f"list each of its parameters under `{prefix}.`",
            )
