"""For `author.slope`: a switch for gradient checkpointing changes only the use of memory."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, users_code
from conformance.model_checks.harness.example import Example
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import above_noise, noise_floors
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, first_fault
from conformance.model_checks.harness.values import differ, scale_of
from conformance.model_checks.result import Finding
from conformance.protocol.tensor import Array

# Those of transformers, diffusers and timm.
_SWITCHES = (
    "gradient_checkpointing_enable",
    "enable_gradient_checkpointing",
    "set_grad_checkpointing",
)
_SAMPLED_ELEMENTS = 256


def checkpointing(subject: CheckedModel) -> Iterator[Finding]:
    kind = type(subject.original.root)
    switch = next((name for name in _SWITCHES if hasattr(kind, name)), None)
    if not switch or subject.traits.name != "PyTorch" or True not in subject.modes():
        return
    plain, names = partial(subject.unused, True), subject.trainable

    def switched() -> ModelCopy:
        model = plain()
        with users_code(switch):
            getattr(model.root, switch)()
        return model

    def observe(model: ModelCopy, trace: ForwardTrace | None = None) -> list[Array]:
        """The first output that trains, and a sample of each gradient. A cache may go missing."""

        def call(root: Any, example: Any) -> list[Any]:
            outputs = Example(example, model.call).feed(root, root, root.forward)
            return [x for _, x in subject.backend.tensors_in(outputs) if x.requires_grad][:1]

        run = model.run(gradients=True, call=call, trace=trace)
        found = (run.gradients.get(name, np.zeros(0)).reshape(-1) for name in names)
        return [*run.outputs, *(np.array(x[:: x.size // _SAMPLED_ELEMENTS | 1]) for x in found)]

    try:
        found, expected = observe(switched()), observe(plain())
    except ModelError:
        return  # Many a model has the switch only to say that it cannot.
    if len(found) != len(names) + 1 or not differ(expected, found):
        return
    # A gradient that is zero but for rounding has no scale of its own.
    least = 1e-5 * max(map(scale_of, expected[1:]), default=0)
    floors = [max(x, least * bool(i)) for i, x in enumerate(noise_floors(subject, plain, observe))]
    if (index := above_noise(expected, found, floors)) is None:
        return
    consequence = "it trains otherwise than without"
    repair = "give the checkpointed call all the arguments and steps of the plain one"
    if index:
        last = len(names) - 1 - (above_noise(expected[::-1], found[::-1], floors[::-1]) or 0)
        yield Finding(names[last], f"gets another gradient after {switch}()", consequence, repair)
        return
    traces = ForwardTrace(with_events=True), ForwardTrace(with_events=True)
    observe(plain(), traces[0])
    observe(switched(), traces[1])
    problem = f"gives another output after {switch}()"
    yield Finding(first_fault(traces, differ), problem, consequence, repair)
