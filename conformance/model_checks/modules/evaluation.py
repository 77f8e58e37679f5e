"""`author.evaluation`: in evaluation mode, the output repeats and the state stays."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from conformance.model_checks.errors import ModelError, NotJudged, users_code
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import really_differ
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, TraceEvent, parting, path_at
from conformance.model_checks.harness.values import differ, same_values
from conformance.model_checks.modules.modes import mode_setters
from conformance.model_checks.modules.reached import TRIES
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import some_of

_UNREPEATABLE = "predictions and metrics don't repeat"


def evaluation(subject: CheckedModel) -> Iterator[Finding]:
    subject.modes(needed=False)
    found = [*_changed_state(subject), *_uncalled_overrides(subject)]
    yield from found
    subject.require_numbers()
    if not found:
        yield from _other_outputs(subject)


def _changed_state(subject: CheckedModel) -> Iterator[Finding]:
    model = subject.evaluated()
    before, changed = model.fingerprints(), defaultdict(list)
    model.run()
    with suppress(ModelError):  # A statistic that has the example's values moves only for others.
        model.run(subject.other_inputs())
    for key in model.changed_since(before):
        changed[key.rpartition(".")[0]].append(key)
    adapting = {info.path for info in model.layers.values() if info.adapts}
    for path, keys in changed.items():
        yield Finding(
            path,
            f"changes {some_of([key.rpartition('.')[2] for key in keys])} in evaluation mode",
            "validation data leak into the model",
            "update it in training mode only",
            is_warning=path in adapting,
        )


def _events(model: ModelCopy, rewind: bool = True) -> list[TraceEvent]:
    model.run(trace=(trace := ForwardTrace(with_events=True)), rewind=rewind)
    return trace.events


def _other_outputs(subject: CheckedModel) -> Iterator[Finding]:
    model = subject.evaluated()
    first, again, last = (model.run().outputs for _ in range(3))
    if any(really_differ(subject, subject.evaluated, first, each) for each in (again, last)):
        model = subject.evaluated()
        events = _events(model)
        yield Finding(
            path_at(events, parting(events, _events(model))),
            "gives another output each time in evaluation mode, even from the same random state",
            _UNREPEATABLE,
            "keep nothing from one call for the next, or reset it in call=",
        )
        return
    if not model.run(trace=(trace := ForwardTrace(with_events=True))).drew:
        return
    for _ in range(TRIES):
        other = model.run(
            trace=(next_trace := ForwardTrace(with_events=True)), rewind=False
        ).outputs
        # Where a forward repeats to the bit, any difference comes from the random numbers.
        is_exact = all(map(same_values, first, again))
        if differ(first, other) and (
            is_exact or really_differ(subject, subject.evaluated, first, other)
        ):
            break
    else:
        return
    if any(mode_setters(subject, subject.copy())):
        raise NotJudged("it doesn't repeat, but `author.paired` has the cause")
    index = parting(trace.events, next_trace.events)
    path = path_at(trace.events, index)
    is_masked = index is not None and _is_masked(trace.events[index], next_trace.events[index:])
    for place in dict.fromkeys(trace.dropping or [path] * is_masked):
        repair = subject.traits.repairs.dropout
        yield Finding(place, "applies dropout in evaluation mode", _UNREPEATABLE, repair)
    if not trace.dropping and not is_masked:
        repair = "make the noise heed the mode, unless it is meant to sample"
        yield Finding(path, "draws random numbers in evaluation mode", _UNREPEATABLE, repair, True)


def _is_masked(event: TraceEvent, later: list[TraceEvent]) -> bool:
    """Whether two runs differ as under a hand-written dropout: one has zeros where they do."""
    for a, b in zip(event.arrays, later[0].arrays if later else (), strict=False):
        if a.shape == b.shape and a.dtype.kind == "f" and (differs := a != b).any():
            # A one-hot sample looks like that too, but holds no activations.
            kept = (a + b)[differs]
            return bool((a * b)[differs].any() == 0 and not np.allclose(kept, 1))
    return False


def _uncalled_overrides(subject: CheckedModel) -> Iterator[Finding]:
    """A parent switches its children through the mode setter, and never calls their `eval`."""

    def overriding(model: ModelCopy) -> list[str]:
        infos = list(model.layers.values())[1:]
        return [each.path for each in infos if subject.is_users(each.layer, "eval")]

    def each_evaluated() -> ModelCopy:
        model = subject.evaluated()
        for info in model.layers.values():
            if info.path in paths:
                with users_code("eval"):
                    info.layer.eval()
        return model

    if not hasattr(subject.traits.layer, "eval") or not (paths := overriding(subject.copy())):
        return
    plain = subject.evaluated().run().outputs
    if really_differ(subject, subject.evaluated, plain, each_evaluated().run().outputs):
        events = _events(subject.evaluated())
        start = path_at(events, parting(events, _events(each_evaluated())))
        yield Finding(
            ([path for path in paths if f"{start}.".startswith(f"{path}.")] or paths)[-1],
            "overrides eval, which its parent never calls",
            "it gives another output than it would if it were evaluated by itself",
            subject.traits.repairs.eval_override,
        )
