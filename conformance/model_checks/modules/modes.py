"""`author.modes`: the forward runs in both modes. And, for `author.paired`, a switch arrives."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from conformance.model_checks.backends.base import LayerInfo
from conformance.model_checks.errors import ModelError, NotJudged, users_code
from conformance.model_checks.harness import code
from conformance.model_checks.harness.batches import Batch
from conformance.model_checks.harness.model import ModelCopy, survey
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import mode_name, some_of


def both_modes(subject: CheckedModel) -> Iterator[Finding]:
    (working, *_) = subject.modes()
    _, trace, error = subject.first_runs[not working]
    if not error:
        return
    path, mode = getattr(error, "path", ""), mode_name(not working)
    problem = f"raised {error.quoted}" if isinstance(error, ModelError) else "gave no tensor"
    problem += f" in {mode}"
    if _takes_more_samples(subject, not working):
        consequence = f"the other duties were judged in {mode_name(working)} alone"
        repair = "give an example with more samples, which it does take"
        yield Finding(path, problem, consequence, repair, is_warning=True)
    elif trace.left_out and not working and any(x in str(error) for x in ("None", *trace.left_out)):
        raise NotJudged(
            f"`{path or 'the forward'}` {problem}. If it needs an argument that the example leaves "
            "out, such as targets, add that, or pass call=",
            blocking=True,
        ) from error.__cause__
    else:
        consequence = "it cannot be evaluated" if working else "it cannot be trained"
        repair = "mend what that error names, or give an example that both modes take"
        yield Finding(path, problem, consequence, repair)


def _takes_more_samples(subject: CheckedModel, training: bool) -> bool:
    """As batch norm does, which cannot train on one."""
    batch = Batch(subject, subject.options.batch_axis or 0)
    with suppress(ModelError):
        if batch.size == 1:
            grown = batch.rearranged(batch.candidates, [0, 0])
            return bool(subject.copy().set_mode(training).run(grown).outputs)
    return False


def never_training(subject: CheckedModel) -> Iterator[Finding]:
    """Where the mode is an argument, it gets lost on the way down."""
    for caller, path in subject.first_runs[True].trace.untrained:
        is_told = not subject.backend.describe(subject.copy().root).drops_mode
        yield Finding(
            caller if is_told else "",
            f"doesn't pass training=True on to `{path}`",
            "dropout and batch norm act in training as they do in evaluation",
            "give its call a `training` argument, and pass that on",
            is_warning=is_told,
        )
        if not is_told:
            return


def heeds_mode(subject: CheckedModel, layer: Any) -> bool:
    """Whether the code of the layer's own classes reads the mode, or reacts to a switch."""
    traits = subject.traits
    return subject.is_users(layer, traits.mode_setter) or any(
        name.lstrip("_") == traits.mode_getter
        for _, method in code.methods(type(layer), traits.bases)
        for name in (*code.reads(method.__code__), *method.__code__.co_varnames * traits.is_pure)
    )


def mode_setters(subject: CheckedModel, model: ModelCopy) -> Iterator[Finding]:
    """Each hand-written setter brings its layer to evaluation mode, and the layers below."""
    backend, method = subject.backend, subject.traits.mode_setter
    consequence = "it is evaluated as if it were training"
    repair = f"make {method} store the mode and pass it on, or call the base class's"

    def switch(layer: Any, training: bool) -> None:
        with users_code(method):  # Not `eval`, which no parent calls.
            getattr(layer, method)(training)

    def trains(info: LayerInfo) -> bool:
        return backend.describe(info.layer).training

    # A layer that has no mode of its own reports training mode, whatever it is told.
    def can_stop(info: LayerInfo) -> bool:
        switch(info.layer, False)
        return not trains(info)

    blamed: set[int] = set()
    # Children first, since a parent's switch would do theirs for them.
    for info in reversed(model.layers.values()):
        if not subject.is_users(info.layer, method):
            continue
        try:
            switch(info.layer, True)
            switch(info.layer, False)  # Not the other way: it may stay in evaluation on purpose.
            below = [x for key, x in survey(backend, info.layer).items() if key not in blamed]
            left = [x for x in below[1:] if x.training and heeds_mode(subject, x.layer)]
            left = [x for x in left if x.layer is not model.root and can_stop(x)]
            switch(info.layer, False)
        except ModelError as error:
            blamed.add(id(info.layer))
            yield Finding(info.path, f"raised {error.quoted} in {method}", consequence, repair)
            continue
        # One that is put back in training mode, as for Monte Carlo dropout, was not forgotten.
        forgotten = [model.layers.get(id(x.layer), x) for x in left if not trains(x)]
        # A wrapper only repeats its inner layer, which may have no mode at all.
        if trains(info) and (info.wraps is None or not backend.describe(info.wraps).training):
            problem = f"is still in training mode after {method}(False)"
        elif forgotten:
            problem = f"leaves {some_of([x.path for x in forgotten])} in training mode"
        else:
            continue
        blamed |= {id(each.layer) for each in (info, *forgotten)}
        yield Finding(info.path, problem, consequence, repair)
