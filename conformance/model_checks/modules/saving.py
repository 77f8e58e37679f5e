"""`author.round-trip`: a state that is loaded back restores the values and the output."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from conformance.model_checks.errors import ModelError, NotJudged
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import really_differ
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace, parting, path_at
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import joined, mode_name, subtrees


def round_trip(subject: CheckedModel) -> Iterator[Finding]:
    found = list(_into_itself(subject))
    yield from found
    if subject.traits.saves_config and not found:
        yield from _through_config(subject)


def _through_config(subject: CheckedModel) -> Iterator[Finding]:
    """As a load from a file does, which knows only what `get_config` has told."""
    repair = "put every argument of __init__ in get_config"

    def pair(training: bool) -> tuple[ModelCopy, ModelCopy]:
        rebuilt = subject.backend.from_config(subject.copy().root)
        old, new = subject.unused(training), subject.copy(of=subject.vetted(rebuilt))
        new.load(old.state())
        return old, new.set_mode(training)

    for training in reversed(subject.modes()):
        try:
            outputs = [model.run().outputs for model in pair(training)]
        except ModelError as error:
            problem = f"raised {error.quoted} when it was rebuilt from its config"
            yield Finding("", problem, "only its weights can be saved and loaded", repair, True)
            return
        if really_differ(subject, partial(subject.unused, training), *outputs):
            traces = ForwardTrace(with_events=True), ForwardTrace(with_events=True)
            for model, trace in zip(pair(training), traces, strict=True):
                model.run(trace=trace)
            yield Finding(
                path_at(traces[0].events, parting(traces[0].events, traces[1].events)),
                f"gives another output in {mode_name(training)} when it is rebuilt from its config",
                "a model that is loaded from a file is another one",
                repair,
            )
            return


def _into_itself(subject: CheckedModel) -> Iterator[Finding]:
    """Save the state after one history, and load it after another."""
    counts, modes = Counter(subject.names), subject.modes()

    before: dict[str, object] = {}
    other: dict[str, object] = {}

    def saver() -> ModelCopy:
        return subject.trained().set_mode(modes[-1])

    def loader() -> ModelCopy:
        model = subject.copy().perturb(counts, seed=1)
        model.perturb_buffers()
        for training in (modes[0], *modes):
            with suppress(ModelError):
                model.set_mode(training).run()
        return model

    def pair() -> tuple[ModelCopy, ModelCopy]:
        # After the load there is no switch of mode, which would clear many a cache.
        second, first = loader(), saver()
        other.update(second.fingerprints())
        before.update(first.fingerprints())
        state = first.state()
        # Where a state and a load both copy, to keep the saver would make four sets of weights.
        kept = None if subject.traits.interface else first
        del first
        second.load(state)
        del state
        return kept or saver(), second

    try:
        saved, loaded = pair()
    except ModelError as error:
        yield _cannot_load(subject, error)
        return
    # A name that is listed twice is `author.names`'s to report.
    lost = [key for key in loaded.changed_since(before) if counts[key] < 2]
    for key, part in subtrees(lost, before).items():
        repair = "put it in the state, and store exactly what a load gives"
        problem = "doesn't take the saved value in a load"
        yield Finding(key, problem, "a checkpoint doesn't restore it", repair, part=part)
    if lost:
        return
    if counts and all(other.get(name) == before[name] for name in counts):
        raise NotJudged("its parameters take no other values, so a load has nothing to restore")
    subject.require_numbers()
    outputs = saved.run().outputs, loaded.run().outputs
    del saved, loaded
    if really_differ(subject, saver, *outputs):
        traces = ForwardTrace(with_events=True), ForwardTrace(with_events=True)
        for model, trace in zip(pair(), traces, strict=True):
            model.run(trace=trace)
        start = path_at(traces[0].events, parting(traces[0].events, traces[1].events))
        yield Finding(
            "",
            "gives another output after its state is loaded back"
            + f", from `{start}` on" * bool(start),
            "a checkpoint doesn't hold all that the output depends on",
            f"find what the forward updates and {subject.traits.repairs.unsaved}, and drop caches "
            "in a load",
        )


def _cannot_load(subject: CheckedModel, error: ModelError) -> Finding:
    layers = subject.copy().layers
    for info in layers.values() if isinstance(error.__cause__, RecursionError) else ():
        for name, child in info.children:
            above = layers.get(id(child))
            if above and (not above.path or f"{info.path}.".startswith(f"{above.path}.")):
                return Finding(
                    joined(info.path, name),
                    "is a child that leads back to its own parent",
                    "state_dict recurses without end and the model cannot be saved",
                    f"hold it in {subject.traits.reference_holder}",
                )
    return Finding(
        "",
        f"raised {error.quoted} when its own state was taken and loaded back",
        "its checkpoints cannot be used",
        "make saving and loading agree on keys and shapes",
    )
