"""`author.initialised`: no tensor keeps what happened to be in its memory."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotJudged, NotTried, users_code
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import joined, subtrees
from conformance.protocol.tensor import Array

# No count or index is this, and every integer dtype of 16 bits or more can hold it.
_UNSET_INTEGER = -31_415
# What transformers sets on a layer or a tensor, in order to pass over it the next time.
_DONE = "_is_hf_initialized"


def initialised(subject: CheckedModel) -> Iterator[Finding]:
    make = subject.options.fresh
    found = list(_after_construction(subject, make) if make else _like_raw_memory(subject))
    yield from found or _after_empty_build(subject)
    if not make:
        raise NotTried("pass fresh=, a function that makes a new instance of the model")


def _tensors(model: ModelCopy) -> dict[str, Any]:
    """The parameters and the buffers."""
    named = dict(model.parameters())
    for info in model.layers.values():
        buffers = set(map(id, info.buffers))
        held = objects.holdings(info.layer)
        named |= {joined(info.path, name): each for name, each in held if id(each) in buffers}
    return named


def _is_unset(array: Array) -> bool:
    return bool((np.isnan(array) if array.dtype.kind == "f" else array == _UNSET_INTEGER).any())


def _unset(model: ModelCopy) -> dict[str, bool]:
    return {name: _is_unset(model.backend.array(x)) for name, x in _tensors(model).items()}


def _after_construction(subject: CheckedModel, make: Callable[[], object]) -> Iterator[Finding]:
    with subject.backend.fresh_memory_marked():
        model = subject.new_instance(make)
    unset, parameters = _unset(model), dict(model.parameters())
    names = [name for name in unset if unset[name] and name in parameters]
    # A buffer may be scratch space, which is written before it is read.
    if not names and any(unset.values()):
        with suppress(ModelError):
            if any(map(_is_unset, model.set_mode(subject.modes()[-1]).run().outputs)):
                names = [name for name in unset if unset[name]]
    for name, part in subtrees(names, unset).items():
        problem = "is made empty and never filled"
        consequence = "it starts from whatever was in memory, which no seed repeats"
        yield Finding(name, problem, consequence, "give it values in __init__", part=part)


def _like_raw_memory(subject: CheckedModel) -> Iterator[Finding]:
    """Read as a float, one half of an address is subnormal, and the other may be of any size."""
    model = subject.copy()
    for name, tensor in model.parameters():
        sizes = np.abs(model.backend.array(tensor))
        if sizes.dtype == np.float32 and sizes.size:
            is_odd = (sizes > 0) & (sizes < np.finfo(np.float32).tiny)
            if is_odd.any() and np.mean(is_odd | (sizes < 1e-20) | (sizes > 1e6)) > 0.5:
                problem = "holds values that look like uninitialised memory"
                repair = "give it values in __init__, or pass fresh= to have that tested"
                yield Finding(name, problem, "no seed repeats them", repair, is_warning=True)


def _after_empty_build(subject: CheckedModel) -> Iterator[Finding]:
    """As after a build on the meta device, when the model's own method must set every tensor."""
    backend, model = subject.backend, subject.copy()
    own = [x for x in ("init_weights", "reset_parameters") if subject.is_users(model.root, x)]
    if not model.initialise and (not own or not subject.traits.has_meta_device):
        return
    for tensor in _tensors(model).values():
        array = backend.array(tensor)
        if array.dtype.kind in "fi" and array.itemsize > 1:
            backend.fill(tensor, np.nan if array.dtype.kind == "f" else _UNSET_INTEGER)
    layers = [info.layer for info in model.layers.values()]
    for each in (*layers, *_tensors(model).values()):
        objects.instance_dict(each).pop(_DONE, None)
    # Its loader builds on the meta device, and calls nothing else.
    loads_so = hasattr(model.root, "from_pretrained") and own[:1] == ["init_weights"]
    method = "initialise=" if model.initialise else own[0]
    try:
        with users_code(method):
            if model.initialise:
                model.initialise(model.root)
            else:
                for each in () if loads_so else reversed(layers):
                    getattr(each, "reset_parameters", lambda: None)()
                getattr(model.root, method)()
    except ModelError as error:
        if model.initialise:
            raise NotJudged(str(error), blocking=True) from error.__cause__
        return  # It is a method for something else.
    unset, lacking = _unset(model), _in_no_checkpoint(model) if loads_so else set()
    names = [name for name in unset if unset[name]]
    # Before version 5, the loader of transformers made buffers with their values.
    if loads_so and getattr(sys.modules.get("transformers"), "__version__", "").startswith("4."):
        names = [name for name in names if name in subject.names]
    for name, part in subtrees(names, unset).items():
        yield Finding(
            name,
            f"is not set by {method}",
            "after a build on the meta device it holds whatever was in memory"
            + ", unless a checkpoint has it" * (not model.initialise and name not in lacking),
            "set it there too",
            is_warning=not model.initialise and name not in lacking,
            part=part,
        )


def _in_no_checkpoint(model: ModelCopy) -> set[str]:
    """The buffers that are not saved, and a head that the base model's checkpoint would lack."""
    saved, base = model.fingerprints(), getattr(model.root, "base_model_prefix", "")
    prefix = f"{base}." if any(name.startswith(f"{base}.") for name in saved) else ""
    return {name for name in _tensors(model) if name not in saved or not name.startswith(prefix)}
