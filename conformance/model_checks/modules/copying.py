"""`author.copy`: a deep copy, as for a moving average or a best model, stands alone.

These are warnings: pruning and the older `weight_norm` are sound, and many models are never copied.
"""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

from conformance.model_checks.errors import ModelError, NotApplicable, users_code
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import really_differ
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, parting, path_at
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import joined

_UNLINK = "use a method or a module in place of a lambda or a closure over self"
_warning = partial(Finding, is_warning=True)


def _deep_copy(item: Any, memo: dict[int, Any]) -> Any:
    with users_code("copy.deepcopy"):
        return copy.deepcopy(item, memo)


def stands_alone(subject: CheckedModel) -> Iterator[Finding]:
    if subject.traits.saves_config:
        raise NotApplicable("a deep copy is a save and a load, which `author.round-trip` judges")
    for training in reversed(subject.modes()):
        if finding := _shared_with_copy(subject, training):
            yield finding
            return


def _shared_with_copy(subject: CheckedModel, training: bool) -> Finding | None:
    model = subject.copy()
    try:
        twin = model.with_root(_deep_copy(model.root, {}))
    except ModelError as error:
        return _warning(
            _uncopyable(model),
            f"makes copy.deepcopy raise {error.quoted}",
            "no average or best model can be kept as a copy",
            "detach a tensor, use a layer for a function, or leave it out in __getstate__",
        )
    subject.require_numbers()
    links = [path for path, item in twin.held() if id(item) in model.layers]
    model.set_mode(training)
    try:
        twin.set_mode(training).run()  # The first may set something up.
    except ModelError as error:
        problem = f"raised {error.quoted} in the forward of a deep copy"
        return _warning(next(iter(links), ""), problem, "the copy cannot be used", _UNLINK)
    traces = ForwardTrace(with_events=True), ForwardTrace(with_events=True)
    first, again = twin.run(trace=traces[0]).outputs, twin.run().outputs
    model.perturb(subject.names).perturb_buffers()
    model.set_mode(not training)
    after = twin.run(trace=traces[1]).outputs
    del model, twin

    def prepare() -> ModelCopy:
        return subject.copy().set_mode(training)

    if really_differ(subject, prepare, first, again) or not really_differ(
        subject, prepare, first, after
    ):
        return None
    start = path_at(traces[0].events, parting(traces[0].events, traces[1].events))
    return _warning(
        next((path for path in links if path.startswith(start)), next(iter(links), start)),
        "still uses the original model in a deep copy",
        "the copy's output changes when the original trains or changes its mode",
        _UNLINK,
    )


def _uncopyable(model: ModelCopy) -> str:
    done = {key: info.layer for key, info in model.layers.items()}
    for info in model.layers.values():
        for name, value in objects.holdings(info.layer):
            try:
                _deep_copy(value, done)
            except ModelError:
                return joined(info.path, name)
    return ""
