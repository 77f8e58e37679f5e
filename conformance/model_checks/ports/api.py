"""The two entry points."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from conformance.files import UserFileError, check_replaceable
from conformance.model_checks.backends import backend_of
from conformance.model_checks.harness.tracing import profiler_kept
from conformance.model_checks.ports import files
from conformance.model_checks.ports.compare import PORT_CHECKS, Port
from conformance.model_checks.ports.inputs import other_trials
from conformance.model_checks.ports.live import Live, in_numpy, live
from conformance.model_checks.ports.record import Side
from conformance.model_checks.result import Result
from conformance.model_checks.verdict import Waive, judge, read_waivers

Call = Callable[[Any, Any], object]


def check_port(
    original: object,
    port: object,
    example_input: object = None,
    *,
    call: Call | None = None,
    port_call: Call | None = None,
    renames: Mapping[str, str] | None = None,
    waive: Waive | None = None,
    strict: bool = False,
) -> Result:
    """Check that a port computes what its original does, layer by layer. Only copies are run.

        check_port(torch_model, keras_model, np.random.rand(2, 3, 32, 32))

    Args:
        original, port: Each a model that `check_module` takes, with its weights loaded, or the
            path of a file that `record_model` or another language has written.
        example_input: As for `check_module`. With a file, leave it out to use the file's.
        call, port_call: Give that side's outputs from the model and the example, in place of its
            forward. Each gets the example in its own framework's tensors.
        renames: Maps a path in the original to that in the port, with all that is below it.
        waive, strict: As for `check_module`, whose result and errors this shares. A finding's
            `path` is the first layer of the original whose output differs although its inputs
            agree.
    """
    __tracebackhide__ = True
    waivers = read_waivers(waive, PORT_CHECKS)
    texts = isinstance(renames, Mapping) and all(
        isinstance(x, str) for x in chain(*renames.items())
    )
    if renames is not None and not texts:
        raise TypeError('renames= maps paths in the original to the port\'s, as in {"h": "blocks"}')
    with profiler_kept(), ExitStack() as stack:
        sides = _side(stack, original, call, "original"), _side(stack, port, port_call, "port")
        if example_input is None and not any(each.is_file for each in sides):
            raise TypeError("pass example_input, on which the two models are compared")
        example = in_numpy(example_input, [x.backend for x in sides if isinstance(x, Live)])
        with _quietly():
            subject = Port(sides, example, renames or {})
        return judge(subject.result, subject, PORT_CHECKS, waivers, strict)


def record_model(
    model: object, example_input: object, path: str | os.PathLike[str], *, call: Call | None = None
) -> None:
    """Write what `check_port` needs of a model to a safetensors file, which can stand for it.

        record_model(model, example, "tests/model.record.safetensors")

    The file has the example, each layer's inputs and outputs, and the state's keys, shapes and
    dtypes with 64 values of each tensor. It replaces an earlier record, and no other file.
    """
    backend = backend_of(model, "Module")
    try:
        check_replaceable(Path(path), "record", files.is_record)
        with _quietly(), live(backend, model, call, "original") as side:
            first = side.start(example := in_numpy(example_input, [backend]))
            files.write(Path(path), side, chain([first], other_trials(side, example)))
    except UserFileError as error:
        raise ValueError(str(error)) from None


@contextmanager
def _quietly() -> Iterator[None]:
    """What a library warns of here comes of the odd inputs."""
    with profiler_kept(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def _side(stack: ExitStack, given: object, call: Call | None, role: str) -> Side:
    if not isinstance(given, str | os.PathLike):
        return stack.enter_context(live(backend_of(given, "Module"), given, call, role))
    if call:
        raise TypeError(f"the {role} is a file, which is not called; leave its call out")
    return files.File(Path(given))
